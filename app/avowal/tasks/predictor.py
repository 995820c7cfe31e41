"""The contract that every task follows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

from avowal.bundles.bundle import Bundle
from avowal.runtime.base import Runtime

Task = Literal["belief", "sincerity", "asr", "speaker"]


class ModelInput(Protocol):
    @property
    def cost_seconds(self) -> float:
        """Its share of a batch's budget, in seconds of audio."""


@dataclass(frozen=True)
class Processors[Request, Input: ModelInput, Output, Result]:
    """The parts of a model that hold no weights. They can be pickled, and run in another process than the model."""

    task: Task
    name: str
    # Takes one request, and may refuse it.
    preprocess: Callable[[Request], Input]
    postprocess: Callable[[Input, Output], Result]
    runtime_description: str
    bundle: Bundle | None = None
    max_seconds: float = float("inf")
    needs_transcript: bool = False


@dataclass(frozen=True)
class SelfTest[Request, Output, Result]:
    requests: Sequence[Request]
    compute_error: Callable[[Sequence[Output], Sequence[Result]], float]
    float32_tolerance: float
    reduced_precision_tolerance: float


@dataclass(frozen=True)
class Predictor[Request, Input: ModelInput, Output, Result]:
    processors: Processors[Request, Input, Output, Result]
    # Takes a batch. It raises FloatingPointError, and never returns NaN.
    model: Callable[[Sequence[Input]], Sequence[Output]]
    runtime: Runtime
    self_test: SelfTest[Request, Output, Result]

    def predict(self, requests: Sequence[Request]) -> list[Result]:
        """All three steps on the calling thread, for callers that have no batcher."""
        return self._run_steps(requests)[1]

    def _run_steps(self, requests: Sequence[Request]) -> tuple[Sequence[Output], list[Result]]:
        inputs = list(map(self.processors.preprocess, requests))
        outputs = self.model(inputs) if inputs else []
        return outputs, [self.processors.postprocess(*pair) for pair in zip(inputs, outputs, strict=True)]

    def compute_reference_error(self) -> float:
        try:
            return self.self_test.compute_error(*self._run_steps(self.self_test.requests))
        except FloatingPointError:
            return float("inf")

    def find_self_test_failure(self) -> str | None:
        test, processors = self.self_test, self.processors
        tolerance = test.reduced_precision_tolerance if self.runtime.is_reduced_precision else test.float32_tolerance
        if (error := self.compute_reference_error()) <= tolerance:
            return None
        return (
            f"Model {processors.task}/{processors.name} ({self.runtime.description}) failed its self-test: "
            f"error {error:.3f} exceeds tolerance {tolerance:g}."
        )

    def close(self) -> None:
        self.runtime.close()


AnyProcessors = Processors[Any, Any, Any, Any]
AnyPredictor = Predictor[Any, Any, Any, Any]


def check_finite(values: Any) -> None:
    if not np.isfinite(values).all():
        raise FloatingPointError("The model's output is not finite.")
