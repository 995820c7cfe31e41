"""faster-whisper's batched pipeline as it comes, in int8, greedy and with word times."""

from pathlib import Path

from ctranslate2.converters import TransformersConverter
from faster_whisper import BatchedInferencePipeline, WhisperModel

from avowal.audio.clip import Floats
from avowal.bundles import hub
from avowal.formats.transcripts.cues import Cue
from avowal.runtime.artifact_cache import get_or_build_artifact
from avowal.settings import RuntimeOptions
from avowal.tasks.asr.spec import pin_recognizer

BATCH_SIZE = 8


class FasterWhisper:
    def __init__(self, name: str, options: RuntimeOptions) -> None:
        pinned = pin_recognizer(name, options)

        def convert(directory: Path) -> None:
            source = hub.fetch_models({"speech": pinned}, options.base_models)["speech"]
            converter = TransformersConverter(str(source), copy_files=["tokenizer.json", "preprocessor_config.json"])
            converter.convert(str(directory), quantization="int8", force=True)

        directory = get_or_build_artifact(options.cache_dir, f"faster-whisper-{pinned.content_hash}", convert)
        model = WhisperModel(str(directory), "cpu", compute_type="int8", cpu_threads=options.threads)
        self._pipeline = BatchedInferencePipeline(model)
        self._clip_model = WhisperModel(
            str(directory), "cpu", compute_type="int8", cpu_threads=1, num_workers=options.threads
        )

    def transcribe_clip(self, samples: Floats) -> str:
        """For concurrent callers: a worker for each core, and no times."""
        segments, _ = self._clip_model.transcribe(samples, language="en", beam_size=1, without_timestamps=True)
        return "".join(segment.text for segment in segments)

    def transcribe(self, samples: Floats) -> list[Cue]:
        segments, _ = self._pipeline.transcribe(
            samples, language="en", batch_size=BATCH_SIZE, beam_size=1, word_timestamps=True
        )
        return [Cue(segment.start, segment.end, segment.text) for segment in segments]
