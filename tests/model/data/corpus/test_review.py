import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcycle.model.data.corpus.review import review, sentences

PLAIN = "The lungs are clear, on a view by day. No pneumothorax. A 1.5 cm nodule at T10-11, 2/3 up."


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Electronically signed by Ann Roe on Monday.", "a signature"),
        ("ELECTRONICALLY SIGNED BY: ROE.", "a signature"),
        ("We told Dr. A. O'Roe.", "a name"),
        ("we told dr. roe.", "a name"),
        ("ANN ROE", "a name"),
        ("Ann Roe, MD", "a name"),
        ("As on 03/04/2025.", "a date"),
        ("As on 2025-03-04.", "a date"),
        ("As on March 4, 2025.", "a date"),
        ("See M0012345.", "a record number"),
        ("MRN: 1234.", "a record number"),
    ],
)
def test_it_names_the_kind(text, kind):
    found = review(pl.Series([PLAIN, f"{PLAIN} {text}"]), "t.csv")
    assert any(f"1 of 2 reports in t.csv have what looks like {kind}" in x for x in found)


def test_templates_and_placeholders_are_not_suspect():
    assert review(pl.Series([f"{PLAIN} We told Dr. XXXX and dr. xxxx."] * 3), "") == ()
    assert review(pl.Series([PLAIN] * 20), "") == ()


def test_boilerplate_is_what_most_reports_share_and_is_not_of_the_image():
    reports = [f"HISTORY: Rule out pneumonia. {PLAIN} Thank you for this referral."] * 11
    (warning,) = review(pl.Series([*reports, *[PLAIN] * 10]), "t.csv")
    assert "'HISTORY: Rule out pneumonia.', 'Thank you for this referral.'. It" in warning
    assert not review(pl.Series([*reports, *[PLAIN] * 11]), "t.csv")


@given(st.lists(st.sampled_from(["Dr.", "A.", "no", "1.5", "end.", "é?", "$1", "."])))
def test_sentences_lose_nothing(words):
    cut = pl.select(sentences(pl.lit(" ".join(words)))).item().to_list()
    assert " ".join(cut) == " ".join(words)
    assert not any(part.endswith("Dr.") for part in cut[:-1])
