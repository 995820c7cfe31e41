import pytest

from avowal.tasks.belief.near_misses import is_near_miss, is_unrelated


@pytest.mark.parametrize(
    ("transcript", "proposition", "expected"),
    [
        ("The cafe is on Elm Street.", "the cafe is on Oak Street", True),
        ("The cafe is on Elm Street.", "The cafe is on elm street", False),
        ("I met her in Leeds.", "the speaker met Karen", False),
        ("We drove from Leeds to York.", "we drove to Leeds", True),
        ("Move it from my savings to my checking.", "money moves from checking to savings", True),
        ("We drove from Leeds to York.", "we went to York from Leeds", False),
        ("We drove from Leeds to York and back to Leeds.", "we drove to Leeds", False),
        ("I spoke to Ann.", "the speaker heard from Ann", False),
    ],
)
def test_other_name_or_direction_is_a_near_miss(transcript, proposition, expected):
    assert is_near_miss(transcript, proposition) == expected


@pytest.mark.parametrize(
    ("transcript", "proposition", "logits", "expected"),
    [
        ("I doubt it is open", "it is closed", (-1, 5), False),
        ("My card was lost.", "the parcel was found", (-9, 5), True),
        ("The kids are ill.", "the children are sick", (-5, -5), False),
        ("That was all.", "a refund was promised", (-5, -5), True),
        ("We'll reimburse you.", "a refund was promised", (-8, -5), False),
        ("You will be refunded.", "a refund was promised", (-1, -5), False),
    ],
)
def test_proposition_without_a_common_word_needs_a_clear_match(transcript, proposition, logits, expected):
    assert is_unrelated(transcript, proposition, *logits) == expected
