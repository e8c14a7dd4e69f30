import subprocess
import sys
from pathlib import Path

import pytest

from medcycle.harness import yaml_files
from medcycle.harness.hardware import Hardware
from medcycle.harness.plan import make_plan
from medcycle.harness.sources import Sources
from medcycle.harness.spaces import load_space
from medcycle.model.methods import build_config


def built_in(kind, name):
    return yaml_files.dotted(yaml_files.read(yaml_files.find(kind, name)))


@pytest.mark.parametrize("preset", ["smoke", "demo", "cpu", "paper"])
@pytest.mark.parametrize(
    ("space", "trials"),
    [("ablation_losses", 15), ("ablation_representations", 9), ("hyperparameters", 30)],
)
def test_every_built_in_space_plans_at_every_preset(invented_iu, space, trials, preset):
    plan = make_plan(*load_space(space), sources=Sources(data=invented_iu), preset=preset)
    assert plan.trial_count == trials
    assert (plan.base.image.weights == "none") == (preset in ("smoke", "demo"))


def test_preset_and_recipe_paper_are_the_defaults():
    assert build_config(built_in("preset", "paper") | built_in("recipe", "paper")) == build_config(
        {}
    )


def test_recipe_authors_code_flips_every_switch():
    paper, code = build_config({}).flat(), built_in("recipe", "authors_code")
    assert code.keys() == {*built_in("recipe", "paper"), "train.batch_size"}
    assert all(paper[name] != value for name, value in code.items())


def test_flags_beat_the_recipe_and_an_arm_beats_the_flags(invented_iu, tmp_path):
    (tmp_path / "winner.yaml").write_text("train:\n  learning_rate: 5e-4\nloss.cm: 7\nloss.ae: 9")
    plan = make_plan(
        *load_space("ablation_losses"),
        sources=Sources(data=invented_iu),
        preset="smoke",
        recipe=str(tmp_path / "winner.yaml"),
        assignments=["loss.cm=2"],
    )
    assert (plan.base.train.learning_rate, plan.base.loss.ae) == (5e-4, 9)
    assert [config.loss.cm for config in plan.known_configs()] == [2, 0, 2, 2, 2]


def test_paths_in_settings_become_absolute(invented_iu, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "weights").mkdir()
    relative = ["image.weights=weights", "score.labeller=chexbert:c.pth"]
    base = make_plan(
        *load_space("ablation_losses"), sources=Sources(data=invented_iu), assignments=relative
    ).base
    assert base.image.weights == str(tmp_path / "weights")
    assert base.score.labeller == f"chexbert:{tmp_path / 'c.pth'}"


@pytest.mark.parametrize(
    ("cores", "gpus", "threads", "slots"), [(2, 0, 1, 2), (8, 0, 3, 2), (2, 0, 4, 1), (64, 4, 1, 4)]
)
def test_one_trial_to_a_gpu_or_a_core(cores, gpus, threads, slots):
    assert Hardware(cores, gpus, "").slots(threads) == slots


def test_a_dry_run_shows_the_plan_and_writes_no_runs(cli, invented_iu):
    done = cli("sweep", "--space", "ablation_losses", "--data", invented_iu, "--dry-run")
    assert done.returncode == 0
    assert "cpu: frozen resnet18" in done.stdout
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("space", "flags", "message"),
    [
        ("ablation_loss", [], "Did you mean 'ablation_losses'"),
        ("absent.yaml", [], "Cannot read absent.yaml"),
        ("ablation_losses", ["--preset", "dem"], "Did you mean 'demo'"),
        ("ablation_losses", ["--recipe", "authors"], "Did you mean 'authors_code'"),
        ("ablation_losses", ["--set", "loss.cm"], "KEY=VALUE"),
        ("ablation_losses", ["--set", "los.cm=1"], "Did you mean 'loss.cm'"),
        ("ablation_losses", ["--set", "loss.cm=0"], "full and no_cm have the same settings"),
        ("ablation_losses", ["--set", "score.labeller=bert"], "Unknown labeller"),
        ("ablation_losses", ["--set", "text.min_count=9999"], "Lower text.min_count"),
        ("ablation_losses", ["--trials", "3"], "--trials is for searches"),
        ("ablation_losses", ["--seeds", "99999999"], "at most 10,000 trials"),
        ("ablation_losses", ["--name", "../up"], "--name takes"),
        ("ablation_losses", ["--out", "a?b"], "avoid ?"),
        ("ablation_losses", ["--data", "absent"], "is not a folder"),
        ("ablation_losses", ["--data", "."], "has no indiana_reports.csv"),
        ("ablation_losses", ["--data", ".", "--cache", "c"], "outside the data folder"),
        ("ablation_losses", ["--tracking-uri", "nothing://x"], "Cannot open the MLflow store"),
        ("hyperparameters", ["--set", "loss.cm=1"], "is searched"),
        ("hyperparameters", ["--seeds", "2"], "one seed"),
        ("arms: [", [], "line 1"),
        ("- a", [], "name: value"),
        ("arm: {a: {}}", [], "Did you mean 'arms'"),
        ("title: nothing", [], "either 'arms' or 'search'"),
        ("arms:\n  a: {}\n  a: {loss.cm: 0}", [], "line 3: 'a' is repeated"),
        ("arms: {a: {loss.cm: 0, loss: {cm: 1}}}", [], "loss.cm is given twice"),
        ("arms: {a: {loss.cn: 0}}", [], "Unknown setting 'loss.cn'"),
        ("arms: {a: {score.uncertain: positive}}", [], "same for a whole sweep"),
        ("arms: {a: {}}\ntable: {metrics: [blue_4]}", [], "Did you mean 'bleu_4'"),
        ("search: {loss.cm: {low: 2, high: 1}}", [], "low must be less"),
        ("search: {loss.cm: {low: 0, high: 1, log: true}}", [], "start above 0"),
        ("search: {decoder.local_dropout: {low: 0, high: 2}}", [], "at most 1"),
    ],
)
def test_bad_input_is_one_clear_line_and_status_2(cli, invented_iu, space, flags, message):
    if " " in space:
        Path("space.yaml").write_text(space)
        space = "space.yaml"
    done = cli("sweep", "--space", space, "--data", invented_iu, *flags)
    assert done.returncode == 2
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not Path("runs/sweeps").exists()


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("harness.cli", ["torch", "ray", "mlflow", "polars", "numpy"]),
        ("harness.scoring", ["torch", "ray", "mlflow"]),
        ("results.formats", ["torch", "ray"]),
    ],
)
def test_help_scores_and_tables_load_no_heavy_library(module, absent):
    script = f"import sys, medcycle.{module}; print(sorted(sys.modules.keys() & {absent}))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
