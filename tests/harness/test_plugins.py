"""Users' own losses, methods and metrics, from the shipped examples to the ways they go wrong."""

import json
import shutil
from pathlib import Path

import optuna
import polars as pl
import pytest

import medcycle
from medcycle.harness import plugins
from medcycle.harness.disk.source import Source
from medcycle.model.methods import build_config, method_names
from medcycle.results import store

EXAMPLES = Path(__file__).parents[2] / "examples"
LOSS, METHOD, METRIC = (EXAMPLES / f"{name}.py" for name in ("loss", "method", "metric"))
HEAD = "import medcycle, numpy, torch\n"
LEARNER = (
    "@medcycle.method\nclass Mine:\n def learn(self, data): {}\n def write(self, x): return {}"
)


def saved(code, name="mine.py"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(HEAD + code)
    return name


def test_the_examples_show_in_one_table_which_builds_without_them(sweep, cli, invented_iu, runs_in):
    method = shutil.copy(METHOD, ".")
    space = f"""
    plugins: [method.py, {METRIC}]
    arms: {{pulled: {{loss.pull: 0.5}}, nearest: {{method: nearest, options.size: 64}}}}
    table: {{ticks: {{loss.cm: L_cm}}}}
    """
    done, sweeps = sweep(space, "--plugin", LOSS)
    runs, table = sweeps["mine"], pl.read_csv("runs/tables/mine.csv")
    assert (done.returncode, "L_pull" in done.stdout, "L_expand" in done.stdout) == (0, True, False)
    assert runs["pulled-seed0"].data.metrics["loss/pull"] > 0
    assert len(json.loads(runs["nearest-seed0"].data.tags[store.PLUGINS])) == 3
    run = runs["nearest-seed0"].info.run_id
    written = pl.read_csv(next(Path("runs").rglob(f"{run}/*/test/*/reports.csv")))
    words = written["report"].str.count_matches(r"\S+").mean()
    assert table.select("word_count", "copied_share").row(1) == pytest.approx((words, 1))
    cell = pl.read_csv("runs/tables/mine.cells.csv").filter(row="nearest", metric="word_count")
    assert 1 < cell["low"][0] < words < cell["high"][0]

    Path(method).write_text("raise SystemExit('it was run')")
    assert cli("tables", "--to", "again").returncode == cli("report").returncode == 0
    assert pl.read_csv("again/mine.csv").equals(table)
    image = written["image"][0]
    for command in (["generate", "mine/nearest-seed0", image], ["evaluate", "mine"]):
        refused = cli(*command)
        assert (refused.returncode, f"--plugin {Path.cwd()}/method.py" in refused.stderr) == (
            2,
            True,
        )
    assert medcycle.load("mine/pulled-seed0").report(image), "a loss plays no part in writing"
    model = medcycle.load("mine/nearest-seed0", plugin=METHOD)
    assert model.reports(written["image"]) == written["report"].to_list()
    anew = ["--set", "generate.batch_size=5", "--plugin", METHOD, "--plugin", METRIC]
    assert cli("evaluate", "mine", *anew).returncode == 0
    assert pl.read_csv("runs/tables/mine-evaluation.csv")["word_count"].equals(table["word_count"])


def test_a_search_minimises_a_metric_of_which_less_is_better(sweep):
    code = "@medcycle.method\nclass Say:\n def __init__(self, n=4): self.n = n\n"
    code += " def learn(self, data): pass\n def write(self, x): return ['no ' * self.n] * len(x)"
    space = "set: {method: say}\nsearch: {options.n: {choices: [3, 1, 2]}}\nsampler: grid\n"
    space += "objective: word_count\nfinalists: 2"
    done, _ = sweep(space, "--plugin", saved(code), "--plugin", METRIC)
    assert pl.read_csv("runs/tables/mine.csv")["word_count"].to_list() == [1, 2, 3]
    assert "trial-1 did best" in done.stdout and "model: trial-1-seed1" in done.stdout
    assert f"--plugin {METRIC}" in Path("runs/tables/mine.best.yaml").read_text()
    assert "options.n: 1" in Path("runs/tables/mine.best.yaml").read_text()
    assert r"\textbf{1.000}" in Path("runs/tables/mine.finalists.tex").read_text()
    study = optuna.load_study(study_name=None, storage="sqlite:///runs/sweeps/mine/study.db")
    assert study.best_params == {"options.n": 1}


@pytest.mark.usefixtures("fake_trials")
def test_an_edited_plug_in_trains_anew_and_a_resumed_sweep_keeps_its_copy(
    sweep, steps, monkeypatch
):
    code = "@medcycle.loss(weight=1)\ndef small(step): return step.z_i.values.square().mean()"
    for edit, trained in [("", 1), ("", 1), (" * 2", 2)]:
        sweep("arms: {a: {}}", "--plugin", saved(code + edit))
        assert len(steps) == trained
    assert (
        sweep("arms: {a: {}}", "--plugin", "mine.py")[1]["mine-4"]["mine-4"].data.tags[
            store.CHANGES
        ]
        == "loss.small=1.0"
    )
    assert "Pass --plugin" in sweep("arms: {a: {}}", "--resume")[0].stderr
    monkeypatch.setattr("os.execve", lambda *given: pytest.exit(given[2]["PYTHONPATH"]))
    with pytest.raises(pytest.exit.Exception, match="sweeps/mine/source"):
        sweep("arms: {a: {}}", "--resume", "--name", "mine", "--plugin", "mine.py")
    (kept,) = plugins.carried(Path("runs/sweeps/mine/source/medcycle"))
    assert kept.files == {"mine.py": (HEAD + code).encode()}


@pytest.mark.parametrize(
    ("code", "flag", "cause"),
    [
        ("import absent", "", "cannot be imported, line 2. ModuleNotFoundError"),
        ("def broken(:", "", "SyntaxError"),
        ("import helper", "", "imports helper, which lies beside it"),
        ("x = 1", "", "adds nothing"),
        ("@medcycle.loss\ndef cm(step): pass", "", "loss cm, which medcycle uses"),
        ("@medcycle.loss\ndef disc(step): pass", "", "loss disc, which medcycle uses"),
        ("@medcycle.metric\ndef edema_f1(p, r): pass", "", "metric edema_f1, which medcycle uses"),
        ("@medcycle.method\nclass KGAE: pass", "", "method kgae, which medcycle uses"),
        ("@medcycle.method\nclass Train: pass", "", "method train, which medcycle uses"),
        ("@medcycle.metric\ndef m(p, r): pass\n" * 2, "", "has already"),
        ("@medcycle.metric\ndef m(p, r): return 1.0", "", "one finite number for each report"),
        ("@medcycle.metric\ndef m(p, r): return [numpy.nan] * len(p)", "", "one finite number"),
        ("@medcycle.loss\ndef x(s): return s.z_i.values", "loss.x=1", "not shape [4, 5, 16]"),
        ("@medcycle.loss\ndef x(s): return torch.ones(())", "loss.x=1", "depends on no weight"),
        ("@medcycle.loss\ndef x(s): return s.z_q", "loss.x=1", "failed. AttributeError"),
        ("@medcycle.method\nclass Mine: pass", "", "must be a class with `learn`"),
        (LEARNER.format("pass", "'text'"), "method=mine", "one string for each image"),
        (LEARNER.format("self.f = len", "['a'] * len(x)"), "method=mine", "keeps `f`"),
        (
            LEARNER.format("self._a = 'a'", "[getattr(self, '_a', '')] * len(x)"),
            "method=mine",
            "saved",
        ),
    ],
)
def test_a_wrong_plug_in_is_refused_before_any_training(cli, invented_iu, steps, code, flag, cause):
    flags = ["--data", invented_iu, "--preset", "smoke", "--set", flag or "seed=0", "--dry-run"]
    saved("", "helper.py")
    done = cli("train", "--plugin", saved(code), *flags)
    assert (done.returncode, steps) == (2, [])
    assert cause in done.stderr


def test_a_torch_learner_is_saved_whole(sweep, no_tables):
    code = """
@medcycle.method
class Mine(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.bias = torch.nn.Linear(1, 1), torch.nn.Parameter(torch.zeros(1))
        self.drop, self._drawn = torch.nn.Dropout(1), numpy.random.rand()
    def learn(self, data):
        self.layer.weight.data.fill_(2), self.bias.data.fill_(3)
        self.pairs, self.mean = len(data.pairs[1]), numpy.float32(4)
    def write(self, x):
        assert self._drawn == numpy.random.RandomState(0).rand()
        kept = self.layer.weight.item(), self.drop(self.bias).item(), self.mean, self.pairs
        return [" ".join(map(str, kept))] * len(x)
"""
    assert (
        sweep("arms: {a: {method: mine, pairs.share: 1}}", "--plugin", saved(code))[0].returncode
        == 0
    )
    image = next(Path("runs").rglob("reports.csv"))
    model = medcycle.load("runs/sweeps/mine/trials/0000", plugin="mine.py")
    assert model.report(pl.read_csv(image)["image"][0]) == "2.0 3.0 4.0 41"


def test_a_package_an_entry_point_and_an_edit_hold_only_where_they_are_asked_for(cli, monkeypatch):
    def counted(**named):
        return medcycle.score(["a b"], ["a"], **named)["metrics"].get("size")

    saved(
        "from lab.parts import FACTOR\n@medcycle.metric\ndef size(p, r): return [FACTOR] * len(p)",
        "lab/plug.py",
    )
    for factor in (2, 3):
        saved(f"FACTOR = {factor}", "lab/parts.py")
        assert (counted(plugin="lab.plug"), counted()) == (factor, None)
    Path("lab-1.dist-info").mkdir()
    Path("lab-1.dist-info/METADATA").write_text("Name: lab")
    Path("lab-1.dist-info/entry_points.txt").write_text("[medcycle.plugins]\nlab = lab.plug")
    monkeypatch.syspath_prepend(Path.cwd())
    assert counted() == counted(plugin="lab.plug") == 3


def test_nothing_is_left_in_use_afterwards():
    with plugins.named([str(LOSS), str(METHOD)]):
        assert ("loss.pull" in build_config({}).flat(), "nearest" in method_names()) == (True, True)
    assert ("loss.pull" in build_config({}).flat(), "nearest" in method_names()) == (False, False)
    with pytest.raises(medcycle.InputError, match="name that as a plug-in"):
        build_config({"loss.pull": 1})


def test_two_modules_of_one_package_share_no_reuse_key_and_no_signature(cli):
    names = [
        saved("@medcycle.metric\ndef size(p, r): return [1] * len(p)", f"lab/{n}.py") for n in "ab"
    ]
    modules = [name.removesuffix(".py").replace("/", ".") for name in names]
    assert len({Source.running(plugins.find([module])).code_digest for module in modules}) == 2
    assert (
        len({medcycle.score(["a"], ["a"], plugin=module)["signature"] for module in modules}) == 2
    )
