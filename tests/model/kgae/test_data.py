from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from medcycle.errors import InputError
from medcycle.harness.plan.data_flags import Sources, read_corpus
from medcycle.model.data.corpus.parts import ImageSource, ReportSource
from medcycle.model.data.findings import Finding, pack
from medcycle.model.data.prepare import prepare
from medcycle.model.kgae.config import LabelSettings
from medcycle.model.kgae.graph import Graph
from medcycle.model.labels.schema import OBSERVATIONS
from medcycle.model.methods import build_config, check
from medcycle.model.training.shared_labels import (
    check_schemas,
    positive_weights,
    shared_label_needs,
    shared_labels,
)
from tests.conftest import TINY
from tests.prepared import Setup

OWN = LabelSettings(reports="data")


def labelled(image_schema, images, report_schema="", reports=(None,), text="", own=False):
    """A selection with these labels. A row is terms such as "mass/lung;edema", or None."""

    def source(kind, schema, rows, own=False, **columns):
        terms = [row and [term.split("/") for term in row.split(";")] for row in rows]
        cells = [
            None if row is None else pack(Finding(n, tuple(q)) for n, *q in row) for row in terms
        ]
        table = pl.DataFrame({"labels": cells}, {"labels": pl.String})
        table = table.with_columns(**{name: pl.lit(cell) for name, cell in columns.items()})
        return kind(name="one", schema=schema, own=own, table=table, digest="")

    return {
        "images": source(ImageSource, image_schema, images, own, patient="p"),
        "reports": (source(ReportSource, report_schema, reports, report=text),),
    }


@pytest.fixture
def labels_of(inputs):
    """Checks the schemas of some labelled rows, and returns their shared labels."""

    def read(rows, settings):
        setup = inputs()
        selection = replace(setup.selection, **rows)
        files = setup.selection.images.table.select("path", "key")[: selection.image_count]
        table = selection.images.table.drop("path", "key", strict=False).hstack(files)
        selection = replace(selection, images=replace(selection.images, table=table))
        check_schemas(selection, settings)
        needs = shared_label_needs(selection, settings)
        return shared_labels(prepare(selection, setup.config, needs), settings)

    return read


def names(labels):
    return [{name for name, y in zip(OBSERVATIONS, row, strict=True) if y} for row in labels]


def test_images_and_reports_get_the_same_14_columns(labels_of):
    text = "Small effusion. Possible pneumonia. No edema."
    given = labelled("chexpert", ["edema;fracture", "", "support devices"], text=text)
    assert [*map(names, labels_of(given, LabelSettings()))] == [
        [{"Edema", "Fracture"}, {"No Finding"}, {"No Finding", "Support Devices"}],
        [{"Pleural Effusion"}],
    ]


def test_the_data_sets_labels_are_used_when_asked_for(labels_of):
    given = labelled("mesh", ["mass/lung/left", "scoliosis"], "chexpert", ["edema"], "Effusion.")
    assert [*map(names, labels_of(given, OWN))] == [
        [{"Lung Lesion"}, {"No Finding"}],
        [{"Edema"}],
    ]


def test_what_is_unknown_is_neither_normal_nor_a_negative(labels_of):
    given = labelled("chexpert", ["edema", "", None], own=True)
    images, edema = labels_of(given, LabelSettings())[0], OBSERVATIONS.index("Edema")
    np.testing.assert_array_equal(images[:, [0, edema]], [[0, 1], [np.nan, 0], [np.nan] * 2])
    assert np.isnan(np.delete(images, [0, edema], axis=1)).all()
    assert positive_weights(images, 1)[edema] == 1


def test_any_schema_serves_if_both_sides_have_it(labels_of):
    given = labelled("own-1", ["drusen", ""], "own-1", ["bleed;drusen"])
    images, reports = labels_of(given, OWN)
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
def test_schemas_that_cannot_share_a_classifier_are_refused(labels_of, given, settings, message):
    with pytest.raises(InputError, match=message):
        labels_of(given, settings)


def test_the_graph_comes_from_the_training_reports_alone(prepared, inputs):
    expected = Graph.from_reports(inputs().selection.report_texts, 9)
    for share in (0, 1):
        assert prepared({"pairs.share": share})[0].nodes.graph.to_json() == expected.to_json()


def test_no_phrase_of_a_validation_or_test_report_is_a_node(inputs, iu_copy, tmp_path):
    table = iu_copy / "indiana_reports.csv"
    rows = table.read_text().splitlines()
    for uid in range(1, 61):
        rows[uid] = f"{uid},normal,,{'Scoliosis' if uid <= 40 else 'Hernia'}.,Unread."
    table.write_text("\n".join(rows))
    config = inputs({"graph.nodes": 200, "data.reports": "all", "pairs.share": 1}).config
    given = Setup(read_corpus(Sources(data=iu_copy), tmp_path / "cache"), config)
    assert "Hernia." in given.corpus.val.references
    network, _ = given.started()
    phrases = [node.phrase for node in network.nodes.graph.nodes]
    assert "scoliosis" in phrases and "hernia" not in phrases


def test_a_graph_from_a_file_is_cut_to_size(prepared, tmp_path):
    file = tmp_path / "graph.json"
    file.write_text(Graph.from_reports(["Scoliosis. Hernia. Copd.", "Hernia."], 9).to_json())
    network, _ = prepared({"graph.file": str(file), "graph.nodes": 2})
    assert [node.phrase for node in network.nodes.graph.nodes] == ["hernia", "copd"]
    assert network.nodes(network.words).isfinite().all()


@pytest.fixture
def two_report_sets(inputs):
    """A selection with one report of another data set before its own."""
    selection = inputs().selection
    (own,) = selection.reports
    table = own.table[:1].with_columns(report=pl.lit("Hernia."), labels=pl.lit("edema"))
    other = replace(own, name="mimic_cxr", schema="chexpert", table=table)
    return replace(selection, reports=(other, own))


def test_the_graph_and_the_last_epochs_may_each_use_one_report_set(inputs, two_report_sets):
    changes = {"graph.reports": "mimic_cxr", "stages.adapt_epochs": 1}
    network, streams = inputs(changes).started(two_report_sets)
    assert [node.phrase for node in network.nodes.graph.nodes] == ["hernia"]
    assert len(streams["reports"]) == len(two_report_sets.report_texts)
    for name, expected in (("main", False), ("", True), ("iu_xray, mimic_cxr", True)):
        network, _ = inputs({"graph.reports": name, "graph.nodes": 200}).started(two_report_sets)
        assert ("hernia" in [node.phrase for node in network.nodes.graph.nodes]) == expected
    target, every = streams["target_reports"].columns, streams["reports"].columns
    np.testing.assert_array_equal(target["report_labels"], every["report_labels"][1:])
    np.testing.assert_array_equal(target["reports"].tokens, every["reports"].tokens[1:])


def test_each_report_sets_labels_are_read_in_its_own_schema(labels_of, two_report_sets):
    other, own = two_report_sets.reports
    coded = replace(own, table=own.table[:1].with_columns(labels=pl.lit("nodule\tleft")))
    assert names(labels_of({"reports": (other, coded)}, OWN)[1]) == [{"Edema"}, {"Lung Lesion"}]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"graph.reports": "iu_xray, mimic_cxr"}, "mimic_cxr.*data.reports"),
        ({"graph.file": "absent.json"}, "Cannot read absent.json"),
    ],
)
def test_a_graph_that_cannot_be_had_is_refused_before_training(inputs, changes, message):
    with pytest.raises(InputError, match=message):
        inputs(changes).check()


def test_adapting_needs_the_validated_sets_reports(inputs, two_report_sets):
    others = replace(two_report_sets, reports=two_report_sets.reports[:1])
    with pytest.raises(InputError, match=r"data\.reports=all"):
        check(others, inputs({"stages.adapt_epochs": 1}).config)


def test_the_graph_is_built_once_for_all_trials(invented_iu, tmp_path, monkeypatch):
    corpus, built, build = read_corpus(Sources(data=invented_iu), tmp_path), [], Graph.from_reports
    monkeypatch.setattr(Graph, "from_reports", lambda *given: built.append(1) or build(*given))

    def graph(**changes):
        inputs = Setup(corpus, build_config(TINY | {"method": "kgae", **changes}))
        network, _ = inputs.started()
        return network.nodes.graph.to_json()

    assert graph() == graph(seed=1) != graph(**{"graph.nodes": 2})
    assert len(built) == 2
