"""`avowal-train reproduce sincerity`: the paper's tables on any labelled corpus.

Everything is fitted on the training partition and selected on validation. The test partition is evaluated once.
"""

import logging
from collections.abc import Collection, Mapping
from itertools import product
from pathlib import Path
from typing import get_args

import pandas as pd

from avowal.audio.clip import Floats
from avowal.bundles.bundle import Bundle
from avowal.tasks.sincerity.fusion import calibrate_scores
from avowal.tasks.sincerity.members import Scores
from avowal.tasks.sincerity.spec import Classifier, DescriptorSet
from avowal_training import statistics
from avowal_training.bundles import check_destination
from avowal_training.manifests import get_corpus_name
from avowal_training.sincerity.corpus import ColumnOptions, read_corpora
from avowal_training.sincerity.export import export_bundle
from avowal_training.sincerity.feature_tables import read_features
from avowal_training.sincerity.fitting import fit_classifiers, score_classifiers
from avowal_training.sincerity.grids import AggregationKind, Grid, MemberType
from avowal_training.sincerity.nested import build_result_rows
from avowal_training.sincerity.search import GridSearch, Mask
from avowal_training.sincerity.selection import FUSION_RULES, Member, compute_uar, fit_ensemble, select_hyperparameters
from avowal_training.sincerity.splits import assign_partitions, find_incomplete_partitions
from avowal_training.workspace import Workspace, write_results

PAPER_DESCRIPTOR_SETS: tuple[DescriptorSet, ...] = ("is10", "compare", "egemaps")
DESCRIPTOR_SETS: tuple[DescriptorSet, ...] = (*PAPER_DESCRIPTOR_SETS, "whisper2")
PAPER_CLASSIFIERS: tuple[Classifier, ...] = ("lr", "svm", "rf")
MEMBER_TYPES = [MemberType(*parts) for parts in product(get_args(AggregationKind), DESCRIPTOR_SETS, PAPER_CLASSIFIERS)]
GENDER_TABLES = {4: "M", 5: "F"}
FUSED_MEMBER_COUNT = 5
EVALUATION_METHOD = (
    "The five best members by validation UAR (unweighted average recall), fitted on the training partition and "
    "calibrated on validation. `uar` is that of confidence fusion on the test partition's speakers."
)

log = logging.getLogger(__name__)


def run_experiments(
    manifest_path: Path,
    columns: ColumnOptions,
    feature_paths: Mapping[str, Path],
    table_numbers: Collection[int],
    grid: Grid,
    output_directory: Path | None,
    results_directory: Path,
    workspace: Workspace,
) -> Bundle | None:
    """Exports Table VI's fusion to `output_directory`, unless that is None."""
    if output_directory:
        check_destination(output_directory)
    clips = assign_partitions(read_corpora([manifest_path], columns))
    label_columns = [columns.label, columns.speaker, columns.gender, columns.partition or ""]
    precomputed_features = {name: read_features(path, clips, label_columns) for name, path in feature_paths.items()}
    corpus_directory = results_directory / "sincerity" / get_corpus_name(manifest_path)
    counts = clips.groupby(["gender", "partition", "sincere"]).size().rename("clips").reset_index()
    write_results(corpus_directory / "corpus" / "counts.csv", counts)

    for name, vectors in precomputed_features.items():
        _run_table2(name, vectors, clips, grid, corpus_directory)
    for table_number, gender in GENDER_TABLES.items():
        gender_clips = clips[clips.gender == gender].reset_index(drop=True)
        if table_number in table_numbers and (incomplete_partitions := find_incomplete_partitions(gender_clips)):
            log.warning(
                "Table %d is skipped: gender %s lacks a label in %s.",
                table_number,
                gender,
                ", ".join(incomplete_partitions),
            )
        elif table_number in table_numbers:
            _run_members_table(table_number, GridSearch(gender_clips, MEMBER_TYPES, grid, workspace), corpus_directory)
    if not {3, 6} & set(table_numbers):
        return None
    search = GridSearch(clips, MEMBER_TYPES, grid, workspace)
    return _run_table6(
        search, _run_members_table(3, search, corpus_directory), corpus_directory, output_directory, workspace
    )


def _run_table2(name: str, vectors: Floats, clips: pd.DataFrame, grid: Grid, corpus_directory: Path) -> None:
    train_mask, validation_mask = _get_partition_masks(clips)
    for classifier in PAPER_CLASSIFIERS:
        sincere = clips.sincere.to_numpy()[train_mask]
        models = fit_classifiers(classifier, grid.list_parameters(classifier), vectors[train_mask], sincere)
        scores = score_classifiers(classifier, models, vectors)
        hyperparameter_index, calibration = select_hyperparameters(
            scores[:, validation_mask], clips[validation_mask], compute_uar
        )
        _write_predictions(
            corpus_directory / f"table2-{name}-{classifier}.csv",
            clips,
            calibrate_scores(scores[hyperparameter_index], calibration),
        )


def _run_members_table(table_number: int, search: GridSearch, corpus_directory: Path) -> dict[Member, float]:
    """Each member, with its validation UAR."""
    train_mask, validation_mask = _get_partition_masks(search.clips)
    search.run(MEMBER_TYPES, [train_mask])
    uar_by_member = {}
    for member_type in MEMBER_TYPES:
        scores = search.load_scores(member_type, train_mask)
        member = Member(
            member_type, *select_hyperparameters(scores[:, validation_mask], search.clips[validation_mask], compute_uar)
        )
        uar_by_member[member] = compute_uar(
            search.sincere[validation_mask], scores[member.hyperparameter_index, validation_mask]
        )
        probability = calibrate_scores(scores[member.hyperparameter_index], member.calibration)
        _write_predictions(corpus_directory / f"table{table_number}-{member_type.name}.csv", search.clips, probability)
    return uar_by_member


def _run_table6(
    search: GridSearch,
    uar_by_member: Mapping[Member, float],
    corpus_directory: Path,
    output_directory: Path | None,
    workspace: Workspace,
) -> Bundle | None:
    clips = search.clips
    train_mask, validation_mask = _get_partition_masks(clips)
    ranked_members = sorted(
        (member for member in uar_by_member if member.member_type.descriptors in PAPER_DESCRIPTOR_SETS),
        key=lambda member: -uar_by_member[member],
    )
    best_members = ranked_members[:FUSED_MEMBER_COUNT]
    scores = {member.member_type: search.load_scores(member.member_type, train_mask) for member in best_members}
    ensemble = fit_ensemble(
        best_members,
        {member_type: type_scores[:, validation_mask] for member_type, type_scores in scores.items()},
        clips[validation_mask],
    )
    write_results(
        corpus_directory / "corpus" / "fused.csv",
        pd.DataFrame({"member": [member.member_type.name for member in best_members]}),
    )
    for rule in FUSION_RULES:
        _write_predictions(corpus_directory / f"table6-{rule}.csv", clips, ensemble.predict_probability(scores, rule))
    if not output_directory:
        return None
    test_mask = ~(train_mask | validation_mask)
    test_scores = {
        f"{corpus_directory.name}/uar": float(
            statistics.compute_uar(search.sincere[test_mask], ensemble.predict_probability(scores)[test_mask] > 0.5)
        )
    }
    return export_bundle(
        search, ensemble, train_mask, test_scores, EVALUATION_METHOD, output_directory, workspace.runtime
    )


def _get_partition_masks(clips: pd.DataFrame) -> tuple[Mask, Mask]:
    return (clips.partition == "train").to_numpy(), (clips.partition == "validation").to_numpy()


def _write_predictions(path: Path, clips: pd.DataFrame, probability: Scores) -> None:
    write_results(path, build_result_rows(clips, probability)[clips.partition != "train"])
