"""`avowal-train sincerity`: selects the best fusion on held-out speakers, evaluates it and exports it."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from avowal.bundles.bundle import Bundle
from avowal.errors import InputError
from avowal_training.bundles import check_destination
from avowal_training.manifests import get_corpus_name
from avowal_training.sincerity.corpus import ColumnOptions, read_corpora
from avowal_training.sincerity.export import export_bundle
from avowal_training.sincerity.grids import FUSIONS, Grid
from avowal_training.sincerity.nested import NestedValidation
from avowal_training.sincerity.search import GridSearch
from avowal_training.sincerity.splits import assign_speaker_folds
from avowal_training.statistics import compute_calibration_error, compute_interval, compute_uar
from avowal_training.workspace import Workspace, write_results

EVALUATION_METHOD = (
    "Nested cross-validation with speakers held out. Settings, calibration and the choice of fusion are made "
    "inside each outer fold. `uar` is the unweighted average recall, with its 95% bootstrap interval over the "
    "clips, and `calibration_error` the expected gap between probability and outcome, in ten bins."
)

log = logging.getLogger(__name__)


def train_model(
    manifest_paths: Sequence[Path],
    columns: ColumnOptions,
    candidates: Sequence[str],
    grid: Grid,
    output_directory: Path,
    results_directory: Path,
    workspace: Workspace,
) -> Bundle:
    check_destination(output_directory)
    if len(set(map(get_corpus_name, manifest_paths))) < len(manifest_paths):
        raise InputError("corpus_name_repeated", "Two manifests have the same name. Rename one.")
    clips = read_corpora(manifest_paths, columns)
    folds = assign_speaker_folds(clips)
    fusions = {name: member_types for name, member_types in FUSIONS.items() if name in candidates}
    search = GridSearch(
        clips, {member_type for member_types in fusions.values() for member_type in member_types}, grid, workspace
    )
    validation = NestedValidation(search, folds, fusions)

    selected_rows, rows_by_fusion = validation.predict_outer_folds()
    name = output_directory.resolve().name
    rows_by_run = {name: selected_rows} | (
        {f"{name}-{fusion}": frame for fusion, frame in rows_by_fusion.items()} if len(rows_by_fusion) > 1 else {}
    )
    scores, warnings = {}, []
    for corpus, corpus_clips in clips.groupby("corpus", sort=False):
        for run_name, frame in rows_by_run.items():
            rows = frame.loc[corpus_clips.index].assign(gender=corpus_clips.gender)
            write_results(results_directory / "sincerity" / str(corpus) / f"{run_name}.csv", rows)
        probability = selected_rows.probability[corpus_clips.index]
        scores[f"{corpus}/uar"] = uar = float(compute_uar(corpus_clips.sincere, probability > 0.5))
        low, high = compute_interval(compute_uar, corpus_clips.sincere, probability > 0.5)
        scores |= {f"{corpus}/uar_low": low, f"{corpus}/uar_high": high}
        scores[f"{corpus}/calibration_error"] = compute_calibration_error(corpus_clips.sincere, probability)
        log.info("%s: UAR %.3f on unseen speakers (95%% interval %.3f to %.3f; chance is 0.5).", corpus, uar, low, high)
        if low <= 0.5:
            warnings.append(f"On {corpus} the model is not better than chance, so do not rely on its scores.")

    selection = validation.select_fusion()
    log.info("%s", selection.explain())
    for warning in warnings:
        log.warning("%s", warning)
    return export_bundle(
        search,
        selection.ensembles[selection.best_fusion],
        np.ones(len(clips), bool),
        scores,
        " ".join([EVALUATION_METHOD, selection.explain(), *(f"**{warning}**" for warning in warnings)]),
        output_directory,
        workspace.runtime,
    )
