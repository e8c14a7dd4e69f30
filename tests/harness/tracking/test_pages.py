"""What a sweep's page and a trial's page in MLflow say."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from medcycle.harness.tracking.descriptions import DESCRIPTION, as_text, fenced
from medcycle.results import store

SEARCH = """
search: {loss.cm: {low: 0.3, high: 10, log: true}}
trials: 2
finalists: 2
seeds: 2
set: {train.epsilon: 0.00002, train.learning_rate: 0.03, train.epochs: 6, train.batch_size: 8}
"""
CHAIN = """
arms:
  "it's": {method: kgae}
  tuned: {method: kgae, pairs.share: 0.5, start_from: "it's"}
"""


def scores(run):
    kinds = ("loss/", store.CHOSEN, "test/")
    return {name: value for name, value in run.data.metrics.items() if name.startswith(kinds)}


def rerun(run, cli, runs_in, name):
    """Runs the commands in its description, and gives the new run of that name."""
    command = re.search("` (.*) `$", run.data.tags[DESCRIPTION])[1]
    before, _, command = command.rpartition(" && ")
    subprocess.run(["sh", "-c", before], check=True)
    program, *arguments = shlex.split(command)
    assert (program, cli(*arguments).returncode) == ("medcycle", 0)
    return next(runs[name] for runs in runs_in(Path("rerun"))[1].values() if name in runs)


def test_a_search_says_what_won_and_its_trials_can_be_run_again(sweep, cli, runs_in):
    done, sweeps = sweep(SEARCH)
    runs, client = sweeps["mine"], runs_in(Path("runs"))[0]
    parent = runs["mine"]
    tags, result = parent.data.tags, parent.data.tags[store.SUMMARY]
    winner, setting = tags[store.WINNER].split()
    assert f"{winner} did best" in result and setting in result
    assert setting == f"loss.cm={float(runs[winner].data.params['loss.cm']):.4g}"
    assert "loss.cm" not in parent.data.params and "loss.cyc" in parent.data.params

    assert tags[DESCRIPTION].startswith(as_text(result))
    assert result in " ".join(done.stdout.split())
    assert cli("report").returncode == 0
    assert result in Path("runs/report.html").read_text()

    best = runs[tags[store.BEST_TRIAL_NAME]]
    assert (best.info.run_id, best.data.tags[store.FINALIST_OF]) == (tags[store.BEST_TRIAL], winner)
    (model,) = client.search_logged_models([parent.info.experiment_id])
    assert (model.source_run_id, model.status) == (best.info.run_id, "READY")
    assert Path(model.artifact_location.removeprefix("file://"), "MLmodel").is_file()

    colours = [runs[f"trial-{t}-seed{s}"].data.tags["mlflow.runColor"] for t in "01" for s in "12"]
    assert colours[0] == colours[1] != colours[2] == colours[3]
    views = client.get_experiment(parent.info.experiment_id).tags
    for key, role in zip(
        re.findall("ShareKey=([^&]+)", tags[DESCRIPTION]), ["finalist", "search"], strict=True
    ):
        query = json.loads(views[f"mlflow.sharedViewState.{key}"])["searchFilter"]
        found = store.find_runs(client, query)
        assert found and {run.data.tags[store.ROLE] for run in found} == {role}

    table = Path(client.download_artifacts(parent.info.run_id, "tables/mine.finalists.md"))
    assert table.read_text().startswith("```\n") and "<ins>" not in table.read_text()
    reports = Path(client.download_artifacts(best.info.run_id, "test/iu_xray/reports.txt"))
    assert "generated: " in reports.read_text()

    finalist, searched = runs["trial-1-seed2"], runs["trial-0"]
    assert "test/iu_xray/bleu_1" in scores(finalist) and scores(finalist) != scores(
        runs["trial-0-seed2"]
    )
    assert scores(rerun(finalist, cli, runs_in, "model-seed2")) == scores(finalist)
    assert scores(rerun(searched, cli, runs_in, "search-seed0")) == scores(searched)

    assert cli("evaluate", "mine").returncode == 0
    evaluation = runs_in(Path("runs"))[1]["mine-evaluation"]["mine-evaluation"]
    assert evaluation.data.tags[store.WINNER] == tags[store.WINNER]


@pytest.mark.usefixtures("no_tables")
def test_a_trial_that_goes_on_from_another_can_be_run_again(sweep, cli, runs_in):
    tuned = sweep(CHAIN)[1]["mine"]["tuned-seed0"]
    assert scores(rerun(tuned, cli, runs_in, "tuned-seed0")) == scores(tuned) != {}


def test_backticks_cannot_close_a_fence():
    assert fenced("a\n````\nb") == "`````\na\n````\nb\n`````"
