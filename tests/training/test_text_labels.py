"""The labels that teach claims and speech acts."""

import math

import numpy as np
import pytest

from avowal.tasks.belief.channels import MISMATCH
from avowal_training.belief.conversation import generate_conversation
from avowal_training.belief.markup import MarkedText
from avowal_training.belief.parsing import align_proposition
from avowal_training.belief.tagging import TAG, build_targets


@pytest.mark.parametrize(
    "name", ["claims", "acts", "answers", "events", "roles", "pairs", "contrasts", "wordings", "predicates", "wishes"]
)
def test_generated_spans_are_whole_words_of_clean_text(name):
    for example in generate_conversation(name, 150):
        text, annotation = example.transcript, example.annotation
        assert text == " ".join(text.split())
        assert not set(text) & set("[]{}()<>|~_")
        assert abs(example.rating) <= 3
        assert len(annotation.claims) == len(annotation.claim_ratings)
        assert all(start < end and not text[start - 1 : start].isalnum() for start, end in annotation.claims)


def test_main_claim_is_the_last_with_a_marker():
    example = MarkedText("{I doubt} [it rains], and [we go]", (-2, 2.7)).build_example("it is dry", agreement=-1)
    assert (example.transcript, example.rating, example.annotation.main_index) == ("I doubt it rains, and we go", 2, 0)


def test_proposition_is_aligned_across_rewritten_pronouns():
    text = "Well, you know, I don't know that I will keep it, to be fair."
    annotation = align_proposition(text, "she will keep it", "know", -1)
    assert [text[slice(*span)] for span in (*annotation.markers, *annotation.claims)] == [
        "I don't know",
        "I will keep it",
    ]


def test_partial_annotation_leaves_other_tokens_unknown():
    text = "So I doubt it rains. Bye"
    targets = build_targets(text, None, [-1, 0, 3, 5, 11, 14, 19, 21], align_proposition(text, "it rains", "doubt", -2))
    np.testing.assert_array_equal(targets[:, TAG], [math.nan, math.nan, 0, 0, 1, 2, 0, math.nan])


@pytest.mark.parametrize(
    ("marked", "proposition", "agreement", "expected"),
    [
        ("{I doubt} [it is open]", "it is closed", -1, [0, 1, 0]),
        ("{I don't think} [it is open]", "it is not open", -1, [0, 0, 1]),
        ("[it isn't open]", "it is closed", 1, [0, 1, 0]),
        ("[it {can't} be open]", "it is open", 1, [0, 0, 0]),
        ("[Ann paid Bob]", "Bob paid Ann", 0, [1, math.nan, 0]),
    ],
)
def test_agreement_is_factored_into_mismatch_opposition_and_negation(marked, proposition, agreement, expected):
    example = MarkedText(marked, (2,)).build_example(proposition, agreement)
    targets = build_targets(example.transcript, proposition, [-1, 0], example.annotation)
    np.testing.assert_array_equal(targets[0, MISMATCH:], [*expected, agreement])
