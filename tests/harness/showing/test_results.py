import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from mlflow import MlflowClient
from PIL import Image

from medcycle.harness.showing.publish import publish_tables
from medcycle.harness.showing.ui import backend
from medcycle.harness.tracking.client import Tracker
from medcycle.results import store
from medcycle.results.figures.arms import sweep_plots
from medcycle.results.recorded.readers import Database, Server
from medcycle.results.recorded.sweeps import choose_sweeps
from medcycle.results.tables.measurements import Measurements
from medcycle.tabular import csv_text, read_table
from tests.invented_runs import InventedStore

NAME = "ablation_representations"
FULL, WORSE = f"{NAME}/full-seed0", f"{NAME}/local_only-seed0"
SCRIPT = "<script>alert(1)</script>"
WITHOUT_TORCH = """
import sys
sys.modules.update(torch=None, torchvision=None, ray=None)
import medcycle.harness.showing.ui, medcycle.model.data.images.decode, medcycle.results.report
from medcycle.harness.cli import main
main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder, runs = tmp_path_factory.mktemp("recorded"), InventedStore({"iu_xray": 30})
    Image.new("L", (40, 50), 99).save(image := folder / "xray.png")
    runs.paper_sweep(NAME, 1, {"full": 1, "local_only": 0}, tags={store.DATA: SCRIPT})
    runs.records[1].metrics["test/iu_xray/meteor"] = float("nan")
    for key, content in runs.files.items():
        if key[1].endswith("reports.csv"):
            reports = pl.read_csv(content).with_columns(
                reference=f"={SCRIPT} " + pl.col("reference"),
                image=pl.Series([str(image), str(folder / "gone.png")] * 15),
            )
            runs.files[key] = csv_text(reports).encode()
    return runs.save(folder / "my runs")


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


def client_of(out):
    return MlflowClient(f"sqlite:///{out}/mlflow.db")


def test_published_tables_need_no_runs_and_a_mistyped_folder_stays_absent(cli):
    for command in (["tables"], ["report"], ["export"], ["ui"], ["rating-sheet", "a", "b"]):
        done = cli(*command, "--out", "typo")
        assert (done.returncode, "no runs in" in done.stderr) == (2, True)
    assert cli("tables", "--tracking-uri", "sqlite:///typo/ml.db").returncode == 2
    assert "Did you mean 'latex'" in cli("tables", "--published", "--format", "latx").stderr
    assert not list(Path().iterdir())
    assert cli("tables", "--published", "--format", "markdown").returncode == 0
    assert {path.suffix for path in contents("runs")} == {".md"}
    assert len(contents("runs/tables/papers")) == 10


def test_sql_and_mlflows_client_read_the_same_runs_over_several_pages(recorded, monkeypatch):
    client = client_of(recorded)
    search = client.search_runs
    monkeypatch.setattr(client, "search_runs", lambda *a, **k: search(*a, max_results=2, **k))
    readers = Database(recorded / "mlflow.db"), Server(client)
    by_sql, by_client = (reader.runs(store.KIND, "trial") for reader in readers)
    assert [vars(run) for run in by_sql] == [vars(run) for run in by_client]
    assert len(by_sql) == 3 and "test/iu_xray/meteor" not in by_sql[0].metrics
    for reader in readers:
        assert [p.step for p in reader.history(by_sql[0], ["loss/cm"])["loss/cm"]][-2:] == [30, 40]
        assert reader.read(by_sql[0], store.scores_file("iu_xray")) == b'{"warnings": []}'
        assert reader.read(by_sql[0], "no/such.file") is None


def test_an_export_gives_the_same_bytes_elsewhere_without_the_original_or_torch(cli, recorded):
    before = contents(recorded)
    done = cli("tables", "--out", recorded, "--to", "first")
    assert f"using the sweep {NAME} (the latest finished)" in done.stdout
    assert cli("export", "--out", recorded, "--to", "copy").returncode == 0
    assert "already exists" in cli("export", "--out", recorded, "--to", "copy").stderr
    assert contents(recorded) == before
    for content in contents(Path("copy").rename("moved")).values():
        assert b"mediastin" not in content.replace(b"cardiomediastinum", b"")
        assert content != b"weights"
    hidden = recorded.rename(recorded.with_name("hidden"))
    try:
        command = [
            sys.executable,
            "-c",
            WITHOUT_TORCH,
            "tables",
            "--out",
            "moved",
            "--to",
            "second",
        ]
        subprocess.run(command, check=True)
    finally:
        hidden.rename(recorded)
    assert contents("first") == contents("second")
    assert {path.suffix for path in contents("first")} == {".csv", ".tex", ".md", ".pdf", ".png"}
    assert "no report text" in cli("rating-sheet", FULL, WORSE, "--out", "moved").stderr


def test_the_ui_cannot_write_to_a_store_and_finds_a_moved_ones_artifacts(
    recorded, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)  # MLflow makes a folder there from the URI
    monkeypatch.setattr(
        "medcycle.harness.showing.ui.MLFLOW", ["true"]
    )  # its migration takes seconds
    client = MlflowClient(backend(Database(recorded / "mlflow.db"), tmp_path))
    run = store.find_runs(client, f"tags.`{store.KIND}` = 'sweep'")[0].info.run_id
    with pytest.raises(Exception, match="readonly"):
        client.set_tag(run, "a", "b")
    moved = shutil.copytree(recorded, tmp_path / "moved")
    uri = backend(Database(moved / "mlflow.db"), tmp_path)
    assert MlflowClient(uri).get_run(run).info.artifact_uri.startswith(moved.as_uri())
    assert contents(moved) == contents(recorded)


def test_deleted_runs_stay_out_and_a_damaged_store_is_explained(cli, recorded):
    copy = shutil.copytree(recorded, Path("runs").absolute())
    with closing(sqlite3.connect(copy / "mlflow.db")) as database, database:
        database.execute("UPDATE runs SET lifecycle_stage = 'deleted' WHERE name = 'full-seed0'")
    assert cli("tables", "--no-figures").returncode == 0
    assert pl.read_csv(f"runs/tables/{NAME}.csv")["n"].to_list()[:3] == [0, 1, 1]
    (copy / "mlflow.db").write_text("not a database, but long enough to be mistaken for one")
    assert "Cannot read the MLflow store" in cli("tables").stderr


def test_the_page_stands_alone_keeps_text_as_text_and_can_leave_patients_out(cli, recorded):
    done = cli("report", "--out", recorded, "--to", "page.html")
    page = Path("page.html").read_text()
    assert "holds patient data" in page and "--no-patient-data" in done.stderr
    assert page.count("<script") == 2, "the cases' data and their script"
    assert "=\\u003cscript" in page
    assert page.count(" src=") == page.count(' src="data:image/png;base64,')
    assert "data:image/jpeg" in page and "trachea" in page
    done = cli("report", "--out", recorded, "--to", "page.html", "--no-patient-data")
    page = Path("page.html").read_text()
    assert (done.stderr, "data:image/jpeg" in page, "trachea" in page) == ("", False, False)
    assert "holds no patient" in page and "Table 4" in page


def test_a_sweep_ends_with_the_table_that_tables_rebuilds(cli, recorded, capsys):
    with Tracker(shutil.copytree(recorded, Path("end").absolute()), None) as tracker:
        run = tracker.reader.runs(store.KIND, "sweep")[0].id
        publish_tables(tracker, run, NAME)
        logged = tracker.client.list_artifacts(run, "tables")
    shown = capsys.readouterr().out
    assert shown.startswith("\nfull won") and "cannot be judged with one seed" in shown
    cli("tables", "--out", recorded, "--to", "again", "--no-figures")
    written = contents("end/tables")
    assert len(written) == len(logged) and written.pop(Path(f"{NAME}.cells.csv"))
    assert written.items() <= contents("again").items()


def test_a_blind_sheet_and_its_table(cli, recorded, write_rows):
    draw = ["rating-sheet", FULL, WORSE, "--out", recorded, "--cases", "20"]
    assert cli(*draw).returncode == 0
    assert "already exists" in cli(*draw).stderr
    text, key = Path("ratings.csv").read_text(), json.loads(Path("ratings.key.json").read_text())
    assert "seed0" not in text and "case" not in text and ",'=<script>" in text
    assert sorted(item["first"] for item in key["items"].values()) == ["a"] * 10 + ["b"] * 10
    build = ["rating-table", "--key", "ratings.key.json"]
    assert "holds no rating" in cli(*build, "ratings.csv").stderr

    # The full model states the reference's findings, so a rater can tell it without the key.
    sheet = read_table(Path("ratings.csv"), ["item", "reference", "report_a", "report_b"])
    rows, wins = [["Second reading"], ["Comprehensiveness", "ITEM", "Faithfulness"]], 0
    for number, (item, reference, a, b) in enumerate(sheet.iter_rows()):
        findings = [t.lower().removeprefix(f"={SCRIPT} ").split("mediastin")[0] for t in (a, b)]
        right = [f"{text}mediastin" == reference.lower()[27 : 36 + len(text)] for text in findings]
        wins += right[0] != right[1]
        answer = "Tie" if right[0] == right[1] else " A" if right[0] else "b"
        rows.append(["tie" if number < 5 else "", item, answer])
    assert cli(*build, write_rows(Path("one.csv"), rows)).returncode == 0
    table = pl.read_csv("runs/tables/papers/kgae_table3.measured.csv")
    assert wins > 10
    assert table.select("ratings", "Loss", "Tie", "Win").rows() == [
        (20, 0, 100 - 5 * wins, 5 * wins),
        (5, 0, 100, 0),
    ]
    for fault, message in [
        (["", rows[2][1], "a"], "repeats"),
        (["", "s000000-0001", "a"], "No key knows"),
    ]:
        assert message in cli(*build, write_rows(Path("bad.csv"), [*rows, fault])).stderr
    rows[2][2] = "both"
    assert "not A, B or tie" in cli(*build, write_rows(Path("bad.csv"), rows)).stderr
    assert "named twice" in cli(*build, "one.csv", "./one.csv").stderr
    # "A" would match no answer, and so count every win as a loss.
    for fault in ({"items": {item: {"first": "A"}}}, {"items": {item: {}}}, {"names": [1, 2]}):
        Path("ratings.key.json").write_text(json.dumps(key | fault))
        assert "is not a key" in cli(*build, "one.csv").stderr


def test_a_real_search_inside_arms_gives_tables_and_a_recipe_that_runs(sweep, cli):
    done, sweeps = sweep(
        "arms: {a: {}, b: {loss.cyc: 0}}\ntrials: 1\nfinalists: 1\nseeds: 1\n"
        "objective: [findings_lift, bleu_4]\ntable: {rows: [loss.cyc], metrics: [rouge_l]}\n"
        "search: {loss.cm: {low: 1, high: 5}, decoder.rescale: {choices: [true, false]}}"
    )
    assert done.returncode == 0
    assert pl.read_csv("runs/tables/mine.csv")["arm"].to_list() == ["a", "b"]
    finalists = pl.read_csv("runs/tables/mine.finalists.csv").filter(arm="b", kind="measured")
    row = finalists.filter(~pl.col("row").str.contains("baseline")).row(0, named=True)
    runs = sweeps["mine"].values()
    (run,) = (run.data for run in runs if run.data.tags.get(store.FINALIST_OF) == row["row"])
    assert (row["arm"], row["loss.cyc"]) == ("b", 0)
    assert f"| {run.params['decoder.rescale']} |" in Path("runs/tables/mine.md").read_text()
    assert row["rouge_l"] == run.metrics["test/iu_xray/rouge_l"]
    plots = sweep_plots(Measurements(choose_sweeps(Database(Path("runs/mlflow.db")))[0]))
    assert len(plots) == 2, "a search of one trial gets no plot of its own"

    recipe = ["--recipe", "runs/tables/mine.b.best.yaml", "--set", "seed=1"]
    again = sweep("arms: {best: {}}", *recipe, "--name", "again")
    rerun = [one.data.params for one in runs if one.data.tags.get(store.ROLE) == "finalist"]
    params = again[1]["again"]["best-seed1"].data.params
    assert params in rerun and params["loss.cyc"] == run.params["loss.cyc"]


def test_a_space_with_no_finished_trial_is_not_left_out_in_silence(cli, monkeypatch):
    runs = InventedStore()
    for name in ("first", "second"):
        sweep = runs.sweep(name, {"a": {}}, space="mine", status="FAILED")
        runs.trial(sweep, "a", 0.5, status="FAILED")
    monkeypatch.setattr("medcycle.harness.commands.showing.open_reader", lambda *_: runs)
    done = cli("tables", "--format", "markdown")
    assert done.stderr == "Warning: second is left out: no sweep of mine has a finished trial.\n"
