import json
import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from avowal.scheduling.registry import ModelRegistry
from avowal.settings import Device, RuntimeOptions, Settings
from fakes import Blocker, build_character_tokenizer, build_fake_registry
from servers import run_server
from support import write_csv, write_rated_clips

# A test that uses one of these, directly or through another fixture, is marked slow.
SLOW_FIXTURES = {"base_models", "browser", "corpora", "registry", "tiny_belief_bundle", "train"}

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def base_models(tmp_path_factory):
    """Tiny random networks under the real models' names."""
    import torch
    import transformers

    directory = tmp_path_factory.mktemp("base-models")
    tokenizer = build_character_tokenizer()
    dimensions = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    configs = {
        "bert-base-uncased": transformers.BertConfig(vocab_size=tokenizer.get_vocab_size(), **dimensions),
        "roberta-base": transformers.RobertaConfig(
            vocab_size=tokenizer.get_vocab_size(), max_position_embeddings=514, **dimensions
        ),
        "wav2vec2-base-960h": transformers.Wav2Vec2Config(conv_dim=[8] * 7, num_conv_pos_embeddings=16, **dimensions),
        "hubert-base": transformers.HubertConfig(conv_dim=[8] * 7, num_conv_pos_embeddings=16, **dimensions),
        "whisper-base": transformers.WhisperConfig(
            d_model=24, encoder_layers=4, encoder_ffn_dim=48, decoder_layers=1, decoder_ffn_dim=8, init_std=0.1
        ),
    }
    torch.manual_seed(0)
    for name, config in configs.items():
        model = transformers.AutoModel.from_config(config)
        # Biases are initialized to zero, which would hide a missing padding mask.
        for parameter_name, parameter in model.named_parameters():
            if parameter_name.endswith("bias"):
                torch.nn.init.normal_(parameter, std=0.1)
        model.save_pretrained(directory / name)
        tokenizer.save(str(directory / name / "tokenizer.json"))
    return directory


@pytest.fixture(scope="session")
def options(base_models, tmp_path_factory):
    return RuntimeOptions(
        device=Device.CPU, threads=2, cache_dir=tmp_path_factory.mktemp("cache"), base_models=base_models
    )


@pytest.fixture(scope="session")
def train(options):
    """Runs avowal-train on the tiny models, with `directory` holding its runs and results."""
    from avowal_training.cli import commands

    def run_training(directory, *arguments):
        common_options = ["--runs", directory / "runs", "--results", directory / "results", "--threads", 1]
        result = CliRunner().invoke(
            commands,
            list(map(str, [*arguments, *common_options, "--base-models", options.base_models])),
            env={"AVOWAL_CACHE_DIR": str(options.cache_dir)},
            catch_exceptions=False,
        )
        assert result.exit_code == 0, result.output
        return result.output

    return run_training


@pytest.fixture(scope="session")
def tiny_belief_bundle(train, tmp_path_factory):
    """A bundle trained by the real command on a user's manifest. Its parent directory holds the run's files."""
    directory = tmp_path_factory.mktemp("tiny-belief")
    rows = [(name, f"{text} <b>", rating) for name, text, rating in write_rated_clips(directory)]
    manifest = write_csv(directory / "calls.csv", "audio,transcript,rating", rows)
    arguments = ["--manifest", manifest, "--experiment", "table4-bert-whisper-late", "--out", directory / "tiny"]
    train(directory, "belief", *arguments)
    return directory / "tiny"


@pytest.fixture(scope="session")
def synthetic_data_directory(tmp_path_factory):
    """A data directory with the layout of the public corpora."""
    directory = tmp_path_factory.mktemp("data")
    lines = [
        json.dumps({"audio_file": name, "cb_target": text, "cb_val": rating, "number": str(index // 2)})
        for index, (name, text, rating) in enumerate(write_rated_clips(directory / "cb-prosody" / "audio"))
    ]
    (directory / "cb-prosody" / "annotations.jsonl").write_text("\n".join(lines))
    return directory


@pytest.fixture(scope="session")
def corpora():
    data = Path(os.environ.get("AVOWAL_DATA", "data"))
    if not (data / "cb-prosody").is_dir():
        pytest.skip("needs the corpora: set AVOWAL_DATA")
    return data


@pytest.fixture(scope="session")
def registry():
    """The shipped models. It also warms the cache for the tests that start other processes."""
    settings = Settings(device=Device.CPU, threads=2, sincerity_model=("default", "paper"))
    with closing(ModelRegistry.load(settings)) as registry:
        registry.load_lazy_models()
        yield registry


@pytest.fixture(scope="module")
def client(registry):
    with run_server(registry, max_upload_mb=5) as client:
        yield client


@pytest.fixture(scope="session")
def tokenizer_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tokenizer")
    build_character_tokenizer().save(str(directory / "tokenizer.json"))
    return directory


@pytest.fixture
def fake_registry(tokenizer_directory):
    """Models without weights, which a test may block or break."""
    with closing(build_fake_registry(tokenizer_directory)) as registry:
        yield registry


@pytest.fixture(scope="module")
def fake_client(tokenizer_directory):
    with closing(build_fake_registry(tokenizer_directory)) as registry, run_server(registry, max_upload_mb=5) as client:
        yield client


@pytest.fixture(scope="module")
def claims_registry(tokenizer_directory):
    """As `fake_registry`, with a belief model that finds claims by their markers."""
    with closing(build_fake_registry(tokenizer_directory, finds_claims=True)) as registry:
        yield registry


@pytest.fixture(scope="module")
def claims_client(claims_registry):
    with run_server(claims_registry) as client:
        yield client


@pytest.fixture
def fake_models(fake_registry, monkeypatch):
    """Makes one `Avowal()` or `avowal score` in this process use `fake_registry`."""
    monkeypatch.setattr(ModelRegistry, "load", lambda settings: fake_registry)
    return fake_registry


@pytest.fixture
def blocker(fake_registry):
    """Depends on `fake_registry` so that it is released before the registry joins its threads."""
    blocker = Blocker()
    yield blocker
    blocker.release()
