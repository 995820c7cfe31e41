"""What every interface returns: HTTP, the Python API and the client."""

from typing import Final, Literal

from pydantic import BaseModel, Field

MIN_BELIEF, MAX_BELIEF = -3.0, 3.0
BeliefLabel = Literal[
    "certainly_false",
    "probably_false",
    "possibly_false",
    "uncertain",
    "possibly_true",
    "probably_true",
    "certainly_true",
]
NO_STATEMENT: Final = "no_statement"
SpeechAct = Literal["statement", "question", "answer", "promise", "request", "apology", "social"]
SincerityLabel = Literal["sincere", "not_sincere"]
FusionRule = Literal["confidence", "label"]
TranscriptSource = Literal["given", "recognised"]
Segmentation = Literal["sentences", "cues"]


class Notice(BaseModel, frozen=True):
    """A warning about a score, or the reason that there is none."""

    code: str
    detail: str


class ModelInfo(BaseModel, frozen=True):
    name: str
    version: str = Field(description="Changes whenever the weights or the preprocessing change.")
    trained_on: str


class Claim(BaseModel, frozen=True):
    text: str
    start: int = Field(description="The offset of its first character in `transcript`.")
    end: int
    marker: str | None = Field(description="The words that set the commitment, such as `I doubt`.")
    belief: float = Field(ge=MIN_BELIEF, le=MAX_BELIEF)
    label: BeliefLabel


class BeliefResult(BaseModel, frozen=True):
    belief: float = Field(
        ge=MIN_BELIEF,
        le=MAX_BELIEF,
        description="-3: certain that it is false. 0: uncertain. 3: certain that it is true.",
    )
    label: BeliefLabel | Literal["no_statement"] = Field(
        description="The band of the score: its nearest whole number. With `no_statement`, the score is 0."
    )
    statement: str | None = Field(None, description="What `belief` rates: the proposition, or else the main claim.")
    speech_act: SpeechAct | None = Field(None, description="Null if the model does not find speech acts.")
    claims: list[Claim] | None = Field(None, description="Each statement made. Null if the model does not find them.")
    interval: tuple[float, float] = Field(description="Where listeners' mean rating falls 90% of the time.")
    modalities: dict[str, float] = Field(
        description="`text`: the words alone. `audio`: what a plain statement would score in this voice."
    )
    transcript: str = Field(description="The text that was scored.")
    transcript_source: TranscriptSource
    duration: float = Field(description="Seconds of audio scored; 0 for text alone.")
    warnings: list[Notice]
    model: ModelInfo


class MemberResult(BaseModel, frozen=True):
    name: str
    label: SincerityLabel
    probability: float


class SincerityResult(BaseModel, frozen=True):
    label: SincerityLabel
    probability: float = Field(ge=0, le=1, description="The calibrated probability of `sincere`.")
    confident: bool = Field(description="Held-out predictions this strong were right at least 75% of the time.")
    delivery: float | None = Field(
        None, description="For comparing one speaker's utterances: higher is more sincere. Null if the model has none."
    )
    relative: float | None = Field(
        None,
        description="Standard deviations from this speaker's other utterances, positive toward sincere. "
        "Null for a single clip, or with too few utterances.",
    )
    fusion: FusionRule
    members: list[MemberResult]
    duration: float = Field(description="Seconds of audio scored.")
    warnings: list[Notice]
    model: ModelInfo


class Scores(BaseModel, frozen=True):
    """Both tasks' results for one clip, and the reason that one or both are missing."""

    belief: BeliefResult | None = None
    sincerity: SincerityResult | None = None
    error: Notice | None = None


class Utterance(Scores, frozen=True):
    start: float | None = Field(description="Seconds from the recording's start. Null for text without times.")
    end: float | None
    channel: int
    speaker: str | None = Field(
        description="As the transcript or the RTTM file names them, or else `Speaker 1` and so on."
    )
    transcript: str
    question: str | None = Field(None, description="The earlier utterance, if this one was scored as its answer.")

    def to_json_line(self) -> str:
        """What is absent is omitted. ASCII, so that no character is taken for a line break."""
        absent = {name for name in (*Scores.model_fields, "question") if getattr(self, name) is None}
        return self.model_dump_json(exclude=absent, ensure_ascii=True) + "\n"


class SpeakerSummary(BaseModel, frozen=True):
    """Its lists hold the indices of utterances in the whole recording, counting from 0."""

    speaker: str | None
    seconds: float | None = Field(description="Talk time. Null for text without times.")
    utterances: int
    speech_act: dict[str, int] = Field(description="The number of utterances of each speech act.")
    mean_belief: float | None = Field(description="Over the utterances that have a statement.")
    promises: list[int]
    firm_claims: list[int]
    hedges: list[int]
    doubts: list[int]
    matches: list[int] = Field(description="Those that affirm or deny the proposition, if there is one.")
