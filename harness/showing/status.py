"""How far sweeps have come. It reads their own records and no database, so it is safe anywhere."""

from collections import Counter
from pathlib import Path
from typing import Any

from medcycle.errors import InputError, unknown_name
from medcycle.harness.console import console
from medcycle.harness.disk.locks import driver_of
from medcycle.harness.disk.record import Record
from medcycle.model.progress import duration

TRIAL_FIELDS = {"name", "state", "done", "epoch", "validation", "cause", "reused", "faults"}


def read_status(out: Path, name: str | None) -> list[dict[str, Any]]:
    """Returns the state of the named sweep and its trials, or of every sweep under `out`."""
    folders = {f.name: f for f in sorted(out.expanduser().glob("sweeps/*")) if Record(f).exists}
    if not folders:
        raise InputError(f"{out} holds no sweep. Name their folder with --out.")
    if name is not None and name not in folders:
        raise unknown_name("sweep", name, folders)
    return [_read(folder) for folder in folders.values() if name in (None, folder.name)]


def show_status(sweeps: list[dict[str, Any]], every_trial: bool) -> None:
    """Prints a line for each sweep, and one for each trial that has failed or has yet to end."""
    for sweep in sweeps:
        console.print(_headline(sweep), style="bold", soft_wrap=True)
        for trial in sweep["trials"]:
            if every_trial or trial["state"] not in ("finished", "stopped"):
                console.print(f"  {_trial_line(trial, sweep['objective'])}", soft_wrap=True)


def _read(folder: Path) -> dict[str, Any]:
    """Reads one sweep's state. If no driver holds it, what was running counts as interrupted."""
    record = Record(folder)
    driver = driver_of(folder)
    manifest = record.manifest()
    idle = "finished" if manifest.state == "finished" else "interrupted"
    trials = [entry.model_dump(include=TRIAL_FIELDS) for entry in record.entries()]
    for trial in trials:
        if trial["state"] == "running" and not driver:
            trial["state"] = "interrupted"
    return {
        "name": folder.name,
        "state": "running" if driver else idle,
        "driver": driver,
        **manifest.model_dump(include={"planned", "seconds", "objective"}),
        "trials": trials,
    }


def _headline(sweep: dict[str, Any]) -> str:
    counts = Counter(trial["state"] for trial in sweep["trials"])
    waiting = (sweep["planned"] or 0) - len(sweep["trials"])
    if waiting > 0 and sweep["state"] != "finished":
        counts["to come"] = waiting
    state = {"running": f"running ({sweep['driver']})", "interrupted": "interrupted (--resume)"}
    trials = ", ".join(f"{count} {name}" for name, count in counts.items())
    return (
        f"{sweep['name']}: {state.get(sweep['state'], 'finished')} after "
        f"{duration(sweep['seconds'])}. Trials: {trials or 'none'}."
    )


def _trial_line(trial: dict[str, Any], objective: str) -> str:
    parts = [f"{trial['name']}: {trial['state']}"]
    if trial["state"] != "finished":
        parts.append(f"at {trial['done']:.0%}")
    if trial["validation"]:
        parts.append(f"(best validation {objective} {trial['validation'][objective]:.3f})")
    if trial["faults"]:
        parts.append(f"after {len(trial['faults'])} passing faults.")
    return " ".join([*parts, trial["cause"]]).strip()
