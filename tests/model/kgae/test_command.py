import json

import pytest

from medcycle.model.checkpoints import Checkpoint
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.methods import build_network

START = {"stage": "decoder", "epoch": 1, "step": 1}


@pytest.fixture
def reports(tmp_path):
    file = tmp_path / "reports.csv"
    file.write_text("My reports\nID;Report\n1;Hernia. No edema.\n\n2;No edema.\n")
    return file


def test_a_graph_is_built_from_a_file_of_reports_exported_and_read(cli, reports):
    assert cli("graph", "export", reports, "--out", "graph.json").returncode == 0
    lines = [
        " ".join(line.split()) for line in cli("graph", "show", "graph.json").stdout.splitlines()
    ]
    assert lines[1:] == ["no edema normal 2 hernia (1)", "hernia abnormal 1 no edema (1)"]
    assert len(json.loads(cli("graph", "export", "graph.json", "--nodes", 1).stdout)["nodes"]) == 1


def test_a_data_set_gives_its_training_reports_only(cli, iu_copy):
    before = cli("graph", "export", iu_copy).stdout
    table = iu_copy / "indiana_reports.csv"
    rows = table.read_text().splitlines()
    rows[41:61] = [f"{uid},normal,,Hernia.,Unread." for uid in range(41, 61)]
    table.write_text("\n".join(rows))
    assert cli("graph", "export", iu_copy).stdout == before
    assert "no pneumothorax" in before


def test_a_table_with_splits_gives_its_training_reports_only(cli, reports):
    reports.write_text("report,Split\nNo edema.,Train\nHernia.,test\nFracture.,val\n")
    nodes = json.loads(cli("graph", "export", reports).stdout)["nodes"]
    assert [node["phrase"] for node in nodes] == ["no edema"]


def test_a_checkpoint_gives_the_graph_it_was_trained_on(cli, prepared, inputs, tmp_path):
    network, given = prepared()[0], inputs()
    saved = Checkpoint(network=network, config=given.config, vocabulary=given.vocabulary, **START)
    saved.save(tmp_path / "model")
    assert cli("graph", "export", "model").stdout == network.nodes.graph.to_json()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "does not exist"),
        (["medcycle"], "has no graph"),
        (["reports.csv", "--nodes", "0"], "at least 1"),
        (["reports.csv", "--out", "reports.csv"], "exists"),
        (["reports.csv", "--out", "absent/graph.json"], "Cannot write"),
    ],
)
def test_bad_input_is_refused(cli, reports, tiny_config, tmp_path, arguments, message):
    config, words = tiny_config(), Vocabulary(["a"])
    other = Checkpoint(
        network=build_network(config, words), config=config, vocabulary=words, **START
    )
    other.save(tmp_path / "medcycle")
    done = cli("graph", "export", *arguments)
    assert done.returncode == 2 and message in done.stderr
    assert reports.read_text().startswith("My reports")
