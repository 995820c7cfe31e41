"""Compares each utterance's sincerity with that speaker's other speech."""

import math
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, Hashable, Sequence
from contextlib import aclosing

from avowal.results import Scores, SincerityResult, Utterance
from avowal.tasks.sincerity.baseline import SpeakerBaseline

# A recording's results wait for this much more of it, so that the first utterances have a baseline too.
LOOKAHEAD_SECONDS = 120


def add_relative_to_rows(rows: Sequence[Scores], speakers: Sequence[Hashable]) -> list[Scores]:
    """A row whose speaker is empty gets none."""
    baselines: dict[Hashable, SpeakerBaseline] = defaultdict(SpeakerBaseline)
    for scores, speaker in zip(rows, speakers, strict=True):
        if scores.sincerity and speaker:
            baselines[speaker].add(get_delivery(scores.sincerity))
    return [_add_relative(scores, baselines[speaker]) for scores, speaker in zip(rows, speakers, strict=True)]


async def add_relative_to_stream(utterances: AsyncGenerator[Utterance]) -> AsyncGenerator[Utterance]:
    """Unnamed speakers are told apart by their channel."""
    baselines: dict[Hashable, SpeakerBaseline] = defaultdict(SpeakerBaseline)
    pending: deque[tuple[Utterance, SpeakerBaseline]] = deque()
    failure = None
    async with aclosing(utterances):
        try:
            async for utterance in utterances:
                pending.append((utterance, baseline := baselines[utterance.speaker or utterance.channel]))
                if utterance.sincerity:
                    baseline.add(get_delivery(utterance.sincerity))
                while pending and not _awaits_baseline(pending[0][0], utterance):
                    yield _add_relative(*pending.popleft())
        # What was scored before a failure is still returned.
        except Exception as error:
            failure = error
    for pair in pending:
        yield _add_relative(*pair)
    if failure:
        raise failure


def get_delivery(result: SincerityResult) -> float:
    """For a model without that score, the log odds."""
    if result.delivery is not None:
        return result.delivery
    return math.log((result.probability + 1e-4) / (1 - result.probability + 1e-4))


def _awaits_baseline(utterance: Utterance, latest: Utterance) -> bool:
    return bool(utterance.sincerity) and (latest.end or 0) < (utterance.end or 0) + LOOKAHEAD_SECONDS


def _add_relative[Result: Scores](scores: Result, baseline: SpeakerBaseline) -> Result:
    if not scores.sincerity:
        return scores
    relative = baseline.compute_relative(get_delivery(scores.sincerity))
    return scores.model_copy(update={"sincerity": scores.sincerity.model_copy(update={"relative": relative})})
