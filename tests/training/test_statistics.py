import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import balanced_accuracy_score

from avowal_training.belief.scoring import compute_metrics
from avowal_training.reports.belief_paper import compute_paired_p_values
from avowal_training.statistics import compute_calibration_error, compute_pearson, compute_uar
from avowal_training.workspace import write_results

GOLD, NOISE = np.random.default_rng(0).normal(size=(2, 400))


def make_predictions(noise):
    return pd.DataFrame({"fold": np.arange(400) % 5, "gold": GOLD, "prediction": GOLD + noise})


def test_metrics_match_scipy_and_sklearn():
    assert compute_pearson(GOLD, GOLD + NOISE) == pytest.approx(pearsonr(GOLD, GOLD + NOISE).statistic)
    assert compute_uar(GOLD > 1, GOLD + NOISE > 0) == pytest.approx(balanced_accuracy_score(GOLD > 1, GOLD + NOISE > 0))


def test_calibration_error_weights_bins_by_clip_count():
    assert compute_calibration_error([1, 1, 1, 0, 0], [0.75, 0.75, 0.75, 0.75, 1.0]) == pytest.approx(0.2)


def test_paired_bootstrap_is_significant_only_for_consistent_improvement():
    assert compute_paired_p_values([make_predictions(0.97 * NOISE)], [make_predictions(NOISE)]) == ["<0.001", "<0.001"]
    assert compute_paired_p_values([make_predictions(NOISE)], [make_predictions(0.97 * NOISE)]) == ["1.000", "1.000"]
    assert all(
        0.05 < float(p) < 0.95
        for p in compute_paired_p_values([make_predictions(NOISE)], [make_predictions(NOISE[::-1])])
    )


def test_interval_coverage_is_computed_out_of_fold():
    assert compute_metrics(make_predictions(NOISE))["interval_coverage"] == pytest.approx(0.9, abs=0.02)
    assert compute_metrics(make_predictions(NOISE + 100 * (np.arange(400) % 5 == 0)))["interval_coverage"] < 0.8


def test_write_results_escapes_spreadsheet_formulas(tmp_path):
    write_results(tmp_path / "rows.csv", pd.DataFrame({"speaker": ["=1+1"], "gold": [-1.5]}))
    assert (tmp_path / "rows.csv").read_text() == "speaker,gold\n'=1+1,-1.5\n"
