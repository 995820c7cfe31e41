"""The shipped recipe, and the ablations that measure each component's contribution."""

from avowal.tasks.belief.spec import NetworkSpec, TextSpec
from avowal_training.belief.recipe import Recipe, Stage

BERT = "google-bert/bert-base-uncased"

CONVERSATION_STAGE = Stage(
    fits="text",
    sentences={
        "conversation-claims": 3000,
        "conversation-acts": 2200,
        "conversation-answers": 1000,
        "conversation-events": 2500,
        "conversation-roles": 1500,
        "conversation-pairs": 1500,
        "conversation-contrasts": 2500,
        "conversation-wordings": 2500,
        "switchboard": 3600,
        "switchboard-pairs": 1200,
        "commitmentbank": None,
        "commitmentbank-propositions": 400,
    },
    epochs=1,
    batch_size=16,
    learning_rate=1e-3,
    warmup=0.04,
    huber_delta=0.5,
    dropout=False,
    sorted_batches=12,
)
# The corpora named `rated` are real sentences that the large model has rated.
DISTILLATION_STAGE = CONVERSATION_STAGE.model_copy(
    update={
        "sentences": {
            "switchboard-rated": None,
            "switchboard-rated-pairs": 350,
            "switchboard": 700,
            "switchboard-pairs": 450,
            "conversation-claims": 500,
            "conversation-acts": 350,
            "conversation-wishes": 100,
            "conversation-answers": 150,
            "conversation-events": 1100,
            "conversation-roles": 900,
            "conversation-pairs": 400,
            "conversation-contrasts": 800,
            "conversation-wordings": 800,
            "conversation-predicates": 2000,
            "commitmentbank": None,
            "commitmentbank-propositions": 400,
            "commitmentbank-reversed": 60,
        },
        "learning_rate": 8e-4,
        "warmup": 0.08,
        "schedule_share": 0.5,
    }
)
# Synonyms, antonyms and roles are the slowest to be learned.
PROPOSITION_STAGE = CONVERSATION_STAGE.model_copy(
    update={
        "sentences": {
            "conversation-predicates": 1900,
            "conversation-roles": 700,
            "conversation-events": 700,
            "conversation-contrasts": 500,
            "conversation-wordings": 400,
            "conversation-claims": 200,
            "conversation-acts": 150,
            "conversation-answers": 50,
            "conversation-wishes": 40,
            "switchboard": 300,
            "switchboard-rated": 700,
            "commitmentbank": 400,
        },
        "learning_rate": 4e-4,
    }
)
# The text beside the clips keeps the other outputs from being forgotten.
CLIP_STAGE = Stage(
    fits="text",
    sentences={
        "cb-prosody-propositions": 170,
        "switchboard": 40,
        "conversation-claims": 40,
        "conversation-acts": 30,
        "conversation-answers": 10,
        "conversation-events": 25,
        "conversation-roles": 20,
        "conversation-contrasts": 15,
        "conversation-predicates": 30,
    },
    epochs=3,
    batch_size=16,
    learning_rate=3e-4,
    huber_delta=0.3,
    dropout=False,
    sorted_batches=3,
)
FINISHING_STAGE = CLIP_STAGE.model_copy(
    update={
        "sentences": CLIP_STAGE.sentences | {"cb-prosody-propositions": 100, "conversation-statements": 300},
        "epochs": 1,
        "learning_rate": 2e-4,
    }
)

# The text head. The voice head is trained apart from it, on other corpora.
DEFAULT_RECIPE = Recipe(
    network=NetworkSpec(
        text=TextSpec(
            base_model=BERT,
            tuning="adapters",
            adapter_rank=24,
            tuned_layers=9,
            pooling="salience",
            head="none",
            takes_proposition=True,
            finds_claims=True,
        )
    ),
    pretraining=(CONVERSATION_STAGE, DISTILLATION_STAGE, PROPOSITION_STAGE),
    training=CLIP_STAGE,
    finishing=FINISHING_STAGE,
    finishing_share=0.5,
)
RATER_RECIPE = Recipe(
    network=NetworkSpec(
        text=TextSpec(
            base_model="FacebookAI/roberta-large-mnli",
            tuning="adapters",
            adapter_rank=16,
            tuned_layers=8,
            pooling="first",
            head="nli",
            takes_proposition=True,
        )
    ),
    pretraining=(
        Stage(
            fits="text",
            sentences={
                "synthetic": 800,
                "synthetic-propositions": 300,
                "commitmentbank": None,
                "commitmentbank-propositions": None,
                "commitmentbank-reversed": 100,
            },
            epochs=2,
            batch_size=16,
            learning_rate=3e-4,
            huber_delta=0.5,
            dropout=False,
            sorted_batches=30,
        ),
    ),
    training=Stage(
        fits="text",
        sentences={"cb-prosody-propositions": None, "synthetic-propositions": 40},
        epochs=2,
        batch_size=16,
        learning_rate=2e-4,
        huber_delta=0.3,
        dropout=False,
        sorted_batches=12,
    ),
)
# Its share of the text's score in the bundle `large`.
RATER_WEIGHT = 0.7

# Recipes are compared on folds of this seed, never on the paper's.
ABLATION_SEED = 1
ABLATIONS = {
    "shipped": DEFAULT_RECIPE,
    "first-stage-then-clips": DEFAULT_RECIPE.model_copy(update={"pretraining": (CONVERSATION_STAGE,)}),
    "no-clips": DEFAULT_RECIPE.model_copy(update={"training": None, "finishing": None}),
}
