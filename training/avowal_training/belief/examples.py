"""A rated utterance, from any corpus."""

from dataclasses import dataclass, field
from pathlib import Path

from torch import Tensor

from avowal.results import SpeechAct
from avowal.tasks.belief.preprocess import Features
from avowal.tasks.belief.spec import Branch

Span = tuple[int, int]


@dataclass(frozen=True)
class Annotation:
    """The labels of a transcript, with spans in its characters. None is unknown."""

    speech_act: SpeechAct | None = None
    claims: tuple[Span, ...] = ()
    claim_ratings: tuple[float | None, ...] = ()
    markers: tuple[Span, ...] = ()
    # The claim that the example's rating or proposition is about.
    main_index: int | None = None
    # As `channels.AGREEMENT`.
    agreement: float | None = None
    # False if the transcript may have more claims than these.
    is_complete: bool = True


@dataclass(frozen=True)
class Example:
    transcript: str
    # NaN if only the annotation is known.
    rating: float
    proposition: str | None = None
    audio: Path | None = None
    # The example's identifier in result files.
    name: str = ""
    # Examples with the same group (a conversation or a speaker) are assigned to the same fold.
    group: str = ""
    annotation: Annotation | None = None


@dataclass
class FeaturizedExample:
    features: Features
    rating: float
    # The target of each token and channel, with NaN for none, if the network finds claims.
    targets: Tensor | None = None
    # False for a sentence of a text corpus.
    is_clip: bool = False
    # The outputs of frozen encoders. They hold across epochs and folds.
    frozen_outputs: dict[Branch, Tensor] = field(default_factory=dict)
    # Likewise the text encoder's states, by the number of trained layers above them.
    frozen_states: dict[int, Tensor] = field(default_factory=dict)
