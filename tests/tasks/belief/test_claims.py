"""From tokens' outputs to a result, with outputs written by hand."""

import re

import numpy as np
import pytest

from avowal.results import ModelInfo
from avowal.tasks.belief import channels
from avowal.tasks.belief.postprocess import BeliefOutput, BeliefPostprocessor
from avowal.tasks.belief.preprocess import BeliefInput
from avowal.tasks.belief.rater import add_ratings
from avowal_training.belief.markup import parse_markup

TWO_CLAIMS = "{I know} [the shop is open], but {I doubt} [they have bread]."


def postprocess(
    marked, scores=(), saliences=(), act="statement", belief=1.0, context="", proposition=None, rate=None, agreement=1
):
    text, claims, markers = parse_markup(marked)
    starts = [-1, *(match.start() for match in re.finditer(r"\w+|\S", text)), -1]
    frames = np.zeros((len(starts), channels.CHANNEL_COUNT), np.float32)
    frames[:, channels.MARKER], frames[:, channels.SALIENCE], frames[:, channels.TAGS.start] = -1, -20, 1
    frames[0, channels.ACTS.start + channels.SPEECH_ACTS.index(act)] = 1
    for row, start in zip(frames, starts, strict=True):
        row[channels.MARKER] += 2 * any(first <= start < last for first, last in markers)
        for (first, last), score, salience in zip(claims, scores, saliences, strict=True):
            if first <= start < last:
                row[channels.SCORE], row[channels.SALIENCE] = score, salience
                row[channels.TAGS.start + (channels.BEGIN if start == first else channels.INSIDE)] = 2
    item = BeliefInput({"text": []}, text[len(context) :], "given", 0, (), proposition, context, tuple(starts))
    postprocessor = BeliefPostprocessor(["belief", "text"], (-1, 1), ModelInfo(name="", version="", trained_on=""))
    frames[:, channels.AGREEMENT] = agreement
    outputs = [BeliefOutput(np.array([belief, belief]), frames)]
    return postprocessor(item, (add_ratings([item], outputs, rate, 0.75) if rate else outputs)[0])


def test_each_claim_has_its_span_marker_and_score():
    result = postprocess(TWO_CLAIMS, [2.8, -2], [0, 9], belief=-2.1)
    assert (result.belief, result.statement, result.speech_act) == (-2.1, "they have bread", "statement")
    assert [(c.text, c.start, c.end, c.marker, c.belief, c.label) for c in result.claims] == [
        ("the shop is open", 7, 23, "I know", 2.8, "certainly_true"),
        ("they have bread", 37, 52, "I doubt", -2.1, "probably_false"),
    ]


def test_score_is_never_a_blend_of_two_claims():
    result = postprocess(TWO_CLAIMS, [2.8, -2], [0, 0.6], belief=0.2)
    assert (result.belief, result.statement) == (-2, "they have bread")


def test_concession_before_but_is_not_the_main_claim():
    assert postprocess(TWO_CLAIMS, [2.8, -2], [9, 0], belief=2.8).belief == -2
    assert postprocess(TWO_CLAIMS, [-1, -2], [9, 0], belief=-1).statement == "the shop is open"


def test_trailing_marker_stays_with_its_sentence():
    result = postprocess("[It is open], {I think}. [They have bread].", [1.5, 2.7], [9, 0])
    assert [claim.marker for claim in result.claims] == ["I think", None]


def test_utterance_without_a_claim_has_no_statement():
    result = postprocess("Hello.", act="social", belief=2.5)
    assert (result.belief, result.label, result.statement, result.claims) == (0, "no_statement", None, [])
    assert postprocess("Hello.", act="social", belief=0.1, proposition="it rains").statement == "it rains"


def test_statement_without_tags_is_one_claim():
    assert postprocess("It costs $5.50.").statement == "It costs $5.50"


def test_answer_rates_its_question():
    result = postprocess("[Is it open]? {No}.", [-2.7], [0], "answer", -2.7, context="Is it open? ")
    assert (result.belief, result.statement, result.transcript, result.claims) == (-2.7, "Is it open", "No.", [])


@pytest.mark.parametrize(("proposition", "expected"), [("it costs $500", 0), ("it costs $50", 2.9)])
def test_other_amount_is_never_confirmed(proposition, expected):
    assert postprocess("[It costs fifty dollars].", [2.7], [0], belief=2.9, proposition=proposition).belief == expected


def test_rater_rates_the_main_claim_alone():
    def rate(requests):
        assert [request.proposition for request in requests] == ["they have bread"]
        return [-1]

    result = postprocess(TWO_CLAIMS, [2.8, -3], [0, 9], belief=-3, rate=rate)
    assert [claim.belief for claim in result.claims] == pytest.approx([2.8, -1.5])
    assert result.belief == result.modalities["text"] == -1.5


@pytest.mark.parametrize(
    ("marked", "arguments"),
    [
        ("[It is open].", {}),
        ("[I'll {try} to come].", {}),
        ("[Is it open]? {No}.", {"context": "Is it open? "}),
        ("{I know} [Ann paid Bob].", {"proposition": "Bob paid Ann", "agreement": 0}),
        ("{I know} [it is " + "very " * 100 + "late].", {}),
    ],
)
def test_rater_is_asked_only_about_an_embedded_claim_within_its_limit(marked, arguments):
    assert postprocess(marked, [1], [0], rate=lambda requests: [-3] * len(requests), **arguments).belief == 1
