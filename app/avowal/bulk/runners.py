"""Scores jobs in this process, or on a Dask cluster. Results come in the order that they finish."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from avowal.audio.clip import Clip
from avowal.audio.segments import read_segments
from avowal.audio.sources import open_binary
from avowal.bulk.jobs import Job
from avowal.errors import InputError, SetupError
from avowal.pipeline.blocking import BlockingEngine
from avowal.pipeline.engine import Engine
from avowal.results import Notice, Scores
from avowal.scheduling.registry import ModelRegistry
from avowal.settings import SHIPPED_NAMES, Limits, Settings

# Jobs in one Dask task: all that a lost worker costs, and enough to make scheduling cheap.
CHUNK_SIZE = 16

_engines: dict[Settings, BlockingEngine] = {}
_engines_lock = threading.Lock()


def run_locally(blocking: BlockingEngine, jobs: Mapping[str, Job]) -> Iterator[tuple[str, Scores]]:
    pending = _attach_segment_audio(jobs, blocking.engine.settings)
    running: dict[Future[Scores], str] = {}
    while True:
        for key, audio in islice(pending, 2 * blocking.engine.max_concurrent_clips - len(running)):
            running[blocking.start(partial(_score_job, blocking.engine, jobs[key], audio))] = key
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


def run_on_cluster(address: str, settings: Settings, jobs: Mapping[str, Job]) -> Iterator[tuple[str, Scores]]:
    try:
        from distributed import Client, as_completed
    except ModuleNotFoundError as error:
        raise SetupError("dask_missing", "--scheduler needs the dask extra: pip install '.[dask]'") from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SetupError("scheduler_unreachable", f"No Dask scheduler answers at {address}.") from error
    chunks: list[dict[str, Job]] = []
    for keys in _group_jobs(jobs):
        if not chunks or len(chunks[-1]) >= CHUNK_SIZE:
            chunks.append({})
        chunks[-1] |= {key: jobs[key] for key in keys}
    settings = resolve_paths(settings)
    with client:
        # A callable object, or Dask would look inside each chunk for tasks.
        tasks = [client.submit(_ChunkTask(settings, chunk).run, pure=False) for chunk in chunks]
        for _, results in as_completed(tasks, loop=client.loop, with_results=True):
            yield from results


def resolve_paths(settings: Settings) -> Settings:
    """Workers have another working directory."""

    def resolve_models(models: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name if name in SHIPPED_NAMES else str(Path(name).resolve()) for name in models)

    paths = {
        "cache_dir": settings.cache_dir.resolve(),
        "base_models": settings.base_models and settings.base_models.resolve(),
        "belief_model": resolve_models(settings.belief_model),
        "sincerity_model": resolve_models(settings.sincerity_model),
    }
    return settings.model_copy(update=paths)


@dataclass(frozen=True, repr=False)
class _ChunkTask:
    settings: Settings
    jobs: Mapping[str, Job]

    def run(self) -> list[tuple[str, Scores]]:
        """Runs on a worker, which loads the models once and uses the threads that Dask gave it."""
        from distributed import get_worker

        with _engines_lock:
            if self.settings not in _engines:
                settings = self.settings.model_copy(update={"threads": get_worker().state.nthreads})
                _engines[self.settings] = BlockingEngine(ModelRegistry.load(settings), settings)
        for job in self.jobs.values():
            if not job.audio.exists():
                raise SetupError("files_not_shared", f"A worker cannot see {job.audio}. Use a shared file system.")
        return list(run_locally(_engines[self.settings], self.jobs))


def _group_jobs(jobs: Mapping[str, Job]) -> list[list[str]]:
    """Keys, with the time ranges of one file in one group, sorted by start. A whole file is a group of one."""
    groups: dict[Path | str, list[str]] = defaultdict(list)
    for key, job in jobs.items():
        groups[job.audio if job.segment.has_range else key].append(key)
    return [sorted(keys, key=lambda key: jobs[key].segment.start) for keys in groups.values()]


def _attach_segment_audio(jobs: Mapping[str, Job], limits: Limits) -> Iterator[tuple[str, Clip | InputError | None]]:
    """Time ranges are cut here, in one pass over each file. Whole files are left to the engine's threads."""
    for keys in _group_jobs(jobs):
        if (job := jobs[keys[0]]).segment.has_range:
            yield from zip(keys, read_segments(job.audio, [jobs[key].segment for key in keys], limits), strict=True)
        else:
            yield keys[0], None


async def _score_job(engine: Engine, job: Job, audio: Clip | InputError | None) -> Scores:
    try:
        if isinstance(audio, InputError):
            raise audio
        if audio is None:
            with open_binary(job.audio) as file:
                audio = await engine.clips.decode_clip(file, job.segment.channel)
        return await engine.clips.score_clip(audio, job.transcript, job.proposition)
    except InputError as error:
        return Scores(error=Notice(code=error.code, detail=error.detail))
