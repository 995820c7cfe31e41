"""What the service counts and times."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any, cast

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.samples import Sample

# The seconds that the current request has spent in each stage.
request_timings: ContextVar[dict[str, float] | None] = ContextVar("request_timings", default=None)

_SECONDS_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)
_SIZE_BUCKETS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
# Samples that must not be summed over processes.
_MINIMIZED_SUFFIXES = ("_created", "_start_time_seconds")


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("avowal_requests", "Requests answered.", ["path", "status"], registry=registry)
        self.in_flight = Gauge("avowal_requests_in_flight", "Requests admitted.", ["kind"], registry=registry)
        self.queue_depth = Gauge("avowal_queue_depth", "Queued work items.", ["queue"], registry=registry)
        self.request_seconds = Histogram(
            "avowal_request_seconds", "Time to answer.", ["path"], buckets=_SECONDS_BUCKETS, registry=registry
        )
        self.batch_size = Histogram(
            "avowal_batch_size", "Inputs in a batch.", ["task"], buckets=_SIZE_BUCKETS, registry=registry
        )
        self._stage_seconds = Histogram(
            "avowal_stage_seconds", "Time in a stage.", ["stage"], buckets=_SECONDS_BUCKETS, registry=registry
        )

    @contextmanager
    def time_stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            seconds = time.perf_counter() - start
            self._stage_seconds.labels(name).observe(seconds)
            if (timings := request_timings.get()) is not None:
                timings[name] = timings.get(name, 0) + seconds

    def collect(self) -> list[Metric]:
        return list(self._registry.collect())


def render_metrics(families: Iterable[Metric]) -> bytes:
    """Prometheus's text format, with the samples of several processes summed."""
    merged: dict[str, Metric] = {}
    samples: dict[str, dict[object, Sample]] = {}
    for family in families:
        merged.setdefault(family.name, Metric(family.name, family.documentation, family.type))
        by_key = samples.setdefault(family.name, {})
        for sample in family.samples:
            if previous := by_key.get(key := (sample.name, frozenset(sample.labels.items()))):
                combine = min if sample.name.endswith(_MINIMIZED_SUFFIXES) else sum
                sample = sample._replace(value=combine([previous.value, sample.value]))
            by_key[key] = sample
    for name, family in merged.items():
        family.samples = list(samples[name].values())
    return generate_latest(cast(Any, SimpleNamespace(collect=merged.values)))
