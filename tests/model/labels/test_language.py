"""Missing reports and other languages, in invented sentences."""

import random

import pytest

from medcycle.model.labels import load_labeller
from medcycle.model.labels.language import is_english, is_missing
from medcycle.model.labels.schema import POSITIVE, UNMENTIONED

MISSING = [
    *(
        "",
        " \n",
        "...",
        "-",
        "?",
        "0",
        "nan",
        "NaN",
        "nan .",
        "N/A",
        "n.a.",
        "#N/A",
        "<NA>",
        "None",
    ),
    *("NULL", "\\N", "[]", "XXXX.", "<unk> <unk> .", "___", "No report.", "Not available"),
    *("Report to follow", "See attached.", "FINDINGS: IMPRESSION:", "Findings: n/a", "#VALUE!"),
    "Findings: No.",
    "I'm sorry, but I can't interpret medical images.",
    "I'm unable to provide a diagnosis from this image. Please consult a radiologist.",
    "Error: CUDA out of memory",
    "Traceback (most recent call last): KeyError",
]
NORMAL = [
    *("Normal.", "NAD", "Clear lungs", "WNL", "Negative.", "No findings.", "Nil acute."),
    *("Nothing to report.", "NORMAL CXR", "Unremarkable", "No change.", "Chest: neg"),
    "Lungs clear. Discussed with Priya Raghunathan.",
    "I cannot provide a diagnosis, but the lungs are clear.",
]
ABNORMAL = ["Cardiomegaly.", "RLL PNA", "Tension pneumothorax", "Bilateral pleural effusions"]
FOREIGN = [
    "Derrame pleural bilateral.",
    "FINDINGS: Infiltrado basal izquierdo. IMPRESSION: Neumonía.",
    "No se observa neumotórax. Cardiomegalia.",
    "CARDIOMEGALIA",
    "Pas de pneumothorax.",
    "Consolidation du lobe inférieur droit.",
    "Kein Pneumothorax. Herz vergrößert.",
    "Versamento pleurico a destra.",
    "Opacidade no lobo superior direito.",
    "Er is een verdichting in de linker onderkwab.",
    "Sağ akciğerde plevral efüzyon izlendi.",
    "Płyn w prawej jamie opłucnowej.",
    "Правосторонний пневмоторакс.",
    "右侧胸腔积液。",
    "심비대",
]


@pytest.mark.parametrize("text", MISSING)
def test_a_missing_report_is_not_foreign(text):
    assert is_missing(text)
    assert is_english(text)


@pytest.mark.parametrize("text", [*NORMAL, *ABNORMAL, "the the is is of ."])
def test_a_short_report_is_english(text):
    assert is_english(text)
    assert not is_missing(text)


@pytest.mark.parametrize("text", FOREIGN)
def test_a_foreign_report_is_not_missing(text):
    assert not is_english(text)
    assert not is_missing(text)


def test_word_salad_is_english():
    words = "the heart is normal no pleural effusion of . in <unk> mediastinal are focal spine"
    chance = random.Random(0)
    for length in range(1, 60):
        assert is_english(" ".join(chance.choices(words.split(), k=length)))


def test_only_a_readable_report_is_labelled():
    headed = "HISTORY: Cough and fever for the last three weeks.\nFINDINGS: Derrame pleural."
    assert (load_labeller().label([*MISSING, *FOREIGN, headed]) == UNMENTIONED).all()
    assert (load_labeller().label(NORMAL)[:, 0] == POSITIVE).all()
