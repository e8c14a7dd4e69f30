"""The two promises: what the release stored still opens, and what was written against it runs."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import polars as pl
import pytest
import yaml

from tests import release
from tests.invented import write_iu

SMALL = ["--preset", "smoke", "--set", "train.batch_size=4", "--set", "train.epochs=6"]
SPACES = {
    "methods": {
        "arms": {
            "medcycle": {},
            "cued": {"loss.label": 1, "loss.expand": 1, "text.cues": True},
            "kgae": {"method": "kgae"},
            "paired": {"method": "kgae", "start_from": "kgae", "pairs.share": 0.5},
        },
        "seeds": 2,
    },
    "own": {"arms": {"full": {}, "no_cm": {"loss.cm": 0}}},
    "search": {
        "search": {"loss.cm": {"low": 1, "high": 5}},
        "sampler": "random",
        "trials": 6,
        "finalists": 1,
    },
}
SURFACE = """
import json, pathlib, medcycle, typer.main
from medcycle.harness.cli import app
from medcycle.model.methods import build_config

def flags(command, name):
    found = {name: dict.fromkeys(o for p in command.params for o in p.opts + p.secondary_opts)}
    for word, inner in getattr(command, "commands", {}).items():
        found |= flags(inner, f"{name} {word}")
    return found

shipped = pathlib.Path(medcycle.__path__[-1], "search_spaces")
print(json.dumps({
    "flags": flags(typer.main.get_command(app), "medcycle"),
    "defaults": {name: build_config({"method": name}).flat() for name in ("medcycle", "kgae")},
    "shipped": dict.fromkeys(str(file.relative_to(shipped)) for file in shipped.rglob("*.yaml")),
}))
"""
CALLS = """
import json, sys, medcycle
runs, *images = sys.argv[1:]
assert isinstance(medcycle.__version__, str)
try:
    medcycle.load("absent", runs=runs)
except medcycle.InputError:
    names = ["methods", *(f"methods/{arm}-seed0" for arm in ("medcycle", "cued", "kgae", "paired"))]
    models = {name: medcycle.load(name, runs=runs, tracking_uri=None) for name in names}
    models["folder"] = medcycle.load(f"{runs}/sweeps/methods/trials/0000/checkpoint")
    print(json.dumps({n: [m.report(images[0]), *m.reports(images)] for n, m in models.items()}))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    write_iu(folder / "iu")
    release.write_own_table(folder / "own")
    for name, space in SPACES.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(space, sort_keys=False))
    return folder


@pytest.fixture(scope="module")
def new(folder):
    return release.Version(release.ROOT, folder)


@pytest.fixture(scope="module")
def old(folder):
    """The release, after it has filled `then`. Today's code gets the copy `now`."""
    old = release.released(folder / "source", folder)
    old(*sweep("methods", "then"))
    old(*sweep("own", "then"))
    old("evaluate", "methods", "--uncertain", "positive", "--out", "then")
    with old.start("-m", "medcycle", *sweep("search", "then"), stdout=subprocess.DEVNULL) as driver:
        while not (folder / "then/sweeps/search/record/0003.json").exists():
            assert driver.poll() is None
            time.sleep(0.05)
        driver.terminate()
    shutil.copytree(folder / "then", folder / "now")
    return old


def sweep(name, out):
    data = "own/table.csv" if name == "own" else "iu"
    return ["sweep", "--space", f"{name}.yaml", "--data", data, *SMALL, "--out", out]


def test_the_commands_flags_settings_and_shipped_files_are_all_there(old, new):
    release.assert_holds(*(json.loads(one.python("-c", SURFACE).stdout) for one in (new, old)))


def test_the_status_is_the_same(old, new):
    before = release.status(old, "then")
    assert [sweep["state"] for sweep in before] == ["finished", "finished", "interrupted"]
    release.assert_holds(release.status(new, "now"), before)


@pytest.mark.parametrize("chosen", [[], ["--sweep", "methods-evaluation"]])
def test_the_tables_have_the_same_files_and_figures(old, new, tmp_path, chosen):
    old("tables", "--out", "then", "--to", tmp_path / "old", *chosen)
    new("tables", "--out", "now", "--to", tmp_path / "new", *chosen)
    files = [file.relative_to(tmp_path / "old") for file in (tmp_path / "old").rglob("*.*")]
    assert [file for file in files if not (tmp_path / "new" / file).exists()] == []
    tables = [f for f in files if f.suffix == ".csv" and f.parent.name != "all"]
    assert len(tables) > 10
    for file in tables:
        ours, theirs = (pl.read_csv(tmp_path / side / file) for side in ("new", "old"))
        numbers = theirs.select(pl.nth(0), pl.selectors.numeric() - pl.selectors.first())
        release.assert_holds(ours.to_dicts(), numbers.to_dicts(), str(file))


def test_each_methods_checkpoint_writes_the_same_reports(old, new, folder):
    images = sorted(folder.glob("iu/images/5*"))
    before = json.loads(old.python("-c", CALLS, "then", *images).stdout)
    assert len({report for reports in before.values() for report in reports}) > 3
    assert json.loads(new.python("-c", CALLS, "now", *images).stdout) == before


def test_the_stored_mlflow_model_loads(old, new, folder):
    script = """
import pathlib, sys, mlflow.pyfunc, pandas, medcycle
rows = pandas.DataFrame({"image": [pathlib.Path(sys.argv[2]).read_bytes()]})
served = mlflow.pyfunc.load_model(sys.argv[1]).predict(rows)["report"][0]
assert served == medcycle.load(sys.argv[1]).report(sys.argv[2])
print(served)
"""
    model, image = min(folder.glob("now/artifacts/*/*/model")), min(folder.glob("iu/images/*"))
    assert (
        new.python("-c", script, model, image).stdout
        == old.python("-c", script, model, image).stdout
    )


@pytest.mark.parametrize("name", ["methods", "own"])
@pytest.mark.parametrize("flags", [[], ["--set", "generate.batch_size=5"]], ids=["stored", "anew"])
def test_the_sweeps_evaluate_to_their_own_scores(old, new, folder, name, flags):
    again = f"{name}-{len(flags)}"
    new("evaluate", name, "--out", "now", "--name", again, *flags)
    found, stored = (folder / f"now/tables/{stem}.csv" for stem in (again, name))
    assert release.language_scores(found) == release.language_scores(stored)


def test_the_search_resumes_in_its_copy_to_the_same_end(old, new, folder):
    def contents():
        return {f: f.read_bytes() for f in (folder / "then").rglob("*") if f.is_file()}

    before = contents()
    assert "its snapshot runs instead" in new(*sweep("search", "now"), "--resume").stdout
    assert contents() == before
    old(*sweep("search", "then"), "--resume")
    for table in ("search.csv", "search.finalists.csv"):
        ours, theirs = (release.figures(folder / out / "tables" / table) for out in ("now", "then"))
        assert ours == theirs
    new("evaluate", "search", "--out", "now")


def test_a_script_of_the_releases_commands_runs(old, new, folder):
    script = Path(__file__).with_name("release_commands.txt").read_text().splitlines()
    for line in (line for line in script if line and not line.startswith("#")):
        command, _, made = line.partition(" -> ")
        new(*command.split())
        assert all((folder / file).exists() for file in made.split()), line
    score = ["score", "--predictions", "train.csv", "--references", "train.csv", "--json"]
    ours, theirs = (json.loads(one(*score).stdout) for one in (new, old))
    assert ours.keys() >= theirs.keys() and ours["metrics"].keys() >= theirs["metrics"].keys()
