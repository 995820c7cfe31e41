"""Claims, answers and propositions in a whole call, on the shipped model."""

import asyncio
import csv

import pytest
from typer.testing import CliRunner

from avowal.cli import commands
from avowal.formats.transcripts.cues import Cue
from avowal.pipeline.answers import attach_questions
from avowal.pipeline.recording import UtteranceInput
from servers import parse_problem, post_form, post_recording
from support import encode_srt
from transcripts import read_turns

TURNS = [
    "AGENT: Hello.",
    "CALLER: Will the card arrive by Friday?",
    "AGENT: Yes, absolutely.",
    "CALLER: Is there a fee?",
    "AGENT: No.",
    "AGENT: We will refund the fifty dollars.",
]
CAPTIONS = encode_srt(*((3 * index, 3 * index + 2, text) for index, text in enumerate(TURNS)))


def find_questions(*cues):
    async def iterate_utterances():
        for index, (speaker, text) in enumerate(cues):
            yield UtteranceInput(Cue(index, index + 1, text, speaker), 0, "given", None)

    async def collect_questions():
        return [question async for _, question in attach_questions(iterate_utterances())]

    return asyncio.run(collect_questions())


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        ([("A", "Is it open?"), ("B", "Um."), ("B", "Yes.")], "Is it open?"),
        ([("A", "and do you have it"), ("B", "no")], "and do you have it"),
        ([(None, "You sent it?"), (None, "Yes.")], "You sent it?"),
        ([("A", "So, which card is it?"), ("B", "Yes.")], ""),
        ([("A", "Is it open?"), ("A", "Yes.")], ""),
        ([("A", "Is it open?"), ("B", "Let me see."), ("A", "Okay.")], ""),
    ],
)
def test_reply_is_paired_only_with_a_yes_or_no_question(cues, expected):
    assert find_questions(*cues)[-1] == expected


def test_clip_has_a_score_for_each_claim(client):
    result = post_form(
        client, "/belief", None, transcript="I know the shop is open, but I doubt they have bread"
    ).json()
    first, second = result["claims"]
    assert [(claim["start"], claim["end"], claim["marker"]) for claim in (first, second)] == [
        (7, 23, "I know"),
        (37, 52, "I doubt"),
    ]
    assert (result["statement"], first["belief"] > 2, result["belief"] == second["belief"] < -1) == (
        "they have bread",
        True,
        True,
    )


def test_hedges_are_graded(client):
    texts = ["I promise to send it.", "It should arrive today.", "I'll try to send it.", "We'll look into it."]
    promise, *hedges = (post_form(client, "/belief", None, transcript=text).json()["belief"] for text in texts)
    assert 0 < min(hedges) <= max(hedges) < promise - 0.8


def test_short_answers_are_scored_against_their_questions(client):
    greeting, question, yes, _, no, promise = (
        line["belief"] for line in post_recording(client, None, transcript=CAPTIONS)
    )
    assert [result["speech_act"] for result in (greeting, question, yes, promise)] == [
        "social",
        "question",
        "answer",
        "promise",
    ]
    assert (greeting["label"], question["label"]) == ("no_statement", "no_statement")
    assert (yes["statement"], yes["transcript"]) == ("Will the card arrive by Friday", "Yes, absolutely.")
    assert min(yes["belief"], -no["belief"]) > 2


@pytest.mark.parametrize(("proposition", "expected"), [("a refund was promised", [5]), ("$500 will be refunded", [])])
def test_proposition_selects_the_utterance_that_bears_on_it(client, proposition, expected):
    lines = post_recording(client, None, transcript=CAPTIONS, proposition=proposition)
    assert [index for index, line in enumerate(lines) if line["belief"]["belief"] > 1] == expected


@pytest.mark.parametrize("transcript", ["no that was it thanks", "sure i can help with that", "i lost my wallet"])
def test_small_talk_does_not_bear_on_a_refund(client, transcript):
    result = post_form(client, "/belief", None, transcript=transcript, proposition="a refund was promised").json()
    assert result["label"] == "uncertain"


def test_proposition_applies_to_every_utterance(fake_client):
    lines = post_recording(fake_client, None, transcript=CAPTIONS, proposition="a refund was promised")
    assert [line["belief"]["statement"] for line in lines] == ["a refund was promised"] * len(TURNS)


def test_overlong_proposition_is_refused_before_the_stream(fake_client):
    response = post_form(fake_client, "/analyze", None, transcript=CAPTIONS, proposition="word " * 600)
    assert parse_problem(response) == (413, "transcript_too_long")


def test_outputs_leave_a_greetings_score_empty(registry, tmp_path):
    (tmp_path / "call.srt").write_bytes(CAPTIONS)
    outputs = ["-o", str(tmp_path / "out.csv"), "-o", str(tmp_path / "out.TextGrid")]
    assert CliRunner().invoke(commands, ["score", str(tmp_path / "call.srt"), *outputs]).exit_code == 0
    with (tmp_path / "out.csv").open() as file:
        greeting, *_, promise = csv.DictReader(file)
    assert [greeting[name] for name in ("belief", "belief_low", "belief_label", "speech_act")] == [
        "",
        "",
        "no_statement",
        "social",
    ]
    assert promise["statement"] == "We will refund the fifty dollars"
    grid = (tmp_path / "out.TextGrid").read_bytes()
    assert b'"AGENT speech act"' in grid
    assert [f"{speaker}: {text}" for speaker, text in read_turns(grid)] == TURNS
