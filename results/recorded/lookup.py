"""Finds a recorded run by what a user calls it: SWEEP, SWEEP/TRIAL, or an MLflow run id."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from medcycle.errors import InputError, examples, unknown_name
from medcycle.results import store
from medcycle.results.recorded.readers import Reader, Run
from medcycle.results.recorded.sweeps import (
    Sweep,
    all_sweeps,
    as_file,
    finished,
    named_sweep,
    withheld,
)


def find_trials(reader: Reader, name: str) -> tuple[Sweep, list[Run]]:
    """Returns the sweep that a name refers to, and the finished trials that the name covers.

    Raises InputError if there are none.
    """
    sweeps = all_sweeps(reader)
    if not sweeps:
        raise InputError("The MLflow store holds no sweep.")
    sweep_name, _, trial_name = name.partition("/")
    if re.fullmatch("[0-9a-f]{32}", name):
        owners = ((s, r) for s in sweeps for r in (*s.trials, *s.deleted) if r.id == name)
        if found := next(owners, None):
            sweep_name, trial_name = found[0].run.id, found[1].name
    sweep = named_sweep(sweeps, sweep_name)
    if trial_name in [run.name for run in sweep.deleted]:
        raise InputError(f"{sweep.name}/{trial_name} was deleted in MLflow. Restore it there.")
    trials = [run for run in sweep.trials if trial_name in ("", run.name)]
    if trial_name and not trials:
        raise unknown_name("trial", trial_name, [run.name for run in sweep.trials])
    if not finished(trials):
        raise InputError(f"{name} has no finished trial.")
    return sweep, finished(trials)


def find_trial(reader: Reader, name: str) -> tuple[Sweep, Run]:
    """Returns the one finished trial that a name refers to, with its sweep."""
    sweep, trials = find_trials(reader, name)
    if len(trials) > 1:
        choices = examples(f"{name}/{run.name}" for run in trials)
        raise InputError(f"{name} has {len(trials)} trials. Name one: {choices}.")
    return sweep, trials[0]


@contextmanager
def checkpoint_of(reader: Reader, run: Run) -> Iterator[Path]:
    """Copies a run's checkpoint to a temporary folder, and yields that folder.

    Nothing done with the copy can touch the stored file.
    """
    kept = withheld(reader, run, store.CHECKPOINT_FILE)
    content = kept.read_bytes() if kept else reader.read(run, store.CHECKPOINT_FILE)
    if content is None:
        if store.WITHHELD_CHECKPOINT in run.tags:
            raise InputError(
                f"The checkpoint of {run.name} was not sent to the server, since it holds text of "
                f"the training reports. It was kept in {run.tags.get(store.WITHHELD)}."
            )
        raise InputError(f"The store has no checkpoint of {run.name} under {run.artifact_uri}.")
    with as_file(content, Path(store.CHECKPOINT_FILE).name) as file:
        yield file.parent
