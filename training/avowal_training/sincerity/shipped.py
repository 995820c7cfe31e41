"""`avowal-train sincerity` without a manifest: trains, evaluates and exports the shipped bundle."""

import logging
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from avowal.audio.clip import Clip
from avowal.bundles.bundle import Bundle, Manifest, ReferenceCase
from avowal.runtime.onnx import OnnxRuntime
from avowal.settings import RuntimeOptions
from avowal.tasks.sincerity.aggregation import Arrays
from avowal.tasks.sincerity.members import Scores
from avowal.tasks.sincerity.postprocess import get_probabilities
from avowal.tasks.sincerity.predictor import build_sincerity_predictor
from avowal.tasks.sincerity.preprocess import SincerityRequest
from avowal.tasks.sincerity.spec import Functionals, MemberSpec, SincerityConfig
from avowal.tasks.sincerity.voice_model import compute_voice_scores
from avowal.tasks.voice.spec import VOICE_ROLE
from avowal_training.bundles import (
    check_destination,
    load_reference_clip,
    make_parity_error,
    write_bundle,
    write_model_card,
)
from avowal_training.sincerity.export import LIMITATIONS, PARITY_TOLERANCE
from avowal_training.sincerity.grids import MemberType
from avowal_training.sincerity.nested import build_result_rows
from avowal_training.sincerity.selection import (
    Ensemble,
    Member,
    find_confidence_threshold,
    fit_calibration,
    fit_ensemble,
)
from avowal_training.sincerity.voice_heads import fit_heads, is_ordinary
from avowal_training.sources import get_data_source
from avowal_training.statistics import compute_calibration_error, compute_uar
from avowal_training.voice.corpora import CORPUS_NAMES, read_samples
from avowal_training.voice.vectors import VoiceData, load_voice_data
from avowal_training.workspace import Workspace, write_results

MEMBER_TYPES = (
    MemberType("funcs", "whisper1", "ridge"),
    MemberType("funcs", "whisper2", "ridge"),
    MemberType("funcs", "whisper3", "ridge"),
)
PARITY_CLIP_COUNT = 200
TRAINED_ON = (
    "Sincere against sarcastic delivery in English sitcoms and acted French, and four corpora of ordinary speech. "
    "It has not learned apologies: these hold none, and no sincerity ratings. Research-only data."
)
UNSEEN_CORPUS_LIMITATION = (
    "Speech that is unlike a sitcom or the acted French nearly always gets `sincere`, even if it is sarcastic. "
    "For calls and interviews, read `relative`."
)
ARCHITECTURE = "Linear heads on the first three layers of `openai/whisper-base`, a pass that the belief model shares."
EVALUATION_METHOD = (
    "Five-fold cross-validation with speakers held out, in 8 bits as served on a CPU. `uar` is the unweighted average "
    "recall, where chance is 0.50, and `calibration_error` the expected gap between probability and outcome, in ten "
    "bins. `not_sincere` is the share of a corpus of ordinary speech that gets that label, with the whole corpus left "
    "out of training. The `int8` errors compare the served probability with float32 on a sample of the clips."
)

log = logging.getLogger(__name__)


def train_shipped_model(
    data_directory: Path, output_directory: Path, results_directory: Path, workspace: Workspace
) -> Bundle:
    check_destination(output_directory)
    data, name = load_voice_data(data_directory, workspace), output_directory.resolve().name
    rows = data.rows.assign(sincere=data.rows.label != "not_sincere", partition="test")
    is_scored = rows.label.notna() | is_ordinary(rows)
    member_scores, delivery = _predict_held_out(data, rows.fold)
    corpus_scores, corpus_delivery = _predict_held_out(data, rows.corpus)
    calibrate = partial(_fit_ensemble, member_scores, corpus_scores)
    ensemble = calibrate(rows)
    by_speaker = pd.concat(
        _build_results(part, calibrate(rows[rows.fold != fold]), member_scores, delivery)
        for fold, part in rows[is_scored].groupby("fold")
    )
    by_corpus = _build_results(rows[is_scored], ensemble, corpus_scores, corpus_delivery)
    runs = {name: (by_speaker, "clean"), f"{name}-telephone": (by_speaker, "telephone")}
    scores = {}
    for run_name, (results, variant) in (runs | {f"{name}-unseen-corpus": (by_corpus, "clean")}).items():
        for corpus, part in rows[is_scored & (rows.variant == variant)].groupby("corpus"):
            frame = results.loc[part.index].dropna(axis="columns", how="all")
            write_results(results_directory / "sincerity" / str(corpus) / f"{run_name}.csv", frame)
            if part.label.notna().all() and run_name == name:
                scores[f"{corpus}/uar"] = float(compute_uar(part.sincere, frame.probability > 0.5))
                scores[f"{corpus}/calibration_error"] = compute_calibration_error(part.sincere, frame.probability)
            elif part.label.isna().all() and results is by_corpus:
                scores[f"{corpus}/not_sincere"] = float((frame.probability <= 0.5).mean())
    for measure, value in scores.items():
        log.info("%s: %.3f", measure, value)
    arrays = fit_heads(data, np.ones(len(rows), bool))
    return _export_bundle(data, arrays, ensemble, scores, output_directory, workspace.runtime)


def _predict_held_out(data: VoiceData, groups: pd.Series) -> tuple[Scores, Scores]:
    member_scores, delivery = np.zeros((len(groups), len(MEMBER_TYPES))), np.zeros(len(groups))
    for group in groups.unique():
        is_test = (groups == group).to_numpy()
        arrays = fit_heads(data, ~is_test)
        member_scores[is_test], delivery[is_test] = compute_voice_scores(data.vectors[is_test], arrays)
    return member_scores, delivery


def _name_scores(member_scores: Scores) -> dict[MemberType, Scores]:
    return dict(zip(MEMBER_TYPES, member_scores.T[:, None], strict=True))


def _fit_ensemble(member_scores: Scores, corpus_scores: Scores, rows: pd.DataFrame) -> Ensemble:
    """Calibrated on unseen speakers. A prediction is confident only if it would be on an unseen corpus too."""
    clips = rows[rows.label.notna() & (rows.variant == "clean")]
    scores = _name_scores(member_scores[clips.index])
    members = [Member(kind, 0, fit_calibration(scores[kind][0], clips.sincere.to_numpy())) for kind in MEMBER_TYPES]
    ensemble, fusions = fit_ensemble(members, scores, clips), {}
    both_scores = _name_scores(np.vstack([member_scores[clips.index], corpus_scores[clips.index]]))
    for rule, fusion in ensemble.fusions.items():
        threshold = find_confidence_threshold(
            ensemble.predict_probability(both_scores, rule), np.tile(clips.sincere, 2)
        )
        fusions[rule] = fusion.model_copy(update={"confident_from": threshold})
    return Ensemble(members, fusions)


def _build_results(rows: pd.DataFrame, ensemble: Ensemble, member_scores: Scores, delivery: Scores) -> pd.DataFrame:
    probability = ensemble.predict_probability(_name_scores(member_scores[rows.index]))
    return build_result_rows(rows, probability).assign(
        confident=ensemble.mark_confident(probability),
        delivery=delivery[rows.index].round(3),
        gender=rows.gender,
        age_group=rows.age_group,
    )


def _export_bundle(
    data: VoiceData,
    arrays: Arrays,
    ensemble: Ensemble,
    scores: Mapping[str, float],
    bundle_directory: Path,
    options: RuntimeOptions,
) -> Bundle:
    members = [
        MemberSpec(
            descriptors=member.member_type.descriptors,
            aggregation=Functionals(),
            classifier="ridge",
            parameters={},
            calibration=member.calibration,
        )
        for member in ensemble.members
    ]
    manifest = Manifest(
        format_version=3,
        task="sincerity",
        name=bundle_directory.resolve().name,
        trained_on=TRAINED_ON,
        data=list(map(get_data_source, CORPUS_NAMES)),
        scores={},
        base_models={"whisper": data.front_end.whisper},
        config=SincerityConfig(members=members, fusions=ensemble.fusions, voice=data.front_end.spec).model_dump(),
    )
    tensors = {"weights": arrays, VOICE_ROLE: data.front_end.load_arrays()}
    sample = data.rows[data.rows.variant == "clean"].sample(frac=1, random_state=0).head(PARITY_CLIP_COUNT)
    clips = [load_reference_clip(), *(Clip(read_samples(row)) for row in sample.itertuples())]
    results = {}
    with TemporaryDirectory() as temporary_directory:
        bundle = write_bundle(Path(temporary_directory), manifest, tensors)
        for is_int8 in (False, True):
            with closing(build_sincerity_predictor(bundle, OnnxRuntime(options, is_int8), options)) as predictor:
                results[is_int8] = predictor.predict(list(map(SincerityRequest, clips)))
    float32, int8 = (np.array([result.probability for result in served[1:]]) for served in results.values())
    expected = ensemble.predict_probability(_name_scores(compute_voice_scores(data.vectors[sample.index], arrays)[0]))
    if not (max_error := np.abs(int8 - expected).max()) <= PARITY_TOLERANCE:
        raise make_parity_error(max_error)
    errors = {"int8_mean_error": np.abs(int8 - float32).mean(), "int8_worst_error": np.abs(int8 - float32).max()}
    reference = results[False][0]
    update = {
        "scores": {measure: round(float(value), 4) for measure, value in {**scores, **errors}.items()},
        "known": [ReferenceCase(expected=get_probabilities(reference))],
    }
    bundle = write_bundle(bundle_directory, manifest.model_copy(update=update), tensors)
    write_model_card(bundle, ARCHITECTURE, EVALUATION_METHOD, [UNSEEN_CORPUS_LIMITATION, *LIMITATIONS])
    return bundle
