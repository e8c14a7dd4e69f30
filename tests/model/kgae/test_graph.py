import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medcycle.errors import InputError
from medcycle.model.kgae.graph import Graph, Node, finding_phrases

REPORTS = [
    "The lungs are clear. No pneumothorax. No pneumothorax.",
    "Lungs are clear. There is no pneumothorax. Mild cardiomegaly.",
    "No pneumothorax. Mild cardiomegaly.",
    "Hiatal hernia.",
]


@pytest.mark.parametrize(
    ("report", "abnormal", "normal"),
    [
        ("The heart is enlarged.", {"enlarged heart size"}, set()),
        ("There is bibasilar consolidation.", {"bibasilar consolidation"}, set()),
        ("Pleural effusions are seen.", {"pleural effusion"}, set()),
        ("Heart size is within normal limits.", set(), {"heart size is normal"}),
        ("Normal heart size.", set(), {"heart size is normal"}),
        ("The lungs are well expanded and clear.", set(), {"lungs are clear"}),
        ("The lungs are not clear.", set(), set()),
        ("The heart is not enlarged.", set(), {"no enlarged heart size"}),
        (
            "No pneumothoraces or pleural effusion.",
            set(),
            {"no pneumothorax", "no pleural effusion"},
        ),
        ("no masses edema or opacities .", set(), {"no mass", "no edema", "no opacity"}),
        ("No edema, but a small left effusion.", {"small left effusion"}, {"no edema"}),
        (
            "Calcified granulomas. Degenerative changes.",
            {"calcified granuloma", "degenerative change"},
            set(),
        ),
        ("This may be XXXX pneumonia.", {"possible pneumonia"}, set()),
        ("Evaluate for pneumonia. Two views of the chest.", set(), set()),
        ("", set(), set()),
    ],
)
def test_phrases(report, abnormal, normal):
    assert finding_phrases(report) == {(p, True) for p in abnormal} | {(p, False) for p in normal}


WORDS = "no not the is are and or heart enlarged normal clear calcified tip in effusions mild ."


@given(st.lists(st.sampled_from([*WORDS.split(), "atelectasisscarring", "mediastinum"])))
@settings(max_examples=200)
def test_any_words_give_well_formed_phrases(words):
    for text, abnormal in finding_phrases(" ".join(words)):
        assert text and text == " ".join(text.split())
        assert abnormal != (text.startswith("no ") or text.endswith(("normal", "clear")))


def test_nodes_are_the_most_frequent_phrases_and_edges_count_shared_reports():
    graph = Graph.from_reports(REPORTS, 3)
    assert graph.nodes == (
        Node("no pneumothorax", False, 3),
        Node("lungs are clear", False, 2),
        Node("mild cardiomegaly", True, 2),
    )
    assert graph.together.tolist() == [[0, 2, 2], [2, 0, 1], [2, 1, 0]]
    assert graph.edges("row")[1].tolist() == pytest.approx([2 / 3, 0, 1 / 3])
    assert graph.edges("symmetric")[1].tolist() == pytest.approx([2 / 12**0.5, 0, 1 / 3])
    assert Graph.from_reports(REPORTS[::-1], 3).to_json() == graph.to_json()


@pytest.mark.parametrize("normalise", ["row", "symmetric"])
def test_a_lone_node_has_no_edges(normalise):
    graph = Graph.from_reports(REPORTS, 200)
    assert graph.nodes[3:] == (Node("hiatal hernia", True, 1),)
    assert graph.edges(normalise)[3].tolist() == [0] * 4


def test_reports_without_findings_are_refused():
    with pytest.raises(InputError, match="no finding"):
        Graph.from_reports(["Sin hallazgos.", ""], 200)


def test_an_exported_graph_reads_back():
    graph = Graph.from_reports(REPORTS, 200)
    again = Graph.from_json(graph.to_json(), "it")
    assert again.nodes == graph.nodes
    assert np.array_equal(again.together, graph.together)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"phrase": "no pneumothorax", "with": {}}, "repeated"),
        ({"with": {"fracture": 1}}, "lacks 'fracture'"),
        ({"with": {"hiatal hernia": 1}}, "loop"),
        ({"with": {"lungs are clear": -1}}, "-1 is not a count"),
        ({"with": {"lungs are clear": 10**30}}, "not a graph"),
        ({"with": []}, "not a graph"),
        ({"reports": "3"}, "'3' is not a count"),
        ({"abnormal": "no"}, "neither true nor false"),
    ],
)
def test_a_damaged_node_is_refused(change, message):
    stored = json.loads(Graph.from_reports(REPORTS, 200).to_json())
    stored["nodes"][3] |= change
    with pytest.raises(InputError, match=message):
        Graph.from_json(json.dumps(stored), "it")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,report", "not a graph"),
        ("[]", "not a graph"),
        ('{"format": 1, "nodes": []}', "0 nodes"),
        ('{"format": 2}', "newer"),
    ],
)
def test_another_file_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        Graph.from_json(text, "it")
