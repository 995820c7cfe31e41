import asyncio

import numpy as np
import pytest

from avowal.pipeline.relative import LOOKAHEAD_SECONDS, add_relative_to_rows, add_relative_to_stream
from avowal.results import ModelInfo, Scores, SincerityResult, Utterance

DELIVERIES = [0.1, -0.3, 0.4, 0.0, -2.0, 0.2, 0.3]


def make_result(delivery, probability=0.6):
    fields = {"label": "sincere", "confident": False, "fusion": "confidence", "members": [], "warnings": []}
    model = ModelInfo(name="", version="", trained_on="")
    return SincerityResult(probability=probability, delivery=delivery, duration=1, model=model, **fields)


def compute_relatives(results, speakers):
    rows = add_relative_to_rows([Scores(sincerity=result) for result in results], speakers)
    return [row.sincerity and row.sincerity.relative for row in rows]


def test_relative_is_the_standard_score_among_that_speakers_other_rows():
    others = np.delete(DELIVERIES, 4)
    results = list(map(make_result, [*DELIVERIES, *np.add(DELIVERIES, 5)]))
    relatives = compute_relatives(results, ["a"] * 7 + ["b"] * 7)
    assert relatives[4] == pytest.approx((-2 - others.mean()) / others.std(ddof=1), abs=0.01)
    assert relatives[:7] == pytest.approx(relatives[7:])


def test_relative_is_null_without_a_speaker_or_enough_scored_rows():
    results = list(map(make_result, DELIVERIES))
    assert compute_relatives(results, [""] * 7) == [None] * 7
    assert compute_relatives([*results[:5], None, None], ["a"] * 7) == [None] * 7


def test_repeats_of_one_clip_are_at_the_baseline():
    assert compute_relatives([make_result(0.7)] * 8, ["a"] * 8) == [0] * 8


def test_model_without_a_delivery_score_uses_its_probability():
    relatives = compute_relatives([make_result(None, p) for p in (0, 0.5, 0.6, 0.4, 0.5, 1)], ["a"] * 6)
    assert relatives[0] < -1 < 1 < relatives[-1]


def test_stream_waits_for_the_lookahead_and_keeps_results_before_a_failure():
    produced, received = [], []

    async def generate_utterances():
        for index, delivery in enumerate(DELIVERIES * 3):
            start = index * LOOKAHEAD_SECONDS / 10
            produced.append(index)
            fields = {"start": start, "end": start + 1, "channel": 0, "speaker": None, "transcript": str(index)}
            yield Utterance(sincerity=make_result(delivery), **fields)
        raise OSError

    async def consume_stream():
        async for utterance in add_relative_to_stream(generate_utterances()):
            received.append((int(utterance.transcript), utterance.sincerity.relative, len(produced)))

    with pytest.raises(OSError, match=r"^$"):
        asyncio.run(consume_stream())
    indices, relatives, produced_counts = zip(*received, strict=True)
    assert list(indices) == produced
    assert produced_counts[0] == 11
    assert [relative < -1 for relative in relatives] == [delivery == -2 for delivery in DELIVERIES * 3]
