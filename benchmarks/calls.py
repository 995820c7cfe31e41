"""Accuracy and speed on whole calls, in mono and with no transcript, beside faster-whisper on the same model."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from typing import Annotated, Literal

import numpy as np
import typer

from avowal import Avowal
from avowal.audio.clip import SAMPLE_RATE, Floats
from avowal.formats.transcripts.cues import Cue
from avowal.runtime.process import configure_allocator_and_blas
from avowal.settings import DEFAULT_SPEECH_MODEL, RuntimeOptions, count_usable_cpus
from avowal_training.commands.shared import DEFAULT_DATA_DIRECTORY, DataOption
from benchmarks.call_corpora import (
    JOINED_CLIP_COUNT,
    JOINED_PAUSE_SECONDS,
    Call,
    load_bank_calls,
    load_earnings_calls,
    load_joined_clips,
)
from benchmarks.call_metrics import MIN_SECOND_SPEAKER_SECONDS, compute_call_metrics
from benchmarks.inputs import load_clips
from benchmarks.interleaving import ROUND_COUNT
from benchmarks.pages import collect_table, write_page
from benchmarks.peers.faster_whisper_calls import BATCH_SIZE, FasterWhisper

HEADER = [
    "Recordings",
    "System",
    "Speech covered: mean, worst",
    "Word error rate",
    "Negations missed; added",
    "Right speaker",
    "Spanning utterances",
    "Times real time",
]
METHOD = f"""\
- **Recordings**: half of the `harper-valley` bank calls with their sides mixed, one `earnings-21` call, and \
{JOINED_CLIP_COUNT} CB-Prosody clips joined by {JOINED_PAUSE_SECONDS} s of silence. Thresholds were chosen on the \
other half, the other call and other clips (`--split tuning`). The speaker model was fitted on none of the calls.
- **Systems**: Avowal's Python API with the commands' allocator, which also finds speakers and gives both scores; and \
faster-whisper's `BatchedInferencePipeline` in int8, greedy, with a batch of {BATCH_SIZE} and word times, which only \
transcribes. They alternate on each recording, after a warm-up. A shared machine's speed drifts, so compare their \
rates only with each other.
- **Speech covered**: the share of a recording's reference speech inside an utterance that has words.
- **Word error rate**: after Whisper's text normalization, with numbers left out.
- **Negations**: those of the reference that are not aligned with one in the result, then those that it adds.
- **Right speaker**: the share of reference speech, overlaps aside, under the best one-to-one matching of labels. \
Speech in no utterance counts as wrong. The number of speakers is not given.
- **Spanning**: an utterance that holds {MIN_SECOND_SPEAKER_SECONDS} s of a second speaker, or a pause of 1.2 s."""

CLIP_STEP = 6

Transcriber = Callable[[Floats], list[Cue]]


def main(
    data: DataOption = DEFAULT_DATA_DIRECTORY,
    split: Annotated[Literal["tuning", "test"], typer.Option(help="Only `test` is published.")] = "test",
    speech_model: str = DEFAULT_SPEECH_MODEL,
) -> None:
    configure_allocator_and_blas(count_usable_cpus())
    corpora = {
        "Bank calls": load_bank_calls(data, split),
        "Earnings call": load_earnings_calls(data, split),
        "Joined clips": load_joined_clips(data, split),
    }
    with Avowal(speech_model=speech_model, device="cpu") as avowal:

        def analyze(samples: Floats) -> list[Cue]:
            utterances = avowal.analyze(samples, sample_rate=SAMPLE_RATE)
            return [Cue(u.start or 0, u.end or 0, u.transcript, u.speaker) for u in utterances if u.transcript]

        peer = FasterWhisper(speech_model, RuntimeOptions())
        systems: dict[str, Transcriber] = {"Avowal": analyze, "faster-whisper": peer.transcribe}
        for transcribe in systems.values():
            transcribe(corpora["Bank calls"][0].samples)
        rows = (row for name, calls in corpora.items() for row in _measure_corpus(name, calls, systems))
        table = collect_table(HEADER, rows)
        clips = [clip.samples for clip in load_clips(data)[::CLIP_STEP]]
        rate, peer_rate = _measure_clip_rates(
            clips, partial(avowal.belief, sample_rate=SAMPLE_RATE), peer.transcribe_clip
        )
    clip_rates = (
        f"On {len(clips)} of CB-Prosody's clips with a caller for each core, belief without a transcript scores "
        f"{rate:.2f} clips a second. faster-whisper, greedy and without times, transcribes {peer_rate:.2f}, so the "
        f"ratio is {rate / peer_rate:.2f}x."
    )
    if (split, speech_model) == ("test", DEFAULT_SPEECH_MODEL):
        write_page(
            "calls", "Whole calls", [f"Mono, with no transcript, and `{speech_model}`.", table, METHOD, clip_rates]
        )


def _measure_clip_rates(clips: Sequence[Floats], *systems: Callable[[Floats], object]) -> list[float]:
    seconds = np.zeros(len(systems))
    with ThreadPoolExecutor(count_usable_cpus()) as pool:
        for round_index, (index, system) in product(range(ROUND_COUNT), enumerate(systems)):
            start_time = time.perf_counter()
            list(pool.map(system, clips[round_index::ROUND_COUNT]))
            seconds[index] += time.perf_counter() - start_time
    return list(len(clips) / seconds)


def _measure_corpus(name: str, calls: Sequence[Call], systems: Mapping[str, Transcriber]) -> Iterator[list[str]]:
    results: dict[str, list[list[Cue]]] = {system: [] for system in systems}
    seconds = dict.fromkeys(systems, 0.0)
    for call in calls:
        for system, transcribe in systems.items():
            start_time = time.perf_counter()
            results[system].append(transcribe(call.samples))
            seconds[system] += time.perf_counter() - start_time
    duration = sum(call.duration for call in calls)
    for system, utterances in results.items():
        metrics = compute_call_metrics(calls, utterances)
        yield [
            f"{name}, {duration / 60:.0f} min",
            system,
            f"{metrics.mean_coverage:.1%}, {metrics.worst_coverage:.1%}",
            f"{metrics.word_error_rate:.1%}",
            f"{metrics.missed_negation_count} of {metrics.negation_count}; {metrics.added_negation_count}",
            f"{metrics.speaker_accuracy:.1%}" if calls[0].turns[0].speaker and utterances[0][0].speaker else "",
            f"{metrics.spanning_count} of {metrics.utterance_count}",
            f"{duration / seconds[system]:.1f}",
        ]


if __name__ == "__main__":
    typer.run(main)
