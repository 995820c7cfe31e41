"""Converts a clip and its transcript into the arrays that the encoders read, in training and in serving."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from avowal.audio import smile
from avowal.audio.clip import SAMPLE_RATE, Clip, Floats, make_no_speech_error
from avowal.audio.mel import split_into_windows
from avowal.bundles.hub import TOKENIZER_FILE
from avowal.errors import InputError, TooLargeError
from avowal.results import Notice, TranscriptSource
from avowal.runtime.base import Segment
from avowal.tasks.belief.quantities import respell_numbers
from avowal.tasks.belief.spec import AudioSpec, Branch, NetworkSpec, TextSpec
from avowal.tasks.voice.encoder import VoiceInput, VoicePreprocessor, VoiceVector

# Each segment is encoded separately; a branch's segments are pooled together.
Features = dict[Branch, list[Segment]]

# No speaker exceeds the maximum rate or, after the allowed silence, falls below the minimum.
MAX_WORDS_PER_SECOND, MIN_WORDS_PER_SECOND, MAX_SILENCE_SECONDS = 8, 0.5, 3

NOT_LATIN = Notice(code="not_english", detail="The transcript is not in English, so the score is unreliable.")
TEXT_ONLY = Notice(code="text_only", detail="No audio was given, so this is the score of the words alone.")
NO_SPEECH = Notice(code="no_speech", detail="The audio has no speech, so this is the score of the words alone.")

_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u02bc\u00b4`\u201c\u201d", "'''''\"\"", "\ufeff\u200b")
_NON_LATIN_LETTER = re.compile(r"[^\W\d\u0000-\u024f]")


@dataclass(frozen=True)
class BeliefRequest:
    # Without a clip, the text head alone gives the score.
    clip: Clip | None
    transcript: str
    proposition: str | None = None
    source: TranscriptSource = "given"
    # The yes or no question that the transcript may answer. Only a model that finds claims reads it.
    question: str = ""
    # If false, the clip only gives its warnings.
    has_speech: bool = True
    # Any model's vector for this clip.
    voice: VoiceVector | None = None


@dataclass(frozen=True)
class BeliefInput:
    features: Features
    transcript: str
    source: TranscriptSource
    duration: float
    warnings: tuple[Notice, ...]
    proposition: str | None = None
    # What the encoder reads before the transcript.
    context: str = ""
    # For a model that finds claims: each token's offset in the context and the transcript, or -1.
    token_starts: tuple[int, ...] = ()
    voice: VoiceInput | None = None

    @property
    def cost_seconds(self) -> float:
        return self.duration


def clean_text(text: str) -> str:
    """The same words give the same tokens, whichever editor or keyboard they came from."""
    return " ".join(unicodedata.normalize("NFKC", text.translate(_STRAIGHT_QUOTES)).split())


@dataclass(frozen=True)
class Featurizer:
    spec: NetworkSpec
    tokenizer_directory: Path | None
    # For a runtime that computes log-mels for a whole batch.
    keeps_waveforms: bool = False
    preprocess_voice: VoicePreprocessor | None = None

    def __call__(self, clip: Clip | None, transcript: str, proposition: str | None = None) -> Features:
        """Without a clip, the text branch alone."""
        spec = self.spec
        proposition = clean_text(proposition or "") or None
        if proposition and not (spec.text and spec.text.takes_proposition):
            raise InputError(
                "proposition_unsupported",
                "This model was not trained with propositions. Leave the field out to score the embedded clause.",
            )
        features: Features = {}
        if spec.text:
            features["text"] = [self._tokenize(spec.text, clean_text(transcript), proposition)]
        if clip is not None:
            samples = spec.conditioning.apply(clip)
            if spec.audio:
                features["audio"] = self._compute_audio_segments(spec.audio, samples)
            if spec.opensmile:
                descriptors = smile.extract_descriptors(spec.opensmile.conditioning.apply(clip), "is09")
                features["opensmile"] = [descriptors.functionals[None]]
        return features

    def preprocess(self, request: BeliefRequest) -> BeliefInput:
        clip, source = request.clip if request.has_speech else None, request.source
        if clip is None and "text" not in self.spec.outputs:
            if request.clip:
                raise make_no_speech_error()
            raise InputError("audio_missing", "This model has no score for text alone. Send the audio too.")
        transcript, proposition = clean_text(request.transcript), clean_text(request.proposition or "") or None
        context, encoded_proposition = "", proposition
        token_starts: tuple[int, ...] = ()
        if self.spec.finds_claims:
            context = f"{clean_text(request.question)} ".lstrip()
            encoded_proposition = proposition and respell_numbers(context + transcript, proposition)
            token_starts = tuple(self.find_token_starts(context + transcript, encoded_proposition))
        features = self(None if self.preprocess_voice else clip, context + transcript, encoded_proposition)
        voice = self.preprocess_voice(clip, request.voice) if clip and self.preprocess_voice else None
        is_non_latin = 2 * len(_NON_LATIN_LETTER.findall(transcript)) > sum(map(str.isalpha, transcript))
        warnings = request.clip.warnings if request.clip else (TEXT_ONLY,)
        warnings += (NO_SPEECH,) * (not request.has_speech) + (NOT_LATIN,) * is_non_latin
        if clip and self.spec.text and source == "given":
            warnings += _check_speech_rate(transcript, clip.duration)
        duration = clip.duration if clip else 0
        return BeliefInput(features, transcript, source, duration, warnings, proposition, context, token_starts, voice)

    def find_token_starts(self, transcript: str, proposition: str | None = None) -> list[int]:
        """Each token's offset in the clean `transcript`, or -1 for one that is not part of it."""
        encoding = self._tokenizer.encode(transcript, proposition)
        pairs = zip(encoding.offsets, encoding.sequence_ids, strict=True)
        return [start if sequence == 0 else -1 for (start, _), sequence in pairs]

    @property
    def _tokenizer(self) -> Tokenizer:
        assert self.tokenizer_directory
        return _load_tokenizer(self.tokenizer_directory)

    def _tokenize(self, spec: TextSpec, transcript: str, proposition: str | None) -> Segment:
        if not any(character.isalnum() for character in transcript):
            raise InputError(
                "transcript_blank",
                "The transcript has no words. Send what is said, or leave it out to have it recognised.",
            )
        encoding = self._tokenizer.encode(transcript, proposition)
        if len(encoding) > spec.max_tokens:
            raise TooLargeError(
                "transcript_too_long",
                f"The text is {len(encoding)} tokens long and the limit is {spec.max_tokens}, "
                f"about {spec.max_tokens * 3 // 4} words. Send one utterance.",
            )
        if self.spec.padded:
            encoding.pad(spec.max_tokens, pad_id=self._tokenizer.token_to_id("<pad>") or 0)
        return np.array([encoding.ids, encoding.type_ids, encoding.attention_mask], np.int64).T.copy()

    def _compute_audio_segments(self, spec: AudioSpec, samples: Floats) -> list[Segment]:
        if self.spec.padded:
            samples = np.pad(samples, (0, -len(samples) % (spec.window_seconds * SAMPLE_RATE)))
        if spec.mel:
            return spec.mel.compute_segments(samples, self.keeps_waveforms)
        return split_into_windows(samples[:, None], len(samples) / SAMPLE_RATE, spec.window_seconds)


@cache
def _load_tokenizer(directory: Path) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(directory / TOKENIZER_FILE))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    # A "[SEP]" that someone typed is text, not a separator.
    tokenizer.encode_special_tokens = True
    return tokenizer


def _check_speech_rate(transcript: str, seconds: float) -> tuple[Notice, ...]:
    word_count = len(transcript.split())
    if MIN_WORDS_PER_SECOND * (seconds - MAX_SILENCE_SECONDS) <= word_count <= MAX_WORDS_PER_SECOND * max(seconds, 1):
        return ()
    detail = f"The transcript has {word_count} word(s) for {seconds:.1f} s of audio. Check that they belong together."
    return (Notice(code="transcript_mismatch", detail=detail),)
