import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcycle.harness.plan.data_flags import Sources, read_corpus
from medcycle.model.data.findings import Finding
from medcycle.model.data.readers.iu_xray import mesh_findings
from medcycle.model.data.text.pseudo_reports import pseudo_report
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import COMPETITION_FINDINGS, OBSERVATIONS
from medcycle.model.networks.tokens import END, PAD
from medcycle.model.scoring.cleaning import clean_report
from tests.invented import vocabulary_of
from tests.prepared import Setup


def test_rare_words_are_unknown_and_long_reports_are_cut():
    words = vocabulary_of(["Clear lungs.", "Clear, big lungs.", "<unk> <unk>"], 2)
    assert words.words == (".", "clear", "lungs")
    rows = words.encode(["Big lungs.", "clear " * 9, ""], max_tokens=5)
    assert list(map(words.decode, rows)) == [
        "<unk> lungs . <end> <pad>",
        "clear clear clear clear <end>",
        "<end> <pad> <pad> <pad> <pad>",
    ]


@given(st.text(max_size=40))
def test_encoding_then_decoding_gives_the_cleaned_report(text):
    words = vocabulary_of([text, "a"], min_count=1)
    row = [token for token in words.encode([text], max_tokens=200)[0] if token not in (PAD, END)]
    assert words.decode(row) == clean_report(text)


def test_the_vocabulary_comes_from_the_report_half_alone(invented_iu, tiny_config, tmp_path):
    corpus = read_corpus(Sources(data=invented_iu), tmp_path)
    expected = {word for text in corpus.main_reports.texts for word in clean_report(text).split()}
    assert set(Setup(corpus, tiny_config()).vocabulary.words) == expected


@pytest.mark.parametrize(
    ("mesh", "expected"),
    [
        ("normal", [0, 0, 0, -2, 0]),
        ("Cardiac Shadow/enlarged/mild;Pulmonary Atelectasis/base/left", [1, 0, 0, 1, 0]),
        ("Pleural Effusion/right/small;Pulmonary Edema;Consolidation/lung", [0, 1, 1, -2, 1]),
    ],
)
def test_a_pseudo_report_states_its_labels_and_denies_only_the_absent(mesh, expected):
    names = ["Cardiomegaly", "Edema", "Consolidation", "Atelectasis", "Pleural Effusion"]
    assert set(names) == set(COMPETITION_FINDINGS)
    texts = [pseudo_report(mesh_findings(mesh), str(seed)) for seed in range(20)]
    labels = load_labeller().label(texts)[:, [OBSERVATIONS.index(name) for name in names]]
    assert labels.max(axis=0).tolist() == expected
    assert (labels == 1).tolist() == [[label == 1 for label in expected]] * 20
    assert len(set(texts)) > 5


def test_a_label_of_any_schema_is_said_as_it_is():
    text = pseudo_report([Finding("{odd}, very", ("apex", "mild", "left"))], "seed")
    assert "mild very {odd} in the left apex." in text.lower()
