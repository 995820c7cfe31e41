"""Runs `avowal score` on a corpus or on one recording."""

import logging
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from avowal.bulk.checkpoint import TRANSIENT_ERRORS, Checkpoint
from avowal.bulk.jobs import Corpus, Job
from avowal.bulk.outputs import RunSummary, check_outputs, write_outputs
from avowal.bulk.runners import run_locally, run_on_cluster
from avowal.bundles.bundle import Bundle
from avowal.formats.rttm import serialize_rttm
from avowal.formats.writers.report import serialize_report
from avowal.formats.writers.summary import format_summary
from avowal.formats.writers.tables import TABLE_SERIALIZERS, build_corpus_table, build_recording_table
from avowal.formats.writers.textgrid import serialize_textgrid
from avowal.pipeline.blocking import BlockingEngine
from avowal.pipeline.recording import RecordingOptions
from avowal.pipeline.relative import add_relative_to_rows
from avowal.pipeline.summary import summarize_speakers
from avowal.results import Scores, Utterance
from avowal.scheduling.registry import ModelRegistry
from avowal.settings import Settings
from avowal.tasks.asr.spec import ALGORITHM_VERSION, pin_recognizer

RECORDING_SUFFIXES = (*TABLE_SERIALIZERS, ".textgrid", ".html", ".rttm")

log = logging.getLogger(__name__)


def score_corpus(
    corpus: Corpus, source: Path, outputs: Sequence[Path], settings: Settings, scheduler: str | None
) -> RunSummary:
    check_outputs(outputs, TABLE_SERIALIZERS, [source])
    beliefs = [Bundle.open("belief", name) for name in settings.belief_model]
    sincerities = [Bundle.open("sincerity", name) for name in settings.sincerity_model]
    models = [bundle.info.version for bundle in beliefs + sincerities], settings.speech_model
    recognizer = ""
    if beliefs and any(isinstance(job, Job) and job.transcript is None for job in corpus.jobs):
        recognizer = f"{pin_recognizer(settings.speech_model, settings).content_hash}-{ALGORITHM_VERSION}"
    checkpoint = Checkpoint(outputs[0], repr(models), recognizer)
    keys = {job: checkpoint.compute_key(job) for job in corpus.jobs if isinstance(job, Job)}
    pending = {key: job for job, key in keys.items() if key not in checkpoint}
    if resumed_count := len(keys) - len(pending):
        log.info("Resuming: %d of %d clips are already scored.", resumed_count, len(keys))
    if pending:
        with closing(_run_jobs(pending, settings, scheduler)) as finished:
            for key, scores in tqdm(finished, total=len(keys), initial=resumed_count, unit=" clips"):
                checkpoint.add(key, scores)
    results = [checkpoint[keys[job]] if isinstance(job, Job) else Scores(error=job) for job in corpus.jobs]
    results = add_relative_to_rows(results, corpus.speakers)
    table = build_corpus_table(corpus.header, corpus.rows, results)
    summary = write_outputs(outputs, results, lambda suffix: TABLE_SERIALIZERS[suffix](table))
    # A file that is missing now may have been scored before, on a drive that is no longer mounted.
    has_missing_files = any(scores.error and scores.error.code in TRANSIENT_ERRORS for scores in results)
    has_unwritten_scores = summary.failures and any(scores.belief or scores.sincerity for scores in results)
    if has_unwritten_scores or (has_missing_files and checkpoint.has_other_keys(keys.values())):
        log.info("Finished rows are kept in %s, so the same command resumes.", checkpoint.path)
    else:
        checkpoint.delete()
    return summary


def score_recording(
    audio: Path | None, transcript: Path | None, options: RecordingOptions, outputs: Sequence[Path], settings: Settings
) -> RunSummary:
    """Its caller has checked `outputs` against `RECORDING_SUFFIXES`."""
    utterances: list[Utterance] = []
    with (
        closing(BlockingEngine(ModelRegistry.load(settings), settings)) as blocking,
        blocking.open_recording(audio, transcript, options) as recording,
    ):
        if recording.transcript and not recording.transcript.is_timed:
            check_outputs(outputs, TABLE_SERIALIZERS, [])
        with tqdm(total=(seconds := round(recording.duration)), unit=" s") as bar:
            for utterance in blocking.analyze(recording):
                utterances.append(utterance)
                bar.update(max(0, min(round(utterance.end or 0), seconds) - bar.n))
            bar.update(seconds - bar.n)
    name = (audio or transcript or Path()).name
    speakers = summarize_speakers(utterances, bool(options.proposition))

    def serialize(suffix: str) -> bytes:
        if suffix == ".textgrid":
            return serialize_textgrid(utterances, recording.duration)
        if suffix == ".html":
            return serialize_report(utterances, speakers, recording.duration, name, options.proposition)
        if suffix == ".rttm":
            return serialize_rttm(utterances, name)
        return TABLE_SERIALIZERS[suffix](build_recording_table(utterances))

    return replace(
        write_outputs(outputs, utterances, serialize),
        unrecognized_seconds=None if transcript else recording.unrecognized_seconds,
        speaker_summary=format_summary(speakers, utterances),
    )


def _run_jobs(jobs: Mapping[str, Job], settings: Settings, scheduler: str | None) -> Generator[tuple[str, Scores]]:
    if scheduler:
        yield from run_on_cluster(scheduler, settings, jobs)
    else:
        with closing(BlockingEngine(ModelRegistry.load(settings), settings)) as blocking:
            yield from run_locally(blocking, jobs)
