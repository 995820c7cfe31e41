"""Speed and behaviour benchmarks. Run each from the repository's root: python -m benchmarks.NAME."""

# Turns off dependencies' telemetry before a benchmark imports them.
import avowal  # noqa: F401
