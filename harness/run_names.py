"""Finds a recorded run by what a user calls it: SWEEP, SWEEP/TRIAL, or an MLflow run id."""

import re
from pathlib import Path

import polars as pl
from mlflow import MlflowClient
from mlflow.entities import Run

from medcycle.errors import InputError, examples, unknown_name
from medcycle.results import store
from medcycle.results.store import Sweep
from medcycle.tabular import read_table

COLUMNS = ("id", "report", "reference")


def find_trials(client: MlflowClient, name: str) -> tuple[Sweep, list[Run]]:
    """The sweep, and its finished trials that the name covers."""
    sweep_name, _, trial_name = name.partition("/")
    if re.fullmatch("[0-9a-f]{32}", name):
        for run in store.find_runs(client, f"run_id = '{name}' and tags.`{store.KIND}` = 'trial'"):
            sweep_name, trial_name = run.data.tags[store.PARENT], run.info.run_name
    sweeps = store.find_runs(client, f"tags.`{store.KIND}` = 'sweep'")
    if not sweeps:
        raise InputError("The MLflow store holds no sweep.")
    matches = [run for run in sweeps if sweep_name in (run.info.run_name, run.info.run_id)]
    if not matches:
        raise unknown_name("sweep", sweep_name, {run.info.run_name for run in sweeps})
    if len(matches) > 1:
        ids = examples(run.info.run_id for run in matches)
        raise InputError(f"Several sweeps are named {sweep_name}. Use one's run id: {ids}.")
    sweep = store.read_sweep(client, matches[0].info.run_id)
    trials = [run for run in sweep.trials if trial_name in ("", run.info.run_name)]
    if trial_name and not trials:
        raise unknown_name("trial", trial_name, [run.info.run_name for run in sweep.trials])
    if finished := [run for run in trials if run.info.status == "FINISHED"]:
        return sweep, finished
    raise InputError(f"{name} has no finished trial.")


def find_trial(client: MlflowClient, name: str) -> tuple[Sweep, Run]:
    sweep, trials = find_trials(client, name)
    if len(trials) > 1:
        choices = examples(f"{name}/{run.info.run_name}" for run in trials)
        raise InputError(f"{name} has {len(trials)} trials. Name one: {choices}.")
    return sweep, trials[0]


def stored_reports(client: MlflowClient, run: Run, test_set: str) -> pl.DataFrame | None:
    """The columns id, report, reference and any attended, if the run was scored on this set."""
    if store.signature_tag(test_set) not in run.data.tags:
        return None
    if store.WITHHELD in run.data.tags:
        file = Path(run.data.tags[store.WITHHELD], store.reports_file(test_set))
        return read_table(file, COLUMNS, ["attended"]) if file.exists() else None
    with store.artifact(client, run, store.reports_file(test_set)) as path:
        return read_table(path, COLUMNS, ["attended"])
