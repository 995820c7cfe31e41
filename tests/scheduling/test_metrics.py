import pickle

import pytest
from prometheus_client.parser import text_string_to_metric_families

from avowal.scheduling.metrics import Metrics, render_metrics


def parse_samples(families):
    """Each value by its sample name and label values. No sample may occur twice."""
    parsed = text_string_to_metric_families(render_metrics(families).decode())
    samples = [sample for family in parsed for sample in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert len(values) == len(samples)
    return values


def collect_process_metrics(status, batch_size):
    metrics = Metrics()
    metrics.requests.labels("/belief", 200).inc(batch_size)
    metrics.requests.labels("/belief", status).inc()
    metrics.queue_depth.labels("clips").set(batch_size)
    metrics.batch_size.labels("belief").observe(batch_size)
    return pickle.loads(pickle.dumps(metrics.collect()))


@pytest.fixture
def processes():
    return collect_process_metrics(429, 2), collect_process_metrics(503, 5)


def test_counters_gauges_and_histograms_are_summed_over_processes(processes):
    values = parse_samples(processes[0] + processes[1])
    assert [values["avowal_requests_total", "/belief", status] for status in ("200", "429", "503")] == [7, 1, 1]
    assert values["avowal_queue_depth", "clips"] == 7
    assert (values["avowal_batch_size_count", "belief"], values["avowal_batch_size_sum", "belief"]) == (2, 7)
    assert [values["avowal_batch_size_bucket", bound, "belief"] for bound in ("1.0", "2.0", "8.0")] == [0, 1, 2]


def test_timestamps_take_the_minimum_over_processes(processes):
    first, second, merged = map(parse_samples, (*processes, processes[1] + processes[0]))
    keys = [key for key in first.keys() & second.keys() if key[0].endswith(("_created", "_start_time_seconds"))]
    assert keys
    assert [merged[key] for key in keys] == [min(first[key], second[key]) for key in keys]
