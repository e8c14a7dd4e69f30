"""Reads back what a sweep recorded, and compares it with single runs of the same settings."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient

from medcycle.harness.disk.storage import Place
from medcycle.harness.plan.data_flags import Sources, read_corpus
from medcycle.harness.trial.messages import Outcome, Point, Trial
from medcycle.harness.trial.run import run_trial
from medcycle.model.methods import build_config
from medcycle.results import store

CURVES = ("loss/", "val/", "epoch")


def trial_runs(uri):
    """Returns {name: (run, {metric: [(step, value)]})} for each trial in a store.

    It asserts that each trial is one ended run, with no step logged twice.
    """
    client = MlflowClient(uri)
    runs = store.find_runs(client, "")
    assert max(Counter(run.info.run_name for run in runs).values()) == 1, "a trial has two runs"
    assert not [run.info.run_name for run in runs if run.info.status in ("RUNNING", "FAILED")]
    trials = {}
    for run in (run for run in runs if run.data.tags[store.KIND] == "trial"):
        assert run.info.status == "FINISHED" or store.STOPPED in run.data.tags
        points = {}
        for name, value in run.data.metrics.items():
            if name.startswith(CURVES) or name.endswith("/bleu_4"):
                history = client.get_metric_history(run.info.run_id, name)
                points[name] = sorted((point.step, point.value) for point in history)
                assert len(dict(points[name])) == len(history), f"{name} repeats a step"
            elif not name.startswith("system/"):
                points[name] = [(0, value)]
        trials[run.info.run_name] = run, points
    return trials


def assert_matches_a_lone_run(run, points, cache):
    """Trains the trial again outside any sweep, and asserts the same curves and scores."""
    config = build_config(run.data.params)
    corpus = read_corpus(Sources.from_json(run.data.tags[store.SOURCES]), Path(cache))
    with TemporaryDirectory() as folder:
        lone = Trial(number=0, name="lone", config=config, place=Place(folder), tested=False)
        *curve, outcome = run_trial(lone, corpus, {})
    assert isinstance(outcome, Outcome), outcome
    if store.STOPPED in run.data.tags:
        curve = [point for point in curve if point.step <= points["epoch"][-1][0]]
    else:
        assert {k: run.data.metrics[store.CHOSEN + k] for k in outcome.validation} == (
            outcome.validation
        )
    assert all(isinstance(point, Point) for point in curve)
    for name in curve[0].losses:
        assert points[f"loss/{name}"] == [(point.step, point.losses[name]) for point in curve]
    validated = [(p.step, p.validation["bleu_1"]) for p in curve if p.validation]
    assert points["val/bleu_1"] == validated
