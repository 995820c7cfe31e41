"""The belief network, on tiny random base models."""

import pytest
import torch
import transformers

from avowal.tasks.belief.network import BeliefNetwork
from avowal.tasks.belief.preprocess import Featurizer
from avowal.tasks.belief.spec import AudioSpec, NetworkSpec, SmileSpec, TextSpec
from support import make_random_text, make_voiced_clip

TEXT = TextSpec(base_model="bert-base-uncased", tuning="adapters", takes_proposition=True)
AUDIO = AudioSpec(base_model="whisper-base", tuning="adapters", pooling="max", window_seconds=2)
LATE = NetworkSpec(text=TEXT, audio=AUDIO)
SPECS = {
    "late": LATE,
    "early": NetworkSpec(text=TEXT, audio=AUDIO, opensmile=SmileSpec(selected=(0, 3)), fusion="early"),
    "mean": NetworkSpec(audio=AUDIO.model_copy(update={"pooling": "mean"})),
    "roberta": NetworkSpec(text=TextSpec(base_model="roberta-base", pooling="max")),
    "wav2vec2": NetworkSpec(audio=AudioSpec(base_model="wav2vec2-base-960h", reads="waveform")),
    "hubert": NetworkSpec(audio=AudioSpec(base_model="hubert-base", reads="waveform")),
}


@pytest.fixture
def build_network(base_models):
    def build_from_spec(spec):
        torch.manual_seed(0)
        directories = {branch: base_models / pretrained.base_model for branch, pretrained in spec.pretrained.items()}
        network = BeliefNetwork(spec, directories).eval()
        for name, parameter in network.named_parameters():
            if name.endswith("up.weight"):
                torch.nn.init.normal_(parameter, std=0.05)
        return network, Featurizer(spec, directories.get("text"))

    return build_from_spec


def make_mixed_batch(featurizer):
    """Odd and even frame counts, and one clip of three windows."""
    return [
        featurizer(make_voiced_clip(seconds, 100 * seconds, seed=index), make_random_text(index, 1 + 2 * index))
        for index, seconds in enumerate([1.01, 0.3, 5, 1.5])
    ]


@pytest.mark.parametrize("name", SPECS)
@torch.no_grad()
def test_score_does_not_depend_on_its_batch(build_network, name):
    network, featurizer = build_network(SPECS[name])
    batch = make_mixed_batch(featurizer)
    expected = torch.cat([network([features]) for features in batch])
    assert expected[:, 0].std() > 1e-4
    torch.testing.assert_close(network(batch), expected, atol=1e-5, rtol=0)


@torch.no_grad()
def test_padded_encoders_equal_the_transformers_models(build_network, base_models):
    text = TextSpec(base_model="bert-base-uncased", max_tokens=256)
    network, featurizer = build_network(NetworkSpec(text=text, audio=AudioSpec(base_model="whisper-base"), padded=True))
    features = featurizer(make_voiced_clip(), "a few words")
    tokens, mel = (torch.from_numpy(features[branch][0])[None] for branch in ("text", "audio"))
    assert (tokens.shape[1], mel.shape[1]) == (256, 3000)
    bert, whisper = (
        transformers.AutoModel.from_pretrained(base_models / name) for name in ("bert-base-uncased", "whisper-base")
    )
    expected = bert(tokens[..., 0], attention_mask=tokens[..., 2]).last_hidden_state
    torch.testing.assert_close(network.get_encoder("text")(tokens), expected)
    torch.testing.assert_close(
        network.get_encoder("audio")(mel), whisper.encoder(mel.transpose(1, 2)).last_hidden_state
    )
