"""Which line breaks end a sentence."""

import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medcycle.model.labels.lines import one_line

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
PROSE = (
    "A right IJ Swan-Ganz catheter ends 3.5 cm beyond the hilum.",
    "There is no focal consolidation, large pleural effusion or pneumothorax.",
    "Faint Kerley B lines were not seen on the CT of ___.",
    "The left PICC still ends in the low SVC, as discussed with Dr. Quill.",
    "Heart size is normal.",
    "An old fracture deforms rib 5.",
)


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("No edema\nSmall effusion\nRib fracture", "No edema. Small effusion. Rib fracture"),
        ("no edema\r\nsmall effusion\r\n", "no edema. small effusion"),
        ("NO EDEMA\nSMALL EFFUSION.", "NO EDEMA. SMALL EFFUSION."),
        ("- no edema\n- effusion.", "no edema. effusion."),
        ("\u2022No edema\n\u2022Effusion", "No edema. Effusion"),
        ("1) No edema\n2) Effusion", "No edema. Effusion"),
        ("1. No edema.\n2. Effusion at the\n   left base.", "No edema. Effusion at the left base."),
        ("(a) no edema\n(b) effusion", "no edema. effusion"),
        ("Effusion: no\nHeart: large", "Effusion: no. Heart: large"),
        ("No edema\n\nEffusion.", "No edema. Effusion."),
        ("No sign of:\n- edema\n- effusion\nOld scar", "No sign of: edema, effusion. Old scar"),
        ("No edema or\nPneumothorax", "No edema or Pneumothorax"),
        ("No focal\nconsolidation.", "No focal consolidation."),
        ("A break in rib\n5. No edema.", "A break in rib 5. No edema."),
    ],
)
def test_known_layouts(report, expected):
    assert one_line(report) == expected


@quick
@given(
    st.lists(st.sampled_from(PROSE), min_size=1, max_size=6), st.integers(68, 100), st.booleans()
)
def test_wrapped_prose_is_only_joined(sentences, width, capitals):
    text = " ".join(sentences).upper() if capitals else " ".join(sentences)
    assert one_line("\n ".join(textwrap.wrap(text, width, break_on_hyphens=False))) == text


@quick
@given(st.text() | st.text("aA1.-:) \n\r\u2022", max_size=30))
def test_any_text_gives_one_line_with_single_spaces(report):
    line = one_line(report)
    assert line == " ".join(line.split()) == one_line(line)
    if len(report.splitlines()) == 1:
        assert line == " ".join(report.split())
