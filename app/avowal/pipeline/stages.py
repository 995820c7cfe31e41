"""Runs a pipeline's steps on worker pools and on the models, timing each as a stage."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from avowal.errors import InputError
from avowal.scheduling.metrics import Metrics
from avowal.scheduling.registry import ModelBackend
from avowal.scheduling.worker_pool import WorkerPool
from avowal.tasks.predictor import AnyProcessors, ModelInput, Processors, Task

PoolName = Literal["clips", "speech", "recordings"]
_STAGES: dict[Task, tuple[PoolName, str, str]] = {
    "asr": ("speech", "recognise", "recognise"),
    "speaker": ("recordings", "diarize", "diarize"),
}


class StageRunner:
    def __init__(self, backend: ModelBackend, metrics: Metrics, thread_count: int) -> None:
        self.backend, self.metrics, self.thread_count = backend, metrics, thread_count
        # Separate, so that the VAD or a minute of a recording never delays a short clip.
        names: list[PoolName] = ["clips", "speech", "recordings"]
        self.pools = {name: WorkerPool(name, thread_count) for name in names}
        for name, pool in self.pools.items():
            metrics.queue_depth.labels(name).set_function(pool.get_queue_depth)

    async def run_stage[T](self, stage: str, function: Callable[[], T], pool: PoolName = "clips") -> T:
        return await self.pools[pool].run(self.metrics.time_stage(stage)(function))

    async def get_processors(self, task: Task, name: str | None = None) -> AnyProcessors:
        """The task's first model by default."""
        if not (loaded := await self.backend.list_processors(task)):
            raise InputError("unknown_model", f"No {task} model is loaded.")
        return select_processors(loaded, name) if name else loaded[0]

    async def predict[Request, Input: ModelInput, Result](
        self, processors: Processors[Request, Input, Any, Result], request: Request
    ) -> Result:
        return (await self.predict_with_output(processors, lambda: request))[0]

    async def predict_with_output[Request, Input: ModelInput, Output, Result](
        self, processors: Processors[Request, Input, Output, Result], build_request: Callable[[], Request]
    ) -> tuple[Result, Output]:
        """Preprocess, the batched model, and postprocess. `build_request` runs on the worker, before preprocess."""
        pool, preprocess_stage, model_stage = _STAGES.get(processors.task, ("clips", "prepare", "predict"))
        item = await self.run_stage(preprocess_stage, lambda: processors.preprocess(build_request()), pool)
        with self.metrics.time_stage(model_stage):
            output = await self.backend.run_model(processors.task, processors.name, item)
            return processors.postprocess(item, output), output

    def close(self) -> None:
        for pool in self.pools.values():
            pool.close()


def select_processors(loaded: Sequence[AnyProcessors], model: str) -> AnyProcessors:
    """`model` is NAME or NAME@VERSION."""

    def format_name(processors: AnyProcessors) -> str:
        """In the form that `model` has, since a version costs a hash."""
        bundle = processors.bundle
        return f"{processors.name}@{bundle.info.version}" if bundle and "@" in model else processors.name

    for processors in loaded:
        if model in (processors.name, format_name(processors)):
            return processors
    names = ", ".join(dict.fromkeys(map(format_name, loaded)))
    raise InputError("unknown_model", f"No model named {model[:80]!r} is loaded. Choose from: {names}.")
