"""Wires the pipelines to a set of models. HTTP, the command line and the Python API all start here."""

from avowal.pipeline.analysis import RecordingPipeline
from avowal.pipeline.clip import ClipPipeline
from avowal.pipeline.stages import StageRunner
from avowal.scheduling.metrics import Metrics
from avowal.scheduling.registry import ModelBackend
from avowal.settings import Settings

GPU_CONCURRENT_CLIPS = 128


class Engine:
    def __init__(self, backend: ModelBackend, metrics: Metrics, settings: Settings) -> None:
        self.settings = settings
        # Enough to fill the hardware, and few enough to bound memory.
        self.max_concurrent_clips = GPU_CONCURRENT_CLIPS if backend.uses_gpu else 2 * settings.threads
        self.stages = StageRunner(backend, metrics, settings.threads)
        self.clips = ClipPipeline(self.stages, settings)
        self.recordings = RecordingPipeline(self.stages, self.clips, settings, self.max_concurrent_clips)

    def close(self) -> None:
        """Leaves the backend open."""
        self.stages.close()
