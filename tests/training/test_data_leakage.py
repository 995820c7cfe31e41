"""No test data leaks into the training data."""

import re

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from avowal_training.belief.behaviour import load_suite
from avowal_training.belief.conversation import generate_conversation
from avowal_training.belief.corpora import load_cb_prosody, load_commitment_bank, load_text_corpus
from avowal_training.belief.deduplication import find_best_matches, find_near_duplicates
from avowal_training.belief.examples import Example
from avowal_training.belief.folds import assign_grouped_folds, assign_stratified_folds
from avowal_training.belief.recipes import DEFAULT_RECIPE, RATER_RECIPE
from avowal_training.belief.switchboard import read_utterances
from avowal_training.belief.synthetic import TEXT_DIRECTORY, SentenceGenerator
from avowal_training.belief.trainer import NO_CLIP_INDICES, Trainer
from avowal_training.workspace import Workspace


@pytest.mark.parametrize(
    ("sentence", "is_duplicate"),
    [
        ("Uh, I do not think that the, the river is going to flood", True),
        ("We stayed home all week because I don't think the river's gonna flood, and that was all.", True),
        ("I don't think the bakery opens on Sundays.", False),
        ("The river", False),
    ],
)
def test_near_duplicates_ignore_fillers_and_contractions(sentence, is_duplicate):
    assert (
        find_near_duplicates([Example(sentence, 0)], [Example("I don't think the river's gonna flood.", 0)])
        == is_duplicate
    )


def load_unlabelled_corpus(name, data_directory):
    """Needs no parser and no teacher. Switchboard's part is all that could resemble a clip."""
    if name.startswith("conversation-"):
        return generate_conversation(name.removeprefix("conversation-"), 500)
    if name == "switchboard-rated":
        texts = read_utterances(data_directory, is_held_out=False).text
        return [Example(text, 0) for text in texts[texts.str.contains("n't (?:think|know|believe)")]]
    return [Example("Okay.", 0)] if name.startswith("switchboard") else load_text_corpus(name, data_directory)


@pytest.mark.slow
@pytest.mark.parametrize("recipe", [DEFAULT_RECIPE, RATER_RECIPE], ids=["default", "rater"])
def test_shipped_recipe_trains_on_no_test_sentence(corpora, options, tmp_path, recipe):
    clips = load_cb_prosody(corpora)
    text_corpora = {name: load_unlabelled_corpus(name, corpora) for name in recipe.corpora}
    trainer = Trainer(
        recipe.model_copy(update={"network": DEFAULT_RECIPE.network}), clips, Workspace(tmp_path, options), text_corpora
    )
    source_sentences = np.array([row.transcript for row in find_best_matches(clips, load_commitment_bank(corpora))])
    # TF-IDF similarity of unigrams and bigrams is independent of the filter's edit distance.
    vectorizer = TfidfVectorizer(ngram_range=(1, 2)).fit(
        [example.transcript for examples in [clips, *text_corpora.values()] for example in examples]
    )
    clip_vectors = vectorizer.transform([clip.transcript for clip in clips])

    def assert_no_leakage(train_examples, test_mask):
        sentences = {example.transcript for example in train_examples}
        assert not sentences & set(source_sentences[test_mask])
        assert (clip_vectors[test_mask] @ vectorizer.transform(sentences).T).max() < 0.8

    all_clips_mask = np.ones(len(clips), bool)
    assert_no_leakage(
        [
            example
            for stage in recipe.pretraining
            for name in stage.sentences
            for example in trainer.select_sentences(name, NO_CLIP_INDICES)
        ],
        all_clips_mask,
    )
    for folds in (assign_stratified_folds(clips), assign_grouped_folds(clips)):
        for fold in range(5):
            train_indices = trainer.select_train_indices(folds == fold)
            replayed = [
                example
                for name in recipe.training.sentences
                for example in trainer.select_sentences(name, train_indices)
            ]
            assert_no_leakage([clips[index] for index in train_indices] + replayed, folds == fold)


def normalize_text(text):
    return " ".join(re.findall(r"[a-z'_]+", text.lower()))


def test_behaviour_suite_shares_no_template_with_synthetic_corpus():
    generator = SentenceGenerator(seed=0)
    training_templates = {
        normalize_text(generator.expand_frame(frame)) for frame in generator.frames for _ in range(600)
    }
    sentence_cases = [case for case in load_suite() if case.part == "sentences"]
    assert len(sentence_cases) >= 150
    fillers = r"^((um|uh|so|yeah|well|no) )+"
    templates = {
        re.sub(fillers, "", normalize_text(re.sub(r"\[.*\]", "_", case.marked_transcript))) for case in sentence_cases
    }
    assert templates & training_templates == {"_"}


def test_behaviour_suite_shares_no_topic_with_synthetic_corpus():
    topics = (
        "ferry|boat|yacht|sail|bees?|hive|honey|comet|moon|telescope|violin|choir|tomb|fossil|kiln|clay|glaze|"
        "summit|rope|climb"
    )
    text = "".join(
        (TEXT_DIRECTORY / name).read_text()
        for name in ("clauses.txt", "frames.toml", "opposites.txt", "wordings.txt", "conversation.toml", "synonyms.txt")
    )
    assert not re.search(rf"\b({topics})s?\b", text)
