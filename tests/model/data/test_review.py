import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcycle.model.data.prose import sentences
from medcycle.model.data.review import review

PLAIN = "The lungs are clear, on a view by day. No pneumothorax. A 1.5 cm nodule at T10-11, 2/3 up."


@pytest.mark.parametrize(
    ("text", "kind", "words"),
    [
        ("Electronically signed by Ann Roe on Monday.", "a signature", {"ann", "roe", "monday"}),
        ("ELECTRONICALLY SIGNED BY: ROE.", "a signature", {"roe"}),
        ("We told Dr. A. O'Roe.", "a name", {"oroe"}),
        ("we told dr. roe.", "a name", {"roe"}),
        ("ANN ROE", "a name", {"ann", "roe"}),
        ("Ann Roe, MD", "a name", {"ann", "roe"}),
        ("As on 03/04/2025.", "a date", {"03042025"}),
        ("As on 2025-03-04.", "a date", {"2025-03-04"}),
        ("As on March 4, 2025.", "a date", {"march", "2025"}),
        ("See M0012345.", "a record number", {"m0012345"}),
        ("MRN: 1234.", "a record number", {"1234"}),
    ],
)
def test_it_names_the_kind_and_the_words(text, kind, words):
    found = review(pl.Series([PLAIN, f"{PLAIN} {text}"]), "t.csv")
    assert any(f"1 of 2 reports in t.csv have what looks like {kind}" in x for x in found.warnings)
    assert words <= found.words and not found.words & {"on", "by", "lungs", "the"}


def test_templates_and_placeholders_are_not_suspect():
    assert review(pl.Series([f"{PLAIN} We told Dr. XXXX and dr. xxxx."] * 3), "") == ((), set())
    assert review(pl.Series([PLAIN] * 20), "") == ((), set())


def test_boilerplate_is_what_most_reports_share_and_is_not_of_the_image():
    reports = [f"HISTORY: Rule out pneumonia. {PLAIN} Thank you for this referral."] * 11
    (warning,) = review(pl.Series([*reports, *[PLAIN] * 10]), "t.csv").warnings
    assert "'HISTORY: Rule out pneumonia.', 'Thank you for this referral.'. It" in warning
    assert not review(pl.Series([*reports, *[PLAIN] * 11]), "t.csv").warnings


@given(st.lists(st.sampled_from(["Dr.", "A.", "no", "1.5", "end.", "é?", "$1", "."])))
def test_sentences_lose_nothing(words):
    cut = pl.select(sentences(pl.lit(" ".join(words)))).item().to_list()
    assert " ".join(cut) == " ".join(words)
    assert not any(part.endswith("Dr.") for part in cut[:-1])
