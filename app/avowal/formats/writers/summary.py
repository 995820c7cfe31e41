"""A recording's summary as text for a terminal."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from avowal.results import SpeakerSummary, Utterance

MAX_LISTED_COUNT, MAX_LINE_CHARACTERS = 5, 160


def format_summary(speakers: Sequence[SpeakerSummary], utterances: Sequence[Utterance]) -> str:
    lines = (line for speaker in speakers for line in _format_speaker(speaker, utterances))
    # A transcript's control characters would be commands to the terminal.
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


def _format_speaker(speaker: SpeakerSummary, utterances: Sequence[Utterance]) -> Iterator[str]:
    groups = {
        "promise": speaker.promises,
        "firm claim": speaker.firm_claims,
        "hedge": speaker.hedges,
        "doubt": speaker.doubts,
    }
    talk_time = "" if speaker.seconds is None else f"{_format_time(speaker.seconds)} of talk in "
    counts = ", ".join(_format_count(len(indices), kind) for kind, indices in groups.items())
    name = speaker.speaker or "Unknown speaker"
    yield f"{name}: {talk_time}{_format_count(speaker.utterances, 'utterance')}; {counts}"
    # Most statements are firm, so a list of them would be the transcript.
    del groups["firm claim"]
    for kind, indices in ({"match": speaker.matches} | groups).items():
        for utterance in (utterances[index] for index in indices[:MAX_LISTED_COUNT]):
            time = "" if utterance.start is None else f"{_format_time(utterance.start)}  "
            yield f"  {time}{kind:<7}  {_describe_utterance(utterance, kind == 'match')}"[:MAX_LINE_CHARACTERS]
        if len(indices) > MAX_LISTED_COUNT:
            yield f"  ({kind}: {len(indices) - MAX_LISTED_COUNT} more)"


def _describe_utterance(utterance: Utterance, is_match: bool) -> str:
    assert utterance.belief
    score = f"{utterance.belief.belief:+.1f}  " if is_match else ""
    return score + utterance.transcript + (f" (to: {utterance.question})" if utterance.question else "")


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _format_time(seconds: float) -> str:
    return str(timedelta(seconds=int(seconds))).removeprefix("0:")
