"""The belief paper's experiments as data, and the two protocols that turn one into a recipe."""

from dataclasses import dataclass
from typing import Literal

from avowal.audio.clip import AudioNormalization
from avowal.tasks.belief.spec import AudioSpec, NetworkSpec, SmileSpec, TextSpec
from avowal_training.belief.recipe import Recipe, Stage
from avowal_training.belief.recipes import BERT
from avowal_training.sources import WHISPER

Protocol = Literal["fast", "paper"]
ROBERTA = "FacebookAI/roberta-base"
WAV2VEC2 = "facebook/wav2vec2-base-960h"


@dataclass(frozen=True)
class Experiment:
    text: str | None = None
    audio: str | None = None
    opensmile: bool = False
    fusion: Literal["late", "early"] = "late"
    pooling: Literal["mean", "max"] = "max"
    loss: Literal["mse", "huber"] = "mse"
    # For `selection` and `scaled`, None uses the protocol's default.
    selection: Literal["none", "fold", "all"] | None = None
    scaled: bool | None = None
    # The published mean and standard deviation of MAE, then of Pearson's r.
    published: tuple[float, float, float, float] | None = None


EXPERIMENTS = {
    "table3-all-features": Experiment(opensmile=True, selection="none", published=(1.25, 0.09, 0.18, 0.10)),
    "table3-selected-on-all": Experiment(opensmile=True, selection="all", published=(1.22, 0.08, 0.24, 0.04)),
    "table3-selected-in-fold": Experiment(opensmile=True, selection="fold"),
    "table4-bert": Experiment(BERT, published=(0.71, 0.08, 0.78, 0.03)),
    "table4-whisper": Experiment(None, WHISPER, published=(1.02, 0.14, 0.53, 0.13)),
    "table4-opensmile": Experiment(opensmile=True, published=(1.22, 0.08, 0.24, 0.04)),
    "table4-whisper-opensmile-early": Experiment(None, WHISPER, True, "early", published=(1.27, 0.07, 0.14, 0.10)),
    "table4-whisper-opensmile-late": Experiment(None, WHISPER, True, published=(1.10, 0.15, 0.41, 0.19)),
    "table4-bert-whisper-early": Experiment(BERT, WHISPER, False, "early", published=(0.66, 0.09, 0.81, 0.04)),
    "table4-bert-whisper-late": Experiment(BERT, WHISPER, published=(0.62, 0.08, 0.83, 0.04)),
    "table4-bert-opensmile-early": Experiment(BERT, None, True, "early", published=(1.19, 0.06, 0.37, 0.06)),
    "table4-bert-opensmile-late": Experiment(BERT, None, True, published=(0.68, 0.10, 0.80, 0.04)),
    "table4-bert-whisper-opensmile-early": Experiment(BERT, WHISPER, True, "early", published=(0.92, 0.05, 0.62, 0.10)),
    "table4-bert-whisper-opensmile-late": Experiment(BERT, WHISPER, True, published=(0.66, 0.08, 0.79, 0.03)),
    "side-bert-opensmile-early-unscaled": Experiment(BERT, None, True, "early", selection="all", scaled=False),
    "side-whisper-mean": Experiment(None, WHISPER, pooling="mean"),
    "side-wav2vec2": Experiment(None, WAV2VEC2),
    "side-bert-huber": Experiment(BERT, loss="huber"),
    "side-roberta": Experiment(ROBERTA),
}


def build_recipe(experiment: Experiment, protocol: Protocol) -> Recipe:
    is_paper_protocol = protocol == "paper"
    # The paper uses a random forest when openSMILE is the only input.
    uses_forest = not (experiment.text or experiment.audio)
    is_scaled = (uses_forest or not is_paper_protocol) if experiment.scaled is None else experiment.scaled
    smile_spec = SmileSpec(
        standardised=is_scaled,
        head="forest" if uses_forest else "mlp",
        conditioning=AudioNormalization(level="as_recorded"),
    )
    network = NetworkSpec(
        text=_build_text_spec(experiment, is_paper_protocol),
        audio=_build_audio_spec(experiment, is_paper_protocol),
        opensmile=smile_spec if experiment.opensmile else None,
        fusion=experiment.fusion,
        padded=is_paper_protocol,
    )
    if is_paper_protocol or (network.audio and network.audio.reads == "waveform"):
        network = network.model_copy(update={"conditioning": AudioNormalization(level="rms", target=1.0)})
    stage = (_PAPER_STAGE if is_paper_protocol else _FAST_STAGE).model_copy(update={"loss": experiment.loss})
    return Recipe(
        network=network,
        training=None if uses_forest else stage,
        selection=experiment.selection or ("all" if is_paper_protocol else "fold"),
        holds_out_copies=not (is_paper_protocol or uses_forest),
    )


_PAPER_STAGE = Stage(
    fits="belief", epochs=10, batch_size=1, learning_rate=2e-5, warmup=0, weight_decay=0, mixed_precision=False
)
_FAST_STAGE = Stage(fits="belief", epochs=8, batch_size=8, learning_rate=6e-4, frozen_head_rate=2e-4)


def _build_text_spec(experiment: Experiment, is_paper_protocol: bool) -> TextSpec | None:
    if not experiment.text:
        return None
    if is_paper_protocol:
        return TextSpec(base_model=experiment.text, tuning="full", pooling=experiment.pooling, max_tokens=256)
    return TextSpec(base_model=experiment.text, tuning="adapters", pooling=experiment.pooling)


def _build_audio_spec(experiment: Experiment, is_paper_protocol: bool) -> AudioSpec | None:
    if not experiment.audio:
        return None
    is_whisper = "whisper" in experiment.audio.lower()
    return AudioSpec(
        base_model=experiment.audio,
        reads="mel" if is_whisper else "waveform",
        pooling=experiment.pooling,
        tuning="full" if is_paper_protocol else "frozen",
        standardised=not is_paper_protocol,
        # A frozen encoder's last layers are specialised for its pretraining task, and encode less prosody.
        layers=None if is_paper_protocol else 5 if is_whisper else 8,
    )
