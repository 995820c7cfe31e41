"""The report on a user's training run. It contains their transcripts, so it is not stored in the bundle."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from avowal.files import write_atomically
from avowal_training.belief.examples import Example
from avowal_training.belief.scoring import compute_metrics
from avowal_training.reports.markdown import render_png

LARGEST_ERROR_COUNT = 20


def write_report(
    path: Path, name: str, held_out: pd.DataFrame, clips: Sequence[Example], findings: Sequence[str]
) -> None:
    figure = Figure(figsize=(5, 5))
    axes = figure.subplots()
    axes.axline((0, 0), slope=1, color="grey", linewidth=1)
    axes.scatter(held_out.gold, held_out.prediction, s=14, alpha=0.6)
    axes.set(xlim=(-3.2, 3.2), ylim=(-3.2, 3.2), xlabel="Rating", ylabel="Prediction, out of fold")

    rows = held_out[["audio_file", "gold", "prediction"]].assign(
        miss=(held_out.gold - held_out.prediction).abs(),
        transcript=[clip.transcript for clip in clips],
        proposition=[clip.proposition or "" for clip in clips],
    )
    scores = compute_metrics(held_out)
    page = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{escape(name)}</title>
<style>body {{ font: 16px sans-serif; max-width: 60em; margin: 2em auto }}
table {{ border-collapse: collapse }} th, td {{ padding: .3em .6em; text-align: left }}</style>
<h1>{escape(name)}</h1>
{"".join(f"<p><b>{escape(finding)}</b></p>" for finding in findings)}
<p>{len(clips)} clips in {held_out.fold.nunique()} folds, with each group held out whole.
MAE is the mean absolute error. Pearson's r is {scores["pearson"]:.3f}, and the model's
90% interval covered {scores["interval_coverage"]:.0%} of the ratings.</p>
<img alt="Predictions against ratings" src="data:image/png;base64,{b64encode(render_png(figure)).decode()}">
<h2>The worst misses</h2>
{rows.nlargest(LARGEST_ERROR_COUNT, "miss").round(2).to_html(index=False, escape=True)}
</html>
"""
    write_atomically(path, page.encode())
