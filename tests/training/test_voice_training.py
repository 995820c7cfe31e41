import logging

import numpy as np
import pandas as pd
import pytest

from avowal.tasks.belief.spec import VoiceFusion
from avowal.tasks.sincerity.voice_model import compute_voice_scores
from avowal.tasks.voice.pooling import VoiceParts, split_voice_vectors
from avowal.tasks.voice.spec import VoiceSpec
from avowal_training.belief.scoring import beats_constant
from avowal_training.belief.voice_teaching import VoiceTeacher
from avowal_training.channels import degrade_signal
from avowal_training.sincerity.voice_heads import fit_heads
from avowal_training.voice import doubt
from avowal_training.voice.contours import impose_contour, measure_pitch
from avowal_training.voice.corpora import INTONATION
from avowal_training.voice.doubt import DoubtModel, train_doubt_model
from avowal_training.voice.front_end import FrontEnd
from avowal_training.voice.linear import LinearHead
from avowal_training.voice.vectors import VoiceData
from support import load_belief_sample, make_voiced_signal, write_apology_clips, write_csv

COLUMNS = VoiceParts(*(part[0] for part in split_voice_vectors(np.arange(20)[None], 3, 2)))
FRONT_END = FrontEnd(VoiceSpec(), None, None)


@pytest.fixture
def voice_data(monkeypatch):
    """Even functionals show irony, column 1 ordinary speech, and the last column a rise."""
    monkeypatch.setattr(VoiceData, "columns", COLUMNS)
    kinds = [(INTONATION, "assertion", None), (INTONATION, "incredulous", None), ("read", "statement", None)]
    kinds += [("sitcom", None, "sincere"), ("sitcom", None, "not_sincere")]
    rows = pd.DataFrame(kinds * 30, columns=["corpus", "intent", "label"]).reset_index(names="utterance")
    rows = rows.assign(speaker=rows.index // 15, fold=rows.index // 30, transcript=(rows.index % 3).astype(str))
    rows = rows.merge(pd.DataFrame({"variant": ["clean", "channel", "rise", "fall"]}), how="cross")
    vectors = np.random.default_rng(0).normal(0, 0.1, (len(rows), 20)).astype(np.float32)
    vectors[:, COLUMNS[0][::2]] += (rows.label == "not_sincere").to_numpy()[:, None]
    vectors[:, 1] += rows.label.isna()
    vectors[:, -1] += (rows.variant == "rise") | ((rows.intent == "incredulous") & (rows.variant != "fall"))
    return VoiceData(FRONT_END, rows, vectors)


@pytest.mark.parametrize(("contour", "low", "high"), [("rise", 5, 16), ("fall", -8, 2)])
def test_contour_sets_the_final_pitch(contour, low, high):
    pitch = measure_pitch(impose_contour(make_voiced_signal(1.5, 150), contour, np.random.default_rng(0)))
    semitones = 12 * np.log2(pitch[pitch > 0] / 150)
    assert abs(semitones[:20]).max() < 0.5
    assert low < semitones[-3:].mean() < high


def test_channels_keep_the_times_of_sounds():
    samples = np.pad(load_belief_sample().samples[:16_000], (16_000, 0))
    for seed in range(8):
        signal = degrade_signal(samples, np.random.default_rng(seed))
        assert len(signal) == pytest.approx(len(samples), abs=2)
        assert signal[16_000:].std() > 2 * signal[:16_000].std()


def test_doubt_model_separates_held_out_intents(voice_data):
    _, rows = train_doubt_model(voice_data)
    gains = rows[rows.variant == "clean"].groupby("intent").gain.median()
    assert gains["assertion"] == gains["statement"] == 1
    assert gains["incredulous"] <= 0


def test_doubt_head_never_trains_on_the_scored_speaker_or_sentence(voice_data, monkeypatch):
    rows, checked_counts = voice_data.rows, []
    voice_data.vectors[:, 0] = rows.index

    def fit_head(data, is_allowed):
        def predict_logits(vectors):
            scored, trained = rows.iloc[vectors[:, 0].astype(int)], rows[is_allowed]
            assert not set(scored.speaker) & set(trained.speaker)
            assert not set(scored.transcript[scored.corpus == INTONATION]) & set(
                trained.transcript[trained.corpus == INTONATION]
            )
            checked_counts.append(len(scored))
            return 0

        return predict_logits

    monkeypatch.setattr(doubt, "_fit_head", fit_head)
    doubt._predict_unseen_speakers(voice_data)
    assert sum(checked_counts) == len(rows)


def test_sincerity_heads_separate_irony_and_spare_ordinary_speech(voice_data):
    rows = voice_data.rows
    members, delivery = compute_voice_scores(voice_data.vectors, fit_heads(voice_data, (rows.fold > 0).to_numpy()))
    is_test, is_ironic = rows.fold == 0, rows.label == "not_sincere"
    shares = (members.mean(axis=1) < 0)[is_test].astype(float)
    assert shares[is_ironic[is_test]].mean() > 0.8
    assert shares[rows.label.isna()[is_test]].mean() < 0.05
    assert delivery[is_test & is_ironic].mean() < delivery[is_test & ~is_ironic].mean()


@pytest.mark.parametrize("voice_matters", [True, False])
def test_voice_head_is_taught_only_if_that_helps(voice_matters):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(120, 8)).astype(np.float32)
    vectors[:, 0] = np.arange(120) % 2
    ratings = np.where(vectors[:, 0] if voice_matters else rng.random(120) < 0.5, -2.0, 2.7)
    initial = DoubtModel(FRONT_END, LinearHead(np.zeros(8, np.float32), -4), VoiceFusion(logits=(0, 2), min_gain=-0.1))
    teacher = VoiceTeacher(initial, vectors, ratings, np.full(120, 2.7), [str(index // 10) for index in range(120)])
    model, reason = teacher.teach(np.arange(100))
    assert ("was taught" in reason) == voice_matters
    expected = ratings[100:] if voice_matters else 2.7
    assert 2.7 * model.compute_gains(vectors[100:]) == pytest.approx(expected, abs=0.3)


def test_small_lead_over_a_constant_is_chance():
    rng = np.random.default_rng(0)
    held_out = pd.DataFrame({"gold": rng.normal(size=40), "fold": np.arange(40) % 5})
    assert beats_constant(held_out.assign(prediction=held_out.gold / 2))
    assert not beats_constant(held_out.assign(prediction=held_out.gold / 20 + rng.normal(0, 0.2, 40)))


@pytest.mark.parametrize("has_signal", [True, False])
def test_sincerity_training_reports_interval_reason_and_chance(train, tmp_path, caplog, has_signal):
    rows = [
        (name, int(is_sincere if has_signal else index % 4 < 2), speaker)
        for index, (name, is_sincere, speaker, _) in enumerate(write_apology_clips(tmp_path, clips=4))
    ]
    manifest = write_csv(tmp_path / "custom.csv", "audio,label,speaker", rows)
    with caplog.at_level(logging.INFO):
        options = ["--fusion", "whisper2", "--fusion", "whisper-layers", "--out", tmp_path / "custom"]
        output = train(tmp_path, "sincerity", "--manifest", manifest, *options) + caplog.text
    assert "95% interval" in output
    for text in (output, (tmp_path / "custom" / "README.md").read_text()):
        assert "the best ROC AUC on held-out speakers" in text
        assert ("not better than chance" in text) != has_signal
