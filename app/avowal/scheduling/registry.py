"""The loaded models, each behind a batcher."""

import asyncio
import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol, Self

from avowal.errors import NotReadyError, SetupError, make_closed_error
from avowal.runtime.selection import uses_gpu
from avowal.scheduling.batcher import Batcher
from avowal.scheduling.health import check_progress
from avowal.scheduling.metrics import Metrics
from avowal.settings import Settings
from avowal.tasks.asr.predictor import load_speech_recognizer
from avowal.tasks.belief.predictor import load_belief_predictor
from avowal.tasks.predictor import AnyPredictor, AnyProcessors, ModelInput, Task
from avowal.tasks.sincerity.predictor import load_sincerity_predictor
from avowal.tasks.speaker.predictor import load_speaker_embedder

# The second keeps the hardware busy while the first returns its results.
BATCHES_IN_FLIGHT = 2
# So that a batch of texts without audio is bounded too.
MIN_ITEM_COST_SECONDS = 2

log = logging.getLogger(__name__)


class ModelBackend(Protocol):
    """The models, in this process or in another."""

    uses_gpu: bool

    async def list_processors(self, task: Task) -> list[AnyProcessors]: ...

    async def run_model(self, task: Task, name: str, item: ModelInput) -> Any: ...


class ModelRunner:
    def __init__(self, predictor: AnyPredictor, metrics: Metrics) -> None:
        self.predictor = predictor
        task, name = predictor.processors.task, predictor.processors.name
        self.batcher = Batcher[ModelInput, Any](
            task,
            self._run_model,
            lambda item: max(item.cost_seconds, MIN_ITEM_COST_SECONDS),
            predictor.runtime.batch_seconds,
            BATCHES_IN_FLIGHT,
        )
        # Why the model is unhealthy, if it is.
        self.failure: str | None = None
        self._batch_size = metrics.batch_size.labels(task)
        metrics.queue_depth.labels(f"{task}/{name}").set_function(self.batcher.get_queue_depth)

    def run_self_test(self) -> None:
        try:
            self.failure = self.predictor.find_self_test_failure()
        except Exception as error:
            processors = self.predictor.processors
            self.failure = f"Model {processors.task}/{processors.name} failed its self-test: {type(error).__name__}."

    def close(self) -> None:
        self.batcher.close()
        self.predictor.close()

    def _run_model(self, inputs: Sequence[ModelInput]) -> Sequence[Any]:
        self._batch_size.observe(len(inputs))
        try:
            outputs = self.predictor.model(inputs)
        except Exception as error:
            # The reference input tells a bad item from a broken model, such as one whose GPU was lost.
            if len(inputs) == 1:
                self.run_self_test()
                if self.failure:
                    log.exception("%s", self.failure)
                    raise NotReadyError("worker_dead", self.failure) from error
            raise
        self.failure = None
        return outputs


class ModelRegistry:
    def __init__(
        self,
        predictors: Sequence[AnyPredictor],
        lazy_loaders: Mapping[Task, Callable[[], AnyPredictor]],
        metrics: Metrics,
        uses_gpu: bool = False,
    ) -> None:
        """Each of `lazy_loaders` is called on first use, so that callers who do not need its model never pay for it."""
        self.metrics, self.uses_gpu = metrics, uses_gpu
        self._lazy_loaders = lazy_loaders
        self._loading_lock = threading.Lock()
        self._is_closed = False
        keys = [(predictor.processors.task, predictor.processors.name) for predictor in predictors]
        if repeated := [name for task, name in keys if keys.count((task, name)) > 1]:
            raise SetupError("bundle_name_repeated", f"Two bundles are named {repeated[0]!r}. Load one of them.")
        self._runners = {key: ModelRunner(predictor, metrics) for key, predictor in zip(keys, predictors, strict=True)}

    @classmethod
    def load(cls, settings: Settings) -> Self:
        """Loads and self-tests every bundle, which on a first start means compiling them."""
        beliefs = [load_belief_predictor(name, settings) for name in settings.belief_model]
        sincerities = [load_sincerity_predictor(name, settings) for name in settings.sincerity_model]
        lazy_loaders: dict[Task, Callable[[], AnyPredictor]] = {
            "asr": partial(load_speech_recognizer, settings.speech_model, settings),
            "speaker": partial(load_speaker_embedder, settings),
        }
        return cls([*beliefs, *sincerities], lazy_loaders, Metrics(), uses_gpu(settings.device))

    def get_runners(self, task: Task | None = None) -> list[ModelRunner]:
        return [runner for key, runner in self._runners.items() if task in (None, key[0])]

    def load_lazy_models(self, *tasks: Task) -> None:
        """All of them by default."""
        with self._loading_lock:
            if self._is_closed:
                raise make_closed_error()
            for task in tasks or self._lazy_loaders:
                if not self.get_runners(task):
                    runner = ModelRunner(self._lazy_loaders[task](), self.metrics)
                    # A new dictionary, since other threads iterate over the old one.
                    self._runners = self._runners | {(task, runner.predictor.processors.name): runner}

    async def list_processors(self, task: Task) -> list[AnyProcessors]:
        if task in self._lazy_loaders and not self.get_runners(task):
            await asyncio.to_thread(self.load_lazy_models, task)
        return [runner.predictor.processors for runner in self.get_runners(task)]

    async def run_model(self, task: Task, name: str, item: ModelInput) -> Any:
        return await self._runners[task, name].batcher.submit(item)

    def check_health(self, stall_seconds: float) -> None:
        if failure := next((runner.failure for runner in self.get_runners() if runner.failure), None):
            raise NotReadyError("worker_dead", failure)
        check_progress([runner.batcher for runner in self.get_runners()], stall_seconds)

    def close(self) -> None:
        with self._loading_lock:
            self._is_closed = True
        for runner in self.get_runners():
            runner.close()
