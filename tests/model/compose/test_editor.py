import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcycle.model.compose.editor import Question, Statement, lexicon
from medcycle.model.compose.sentences import learn_editor, normal_topics
from medcycle.model.compose.subjects import all_subjects
from medcycle.model.data.corpus.phrases import phrases_for
from medcycle.model.data.findings import Finding, pack
from medcycle.model.data.text.observations import known_labels
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import FINDINGS, POSITIVE, UNCERTAIN
from medcycle.model.scoring.defects import RULES

NORMAL = (
    "Bony structures are intact. Both lungs are clear. No effusion or pneumothorax. "
    "Heart size normal."
)
REPORTS = [
    *[NORMAL] * 3,
    *["Low lung volumes. The XXXX are intact. The lungs remain clear. Stable heart size."] * 9,
    *["Old rib fractures. A small left effusion is seen. No pneumothorax. Mild cardiomegaly."] * 2,
    *["There is a 4 cm right effusion. There is again an opacity, possibly pneumonia."] * 5,
]
TEMPLATES = {name: {"": lexicon().findings[name]} for name in FINDINGS}
EDITOR = learn_editor(REPORTS, TEMPLATES)
WITHOUT_SENTENCES = learn_editor(["Sin hallazgos."], TEMPLATES)
DETAILS = st.fixed_dictionaries(
    {},
    optional={
        group: st.sampled_from(sorted({*words.values()} - {"rib", "clavicle"}))
        for group, words in lexicon().details.items()
    },
)


def subjects_of(rows, schema):
    phrases = phrases_for(schema, pl.Series([pack(row) for row in rows]))
    labels = known_labels(rows, schema, phrases, own=schema.startswith("own"))
    return all_subjects(rows, labels, schema, phrases)


def test_the_normal_report_has_the_report_sets_words_and_order_and_none_of_its_faults():
    assert EDITOR.report([]) == NORMAL


def test_a_finding_takes_the_place_of_its_denial_in_a_real_sentence_with_the_predicted_details():
    report = EDITOR.report([Statement("Pleural Effusion", {"size": "large", "side": "right"})])
    assert report == NORMAL.replace(
        "No effusion or pneumothorax.", "A large right effusion is seen. No pneumothorax."
    )


@given(
    st.sampled_from([EDITOR, WITHOUT_SENTENCES]),
    st.dictionaries(st.sampled_from(FINDINGS), DETAILS),
)
def test_a_report_states_what_is_predicted_and_nothing_else(editor, predicted):
    report = editor.report([Statement(*one) for one in predicted.items()])
    (labels,) = load_labeller().label([report])
    assert {name for name, v in zip(FINDINGS, labels[1:], strict=True) if v == POSITIVE} == {
        *predicted
    }
    assert UNCERTAIN not in labels and (bool(predicted) or labels[0] == POSITIVE)
    assert not [name for name, rule in RULES.items() if rule(report)]
    given = {word for details in predicted.values() for word in details.values()}
    for word in {word for words in lexicon().details.values() for word in words.values()} - given:
        assert not re.search(rf"\b{word}", report.lower())


@pytest.mark.parametrize(
    ("subject", "details", "sentence"),
    [
        ("Pleural Effusion", {}, "An effusion is seen."),
        ("Pleural Effusion", {"side": "bilateral"}, "Bilateral effusions are seen."),
        ("Pneumothorax", {"side": "bilateral"}, "There are bilateral pneumothoraces."),
        ("Pneumothorax", {"site": "apical"}, "There is an apical pneumothorax."),
        (
            "Atelectasis",
            {"side": "bilateral", "site": "basilar"},
            "There is bibasilar atelectasis.",
        ),
        ("Consolidation", {"side": "left"}, "There is left lung consolidation."),
        ("Lung Opacity", {"side": "bilateral"}, "There are bilateral lung opacities."),
        ("Support Devices", {"side": "left"}, "A left-sided support device is present."),
        ("Cardiomegaly", {"size": "severe"}, "The heart is severely enlarged."),
    ],
)
def test_an_edited_sentence_is_grammatical(subject, details, sentence):
    assert sentence in EDITOR.report([Statement(subject, details)])


@pytest.mark.parametrize(
    ("sentence", "topics"),
    [
        ("the cardiomediastinal silhouette is normal", ["heart", "mediastinum"]),
        ("the lungs are free of focal airspace disease", ["lungs", "opacities"]),
        ("no focal lung consolidation", ["consolidation"]),
        ("no pleural effusions or pneumothoraces", ["effusion", "pneumothorax"]),
        ("large effusion, no pneumothorax", []),
        ("the lungs are otherwise clear", []),
        ("no new effusion", []),
        ("no left pneumothorax", []),
        ("the lungs are hyperexpanded and clear", []),
        ("heart size is at the upper limits of normal", []),
        ("the heart size", []),
    ],
)
def test_what_a_sentence_calls_normal(sentence, topics):
    assert normal_topics(sentence) == topics


def test_what_the_labels_never_record_is_not_denied_and_a_users_own_label_is_said():
    rows = [[Finding("cardiomegaly")], [Finding("tuberculosis")], [Finding("opacity")], None] * 10
    subjects = subjects_of(rows, "own-1")
    assert np.isnan(subjects.answers[3]).all() and not np.isnan(subjects.answers[:3]).any()
    editor = learn_editor(REPORTS, subjects.templates)
    assert editor.report([]) == "Both lungs are clear. Heart size normal."
    (own,) = (one.subject for one in subjects.questions if one.subject not in FINDINGS)
    assert editor.report([Statement(own, {})]) == "There is tuberculosis."


def test_a_detail_is_learned_only_from_the_images_whose_label_gives_one():
    effusions = [("left",), ("right", "small"), ()]
    rows = [*([Finding("pleural effusion", given)] for given in effusions), [Finding("lung")]] * 10
    subjects = subjects_of(rows, "mesh")
    column = subjects.questions.index(Question("Pleural Effusion", "side", "left"))
    np.testing.assert_array_equal(subjects.answers[:4, column], [1, 0, np.nan, np.nan])
    assert {*subjects.templates} == {*FINDINGS}


def test_an_incidental_finding_removes_only_the_sentence_that_it_contradicts():
    subjects = subjects_of([[Finding("spine", ("degenerative",))], []] * 10, "mesh")
    report = learn_editor(REPORTS, subjects.templates).report(
        [Statement(subjects.questions[13].subject, {})]
    )
    assert report == NORMAL.replace(
        "Bony structures are intact", "Degenerative changes of the spine"
    )


def test_a_label_that_is_a_comparison_is_never_said():
    subjects = subjects_of([[Finding("unchanged")], [Finding("goiter")]] * 10, "padchest")
    assert [name for name in subjects.templates if name not in FINDINGS] == ["there is goiter"]
