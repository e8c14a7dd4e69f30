"""Known values, in invented sentences. A labeller fault adds one row."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medcycle.model.labels import builtin, load_labeller
from medcycle.model.labels.phrases import PHRASES
from medcycle.model.labels.schema import FINDINGS, NEGATIVE, POSITIVE, UNCERTAIN, UNMENTIONED
from tests.operations import lines_run

LABELLER = load_labeller()
SHORT = "mediastinum heart opacity lesion edema consolidation pneumonia atelectasis pneumothorax"
NAMES = dict(zip(FINDINGS, f"{SHORT} effusion pleura fracture device".split(), strict=True))
SIGNS = {POSITIVE: "+", NEGATIVE: "-", UNCERTAIN: "?"}
quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def table(text: str) -> list[tuple[str, ...]]:
    rows = (line.replace("\\n", "\n") for line in text.splitlines() if "|" in line)
    return [tuple(map(str.strip, row.split("|"))) for row in rows]


NEGATION = """
No rib fracture | -fracture
No rib fracture. | -fracture
No sign of pneumothorax or sizable pleural effusion. | -pneumothorax -effusion
No edema, mass, small effusion, or pneumothorax. | -edema -lesion -effusion -pneumothorax
Neither lung shows consolidation nor a mass. | -consolidation -lesion
Both lungs stay free of nodules and masses. | -lesion
No pneumothorax, but a left effusion. | -pneumothorax +effusion
No pneumothorax, small left effusion. | -pneumothorax +effusion
Cardiomegaly, no small effusion. | +heart -effusion
Gross cardiomegaly without edema. | +heart -edema
No pneumothorax and the effusion is larger. | -pneumothorax +effusion
No pneumothorax with the chest drain clamped. | -pneumothorax +device
No opacity is found to suggest pneumonia. | -opacity -pneumonia
No opacity suggesting the onset of pneumonia. | -opacity -pneumonia
No basal opacity concerning for pneumonia. | -opacity -pneumonia
No consolidation that might reflect infection. | -consolidation -pneumonia
No consolidation compatible with pneumonia. | -consolidation -pneumonia
No effusion on the left. Right effusion. | +effusion
A pneumothorax is not seen. | -pneumothorax
Effusion and pneumothorax are both absent. | -effusion -pneumothorax
Edema, effusion and atelectasis have all resolved. | -edema -effusion -atelectasis
The effusion persists and the pneumothorax has resolved. | +effusion -pneumothorax
Cardiomegaly is unchanged and the swelling has resolved. | +heart
Stable cardiomegaly, resolved edema. | +heart -edema
Resolution of the pneumothorax and new basal atelectasis. | -pneumothorax +atelectasis
The nodule, which was faint, is no longer visible. | -lesion
The effusion has nearly resolved. | +effusion
Partial resolution of lingular pneumonia. | +pneumonia
The edema has not resolved. | +edema
No change in the left effusion. | +effusion
No significant interval change in bibasal atelectasis. | +atelectasis
No increase in the apical pneumothorax. | +pneumothorax
The effusion has not changed. | +effusion
A nodule not seen on the prior film. | +lesion
No acute process aside from trace effusions. | +effusion
No effusion, cardiomegaly is unchanged. | -effusion +heart
Resolution of the effusion and the pneumothorax. | -effusion -pneumothorax
No pneumothorax or effusion is again shown. | -pneumothorax -effusion
Pneumothorax: none. Effusion: no. | -pneumothorax -effusion
"""
UNCERTAINTY = """
Pneumonia cannot be excluded. | ?pneumonia
Basal opacity, pneumonia cannot be entirely excluded. | +opacity ?pneumonia
Edema or infection is not ruled out. | ?edema ?pneumonia
We cannot exclude a tiny pneumothorax. | ?pneumothorax
A lingular opacity may be atelectasis or pneumonia. | +opacity ?atelectasis ?pneumonia
Basal atelectasis vs. pneumonia. | ?atelectasis ?pneumonia
Basal atelectasis and/or consolidation. | ?atelectasis ?consolidation
Lingular atelectasis versus scar. | ?atelectasis +opacity
Likely atelectasis, less likely pneumonia. | +atelectasis ?pneumonia
One or two nodules. | +lesion
Possible small effusion. | ?effusion
No pneumothorax, possible small effusion. | -pneumothorax ?effusion
Atelectasis is likely, though pneumonia is also possible. | +atelectasis ?pneumonia
Dense opacity worrisome for pneumonia. | +opacity ?pneumonia
Dense opacity in keeping with pneumonia. | +opacity +pneumonia
Possible left effusion. Definite right effusion. | +effusion
Possible left effusion. No right effusion. | ?effusion
Please evaluate for pneumonia. |
If there is concern for a fracture, obtain rib views. |
"""
SIZES = """
The heart measures within normal limits. | -heart
The heart is not enlarged. | -heart
Heart size is top-normal. | -heart
The heart has become moderately enlarged. | +heart
Gross enlargement of the cardiac shadow. | +heart
The heart may be slightly enlarged. | ?heart
The heart is borderline in size. | ?heart
The heart is normal to mildly enlarged. | ?heart
No change in heart size. | ?heart
The heart is stable and enlarged. | +heart
Heart, hila and mediastinum look normal. | -heart -mediastinum
Heart size normal, mediastinum widened. | -heart +mediastinum
Enlarged heart, mediastinum is normal. | +heart -mediastinum
The bones are normal, heart is enlarged. | +heart
Normal heart size, enlarged pulmonary arteries. | -heart
Stable heart size, large left effusion. | ?heart +effusion
The hernia behind the heart is large. |
No mediastinal widening. | -mediastinum
No effusion and the heart is enlarged. | -effusion +heart
Enlarged mediastinal lymph nodes. |
The heart is XXXX enlarged. | +heart
No edema, heart size enlarged. | -edema +heart
No edema or heart enlargement. | -edema -heart
Heart size has decreased but remains enlarged. | +heart
Heart: enlarged. | +heart
"""
DEVICES = """
The endotracheal tube ends 3.5 cm above the carina. | +device
A right PICC line has been removed. | -device
The ET tube and the NG tube have been removed. | -device
Interval removal of the Swan-Ganz catheter. | -device
Removal of the chest tube and placement of a pigtail. | +device
The drain was removed, but the pacemaker remains. | +device
Small pneumothorax after chest tube removal. | +pneumothorax -device
Following removal of the drain, a small pneumothorax. | +pneumothorax -device
Compared with ___, the port-a-cath is unchanged. | +device
The tip of the feeding tube is not seen. | +device
Removal of the drain, the PICC is in place. | +device
Kerley B lines. | +edema
"""
VOCABULARY = """
Large pericardial effusion. |
Left hydropneumothorax. | +pneumothorax +effusion
Bilateral pneumothoraces. | +pneumothorax
Basal atelectasis/consolidation. | +atelectasis +consolidation
A 1.5 cm nodular opacity. | +lesion
Calcified pleural plaques. | +pleura
Fractured sternal wires. |
Subcutaneous edema. |
Interstitial oedema. | +edema
No XXXX effusion or XXXX pneumothorax. | -effusion -pneumothorax
"""
STYLES, SHORTHAND = Path(__file__).with_name("styles.txt").read_text("utf-8").split("=" * 10)
KNOWN = table(NEGATION + UNCERTAINTY + SIZES + DEVICES + VOCABULARY + STYLES)


def read(report: str) -> set[str]:
    values = LABELLER.label([report])[0, 1:].tolist()
    pairs = zip(FINDINGS, values, strict=True)
    return {SIGNS[value] + NAMES[name] for name, value in pairs if value != UNMENTIONED}


def cleaned(report: str) -> str:
    """The form that generated reports have."""
    parts = report.lower().split(". ")
    return (
        " . ".join(re.sub(r"[.,:;/_]", "", part) for part in parts).replace("xxxx", "<unk>") + " ."
    )


def misread(rows: list[tuple[str, ...]]) -> dict[str, set[str]]:
    return {report: read(report) for report, right in rows if read(report) != set(right.split())}


def test_known_values_raw_and_cleaned() -> None:
    assert misread(KNOWN) == {}
    assert misread([(cleaned(report), expected) for report, expected in KNOWN]) == {}


def test_signs_and_layouts_that_cleaning_drops() -> None:
    assert misread(table(SHORTHAND)) == {}


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (
            " FINAL REPORT\n INDICATION:  ___ with edema.  Pneumonia?\n \n COMPARISON:  ___.\n \n"
            " FINDINGS: \n \n There is no\n pneumothorax or pleural\n effusion.\n \n"
            " IMPRESSION: \n \n 1.  Mild cardiomegaly\n 2.  Rib fracture",
            "-pneumothorax -effusion +heart +fracture",
        ),
        (" HISTORY:\r\n \r\n Pneumonia.\r\n \r\n Left effusion.", "+effusion"),
        ("History: pneumonia. Left effusion.", "+effusion"),
        ("PLEURA: No effusion\nHEART: Enlarged\nLines and tubes: None", "-effusion +heart -device"),
        ("- no effusion\n- cardiomegaly", "-effusion +heart"),
        ("No effusion; cardiomegaly.", "-effusion +heart"),
    ],
)
def test_layout(report: str, expected: str) -> None:
    assert read(report) == set(expected.split())


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("Both lungs look clear.", POSITIVE),
        ("No effusion. A pacemaker is in place.", POSITIVE),
        ("Possible effusion.", UNMENTIONED),
        ("Severe emphysema.", UNMENTIONED),
        ("No emphysema.", POSITIVE),
        ("", UNMENTIONED),
        ("<unk> . XXXX ___ .", UNMENTIONED),
    ],
)
def test_no_finding(report: str, expected: int) -> None:
    assert LABELLER.label([report])[0, 0] == expected


def test_no_reports_give_an_empty_matrix() -> None:
    assert LABELLER.label([]).shape == (0, 14)


WORDS = sorted(set(re.findall(r"[a-z]+", PHRASES.read_text(encoding="utf-8"))))


@quick
@given(st.text() | st.lists(st.sampled_from([*WORDS, *".:?,\n"]), max_size=40).map(" ".join))
def test_any_text_gets_valid_labels(report: str) -> None:
    labels = LABELLER.label([report])
    assert (labels.shape, labels.dtype) == ((1, 14), np.int8)
    assert set(labels[0].tolist()) <= {*SIGNS, UNMENTIONED}


@quick
@given(st.lists(st.sampled_from([report for report, _ in KNOWN]), min_size=1, max_size=5))
def test_no_cue_crosses_a_full_stop(reports: list[str]) -> None:
    columns = LABELLER.label(reports)[:, 1:].T.tolist()
    strongest = [max(column, key=builtin.PRECEDENCE.index) for column in columns]
    assert LABELLER.label([" . ".join(reports)])[0, 1:].tolist() == strongest


@pytest.mark.parametrize(
    "unit",
    [
        "a",
        " ",
        "\n ",
        "no ",
        "the heart ",
        "heart of ",
        "effusion or ",
        "tube removed ",
        "History: ",
        "A\n",
        "A: ",
        "LUNGS:\n",
        "A. ",
        "?",
        "1",
        "no tube, ",
        "edema, ",
        "*a",
        "<b ",
        "|a|b|\n",
        '"a": "',
        "Edema: no ",
    ],
)
def test_work_grows_in_proportion_to_length(unit: str) -> None:
    """A regular expression's work cannot be counted, so benchmarks.long_reports times it."""

    def work(repeats: int) -> int:
        return lines_run(lambda: LABELLER.label(["\n" + unit * repeats + "resolved"]))

    LABELLER.label([f"\n{unit * 3}resolved"])  # loads the word lists
    # Eight times the text: quadratic work would be 64 times as much.
    assert work(400) < 12 * work(50)
