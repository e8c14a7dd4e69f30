import pytest

from medcycle.model.generation.write import without_repeats


@pytest.mark.parametrize(
    ("report", "left"),
    [
        ("a b . c . a b . a", "a b . c ."),
        ("a b . a .", "a b . a ."),
        ("ab . a", "ab . a"),
        ("", ""),
    ],
)
def test_repeated_sentences_go(report, left):
    assert without_repeats(report) == left
