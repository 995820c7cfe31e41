import pytest

from avowal.tasks.belief.quantities import has_other_quantity, respell_numbers


@pytest.mark.parametrize(
    ("spoken", "proposed"),
    [
        ("fifty dollars", "five hundred dollars"),
        ("fifteen percent", "50%"),
        ("one hundred and thirty four dollars", "$143"),
        ("$2,000", "two hundred dollars"),
        ("3.5 million", "three million"),
        ("one week", "two weeks"),
        ("on the twenty-first", "on the 12th"),
        ("at 9:30", "at nine fifteen"),
        ("$7.50", "$750"),
        ("on Monday", "on Friday"),
        ("in May", "in June"),
        ("today", "tomorrow"),
    ],
)
def test_different_quantity_is_found(spoken, proposed):
    assert has_other_quantity(f"It is {spoken}.", f"it is {proposed}")


@pytest.mark.parametrize(
    ("spoken", "proposed"),
    [
        ("fifty dollars", "$50"),
        ("a hundred and thirty-four dollars", "$134"),
        ("$2,500", "two thousand five hundred dollars"),
        ("3.5 million", "3,500,000"),
        ("nineteen fifty", "1950"),
        ("nine thirty", "9:30"),
        ("at nine", "at 9:00"),
        ("six oh two", "602"),
        ("seven fifty", "$7.50"),
        ("a dozen", "12"),
        ("the twenty first", "the 21st"),
        ("$50 or $60", "sixty dollars"),
        ("two cards", "a new one"),
        ("cheap", "$5"),
        ("in June, we may say", "in June"),
        ("tomorrow", "on Friday"),
    ],
)
def test_same_or_unstated_quantity_is_left_to_the_model(spoken, proposed):
    assert not has_other_quantity(f"It is {spoken}.", f"it is {proposed}")


def test_numbers_take_the_spoken_spelling():
    assert respell_numbers("I paid fifty five for 3", "three cost $55, not 9") == "3 cost $fifty five, not 9"
