"""The declarative training configuration of a belief network."""

from typing import Literal

from pydantic import BaseModel

from avowal.tasks.belief.spec import NetworkSpec


class Stage(BaseModel, frozen=True, extra="forbid"):
    """One run of the training loop."""

    # The output that the loss is computed on: the fused score, or the text head's score.
    fits: Literal["belief", "text"]
    # The number of sentences sampled per epoch from each text corpus; None uses all of them.
    sentences: dict[str, int | None] = {}
    epochs: int
    batch_size: int
    learning_rate: float
    # The learning rate of heads on a frozen encoder, which otherwise overfit before the adapters converge.
    frozen_head_rate: float | None = None
    warmup: float = 0.1
    # The share of the learning rate's linear decay that this stage runs. Below 1, a later stage finishes it.
    schedule_share: float = 1.0
    weight_decay: float = 0.01
    loss: Literal["mse", "huber"] = "huber"
    huber_delta: float = 1.0
    # bfloat16 matrix multiplication if the device supports it, or on other processors int8 for frozen text layers.
    mixed_precision: bool = True
    dropout: bool = True
    # Examples are sorted by length within this many batches, which reduces padding and keeps batches random.
    sorted_batches: int = 6
    # For a network that finds claims: only this many last layers learn, on cached states. None is all that are tuned.
    trained_layers: int | None = None


class Recipe(BaseModel, frozen=True, extra="forbid"):
    network: NetworkSpec
    # Stages on text corpora only, so that all folds share the result.
    pretraining: tuple[Stage, ...] = ()
    # The stage on a fold's training clips. Ridge and forest heads are fitted before it.
    training: Stage | None = None
    # A further stage on those clips. Changing it does not repeat the one before.
    finishing: Stage | None = None
    # The share of its change to the weights that is kept, since a further epoch on the clips overfits them.
    finishing_share: float = 1.0
    # The clips used for openSMILE feature selection. "all", as in the paper, leaks the test clips.
    selection: Literal["none", "fold", "all"] = "fold"
    # Whether to exclude training clips whose transcript is a near-duplicate of a test clip's.
    holds_out_copies: bool = True
    seed: int = 0

    @property
    def corpora(self) -> list[str]:
        stages = [*self.pretraining, self.training, self.finishing]
        return sorted({name for stage in stages if stage for name in stage.sentences})
