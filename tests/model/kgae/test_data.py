from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from medcycle.errors import InputError
from medcycle.harness.plan.data_flags import Sources, read_corpus
from medcycle.model.data.inputs import Inputs
from medcycle.model.data.observations import known_labels
from medcycle.model.data.records import Finding
from medcycle.model.data.shared_labels import check_schemas, positive_weights, shared_labels
from medcycle.model.kgae.config import LabelSettings
from medcycle.model.kgae.graph import Graph
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import OBSERVATIONS, POSITIVE
from medcycle.model.methods import build_config, build_network, check, prepare
from tests.conftest import TINY

OWN = LabelSettings(reports="data")


def labelled(image_schema, images, report_schema="", reports=(None,), text="", own=False):
    """The part of Inputs that labels are read from. A row is terms such as "mass/lung;edema"."""

    def record(row):
        terms = [term.split("/") for term in (row or "").split(";") if term]
        findings = None if row is None else [Finding(name, tuple(rest)) for name, *rest in terms]
        return SimpleNamespace(findings=findings, text=text, source="one")

    images, reports = [*map(record, images)], [*map(record, reports)]
    return SimpleNamespace(
        label_schema=image_schema,
        label_names={finding.name for image in images for finding in image.findings or ()},
        image_labels=known_labels([i.findings for i in images], image_schema, own=own),
        report_labels=known_labels([r.findings for r in reports], report_schema),
        images=images,
        report_schemas={"one": report_schema},
        reports=reports,
        report_observations=load_labeller().label([text] * len(reports)) == POSITIVE,
    )


def names(labels):
    return [{name for name, y in zip(OBSERVATIONS, row, strict=True) if y} for row in labels]


def test_images_and_reports_get_the_same_14_columns():
    text = "Small effusion. Possible pneumonia. No edema."
    given = labelled("chexpert", ["edema;fracture", "", "support devices"], text=text)
    check_schemas(given, LabelSettings())
    assert [*map(names, shared_labels(given, LabelSettings()))] == [
        [{"Edema", "Fracture"}, {"No Finding"}, {"No Finding", "Support Devices"}],
        [{"Pleural Effusion"}],
    ]


def test_the_data_sets_labels_are_used_when_asked_for():
    given = labelled("mesh", ["mass/lung/left", "scoliosis"], "chexpert", ["edema"], "Effusion.")
    check_schemas(given, OWN)
    assert [*map(names, shared_labels(given, OWN))] == [
        [{"Lung Lesion"}, {"No Finding"}],
        [{"Edema"}],
    ]


def test_what_is_unknown_is_neither_normal_nor_a_negative():
    given = labelled("chexpert", ["edema", "", None], own=True)
    images, edema = shared_labels(given, LabelSettings())[0], OBSERVATIONS.index("Edema")
    np.testing.assert_array_equal(images[:, [0, edema]], [[0, 1], [np.nan, 0], [np.nan] * 2])
    assert np.isnan(np.delete(images, [0, edema], axis=1)).all()
    assert positive_weights(images, 1)[edema] == 1


def test_any_schema_serves_if_both_sides_have_it():
    given = labelled("own-1", ["drusen", ""], "own-1", ["bleed;drusen"])
    check_schemas(given, OWN)
    images, reports = shared_labels(given, OWN)
    assert images.tolist() == [[0, 1] + [0] * 12, [0] * 14]
    assert reports.tolist() == [[1, 1] + [0] * 12]


@pytest.mark.parametrize(
    ("given", "settings", "message"),
    [
        (labelled("padchest", [""]), LabelSettings(), "'padchest'.*'chexpert'.*method=medcycle"),
        (labelled("nih", [""], "mesh", [""]), OWN, "'nih'.*'mesh'.*method=medcycle"),
        (labelled("mesh", [""], "own-1", [""]), OWN, "method=medcycle"),
        (labelled("own-1", [""], "own-1", [""]), LabelSettings(), "labels.reports=data"),
        (labelled("chexpert", [""]), OWN, "labels.reports=labeller"),
        (labelled("own-1", list("abcdefghijklmno"), "own-1", [""]), OWN, "labels.classes=15"),
    ],
)
def test_schemas_that_cannot_share_a_classifier_are_refused(given, settings, message):
    with pytest.raises(InputError, match=message):
        check_schemas(given, settings)


def test_the_graph_comes_from_the_training_reports_alone(prepared, inputs):
    expected = Graph.from_reports([report.text for report in inputs().reports], 9)
    for share in (0, 1):
        assert prepared({"pairs.share": share})[0].nodes.graph.to_json() == expected.to_json()


def test_no_phrase_of_a_validation_or_test_report_is_a_node(inputs, iu_copy, tmp_path):
    table = iu_copy / "indiana_reports.csv"
    rows = table.read_text().splitlines()
    for uid in range(1, 61):
        rows[uid] = f"{uid},normal,,{'Scoliosis' if uid <= 40 else 'Hernia'}.,Unread."
    table.write_text("\n".join(rows))
    config = inputs({"graph.nodes": 200, "data.reports": "all", "pairs.share": 1}).config
    given = Inputs(
        read_corpus(Sources(data=iu_copy), tmp_path / "cache"), config, tmp_path / "cache"
    )
    assert "Hernia." in given.corpus.val.references
    prepare(given, network := build_network(config, len(given.vocabulary)))
    phrases = [node.phrase for node in network.nodes.graph.nodes]
    assert "scoliosis" in phrases and "hernia" not in phrases


def test_a_graph_from_a_file_is_cut_to_size(prepared, tmp_path):
    file = tmp_path / "graph.json"
    file.write_text(Graph.from_reports(["Scoliosis. Hernia. Copd.", "Hernia."], 9).to_json())
    network, _ = prepared({"graph.file": str(file), "graph.nodes": 2})
    assert [node.phrase for node in network.nodes.graph.nodes] == ["hernia", "copd"]
    assert network.nodes(network.words).isfinite().all()


@pytest.fixture
def two_report_sets(inputs, monkeypatch):
    own = list(inputs().reports)
    other = replace(own[0], text="Hernia.", source="mimic_cxr", findings=(Finding("edema"),))
    monkeypatch.setattr(Inputs, "reports", [other, *own])
    monkeypatch.setattr(Inputs, "report_schemas", {"mimic_cxr": "chexpert", "iu_xray": "mesh"})
    return own


def test_the_graph_and_the_last_epochs_may_each_use_one_report_set(prepared, two_report_sets):
    network, streams = prepared({"graph.reports": "mimic_cxr", "stages.adapt_epochs": 1})
    assert [node.phrase for node in network.nodes.graph.nodes] == ["hernia"]
    assert len(streams["target_reports"]) == len(streams["reports"]) - 1 == len(two_report_sets)
    for name, expected in (("main", False), ("", True), ("iu_xray, mimic_cxr", True)):
        graph = prepared({"graph.reports": name, "graph.nodes": 200})[0].nodes.graph
        assert ("hernia" in [node.phrase for node in graph.nodes]) == expected
    labels = [streams[name].columns["report_labels"] for name in ("target_reports", "reports")]
    assert (labels[0] == labels[1][1:]).all()


def test_each_report_sets_labels_are_read_in_its_own_schema(inputs, two_report_sets, monkeypatch):
    coded = replace(two_report_sets[0], findings=(Finding("nodule", ("left",)),))
    monkeypatch.setattr(Inputs, "reports", [inputs().reports[0], coded])
    assert names(shared_labels(inputs(), OWN)[1]) == [{"Edema"}, {"Lung Lesion"}]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"graph.reports": "iu_xray, mimic_cxr"}, "mimic_cxr.*data.reports"),
        ({"graph.file": "absent.json"}, "Cannot read absent.json"),
    ],
)
def test_a_graph_that_cannot_be_had_is_refused_before_training(inputs, changes, message):
    with pytest.raises(InputError, match=message):
        check(inputs(changes))


def test_adapting_needs_the_validated_sets_reports(inputs, monkeypatch):
    monkeypatch.setattr(Inputs, "report_schemas", {"mimic_cxr": "chexpert"})
    with pytest.raises(InputError, match=r"data\.reports=all"):
        check(inputs({"stages.adapt_epochs": 1}))


def test_the_graph_is_built_once_for_all_trials(invented_iu, tmp_path, monkeypatch):
    corpus, built, build = read_corpus(Sources(data=invented_iu), tmp_path), [], Graph.from_reports
    monkeypatch.setattr(Graph, "from_reports", lambda *given: built.append(1) or build(*given))

    def graph(**changes):
        inputs = Inputs(corpus, build_config(TINY | {"method": "kgae", **changes}), tmp_path)
        prepare(inputs, network := build_network(inputs.config, len(inputs.vocabulary)))
        return network.nodes.graph.to_json()

    assert graph() == graph(seed=1) != graph(**{"graph.nodes": 2})
    assert len(built) == 2
