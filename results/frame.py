"""Recorded trials as one data frame."""

from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from medcycle.results import store
from medcycle.results.recorded.readers import Run
from medcycle.results.recorded.sweeps import Sweep

HEAD = ("sweep", "trial", "arm", "role", "status", "cause", "run_id")


def trials_frame(sweeps: Sequence[Sweep]) -> pl.DataFrame:
    """Returns a data frame with a row for each trial of the sweeps.

    The columns are HEAD, the settings, and then `val/METRIC` and `test/SET/METRIC`.
    """
    trials = [(sweep, run) for sweep in sweeps for run in sweep.trials]
    head = pl.DataFrame(
        [_head(*trial) for trial in trials], dict.fromkeys(HEAD, pl.String), orient="row"
    )
    settings = pl.DataFrame([dict(run.params) for _, run in trials], infer_schema_length=None)
    scores = pl.DataFrame([_scores(run) for _, run in trials], infer_schema_length=None)
    metrics = sorted(scores.columns, key=lambda name: (name.startswith("test/"), name))
    typed = [_typed(settings[name]) for name in sorted(settings.columns)]
    return head.with_columns(typed + [scores[name] for name in metrics])


def _head(sweep: Sweep, run: Run) -> tuple[str | None, ...]:
    """Returns a trial's values for the columns in HEAD."""
    status = "stopped" if store.STOPPED in run.tags else run.status.lower()
    return (
        sweep.name,
        run.name,
        run.tags.get(store.ARM),
        run.tags.get(store.ROLE),
        status.replace("killed", "interrupted"),
        run.tags.get(store.CAUSE, run.tags.get(store.FAILURE)),
        run.id,
    )


def _scores(run: Run) -> dict[str, float]:
    """Returns the validation and test scores of the checkpoint that a run kept."""
    kept = (key for key in run.metrics if key.startswith((store.CHOSEN, "test/")))
    return {key.removeprefix("chosen/"): run.metrics[key] for key in kept}


def _typed(setting: pl.Series) -> pl.Series:
    """Converts a column of settings from MLflow's text to booleans or numbers, if it can."""
    if setting.drop_nulls().is_in(["true", "false"]).all():
        return setting == "true"
    for kind in (pl.Int64, pl.Float64):
        with suppress(pl.exceptions.InvalidOperationError):
            return setting.cast(kind)
    return setting
