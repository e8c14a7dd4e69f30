import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medcycle.model.scoring.cleaning import clean_report


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        ("Lungs are clear. No effusion.", "lungs are clear . no effusion ."),
        ("No effusion", "no effusion ."),
        ("A 1.5 cm nodule.", "a 15 cm nodule ."),
        ("1. Edema. 2. Effusion 3. Mass.", "edema . effusion . mass ."),
        ("Fracture of T11. The rest is intact.", "fracture of t1the rest is intact ."),
        ("PA/lateral x-XXXX: patient's (old) film", "palateral x-xxxx patients old film ."),
        ("Size < 3 cm; #2 = 5%", "size 3 cm #2 5 ."),
        ("Clear... Normal.No effusion.", "clear . normalno effusion ."),
        ("Compared with ___.\n Clear.\r\nNormal.", "compared with . clear . normal ."),
        ("Clear. . Normal.", "clear . . normal ."),
        ("The <unk> is <UNK>.", "the <unk> is <unk> ."),
        ("Épanchement à gauche.", "épanchement à gauche ."),
        ("lungs are clear . the <unk> is", "lungs are clear . the <unk> is"),
        ("", ""),
        (" \n\t", ""),
    ],
)
def test_known_reports(raw: str, cleaned: str) -> None:
    assert clean_report(raw) == cleaned


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.sampled_from([*". \n12_<>,A", ". ", "<unk>"]) | st.text(max_size=3)).map("".join)
)
def test_cleaning_twice_changes_nothing(text: str) -> None:
    cleaned = clean_report(text)
    assert clean_report(cleaned) == cleaned == " ".join(cleaned.split())
