"""From a hospital's export, or a table made of it carelessly, to what a server receives."""

import shutil
from pathlib import Path

import polars as pl
import pytest

import medcycle
from medcycle.model.training.tensor_files import read_header
from medcycle.results import store
from tests.invented_export import SIGNERS, Export


@pytest.fixture
def table(cli, tmp_path):
    flags = Export(tmp_path / "export").add(range(60)).flags(labelled=False)
    assert cli("data", "import", *flags, "--out", "t.csv").returncode == 0
    return Path("t.csv")


def sent():
    return list(Path("runs/artifacts").rglob("*.safetensors"))


def test_an_export_trains_with_no_word_of_its_signatures(cli, table, quick_preset):
    done = cli("train", "--data", table, "--preset", quick_preset)
    assert (done.returncode, "Warning" in done.stderr) == (0, False)
    words = {*read_header(sent()[0])["words"]}
    assert "heart" in words
    assert not words & {"signed", "tamsin", "md", "cough", *map(str.lower, SIGNERS)}
    caption = " ".join(Path("runs/tables/train.tex").read_text().split())
    assert "model-labelled from their own reports by builtin-" in caption


@pytest.mark.parametrize("shared", [False, True])
def test_a_checkpoint_of_own_reports_reaches_a_server_only_when_asked(
    cli, table, remote_store, quick_preset, shared
):
    remark = " The heart of quillfeather is not enlarged."  # no pattern takes it for a name
    pl.read_csv(table).with_columns(pl.col("report") + remark).write_csv(table)
    done = cli("train", "--data", table, "--preset", quick_preset, *["--share-vocabulary"] * shared)
    assert done.returncode == 0
    assert ("--share-vocabulary" in done.stdout, bool(sent())) == (not shared, shared)
    stored = (Path("runs/mlflow.db"), *Path("runs/artifacts").rglob("*.*"))
    assert any(b"quillfeather" in file.read_bytes().lower() for file in stored) == shared

    assert isinstance(medcycle.load("train").report("export/dicom/0/b"), str)
    if not shared:
        shutil.rmtree(Path("runs", store.WITHHELD_FOLDER))
        with pytest.raises(medcycle.InputError, match="was not sent to the server"):
            medcycle.load("train")
