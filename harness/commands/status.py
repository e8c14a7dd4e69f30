"""`medcycle status`. It reads the sweeps' own records and no database, so it is safe anywhere."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from medcycle.errors import InputError, unknown_name
from medcycle.harness.commands import options
from medcycle.harness.console import console
from medcycle.model.progress import duration

TRIAL_FIELDS = {"name", "state", "done", "epoch", "validation", "cause", "reused", "faults"}


def status(
    sweep: Annotated[
        str | None, typer.Argument(help="Show this sweep's trials. Default: list the sweeps.")
    ] = None,
    out: options.Out = options.DEFAULT_OUT,
    as_json: options.Json = False,
) -> None:
    """Show how far sweeps have come, and why trials failed."""
    from medcycle.harness.disk.record import Record

    folders = {f.name: f for f in sorted(out.expanduser().glob("sweeps/*")) if Record(f).exists}
    if not folders:
        raise InputError(f"{out} holds no sweep. Name their folder with --out.")
    if sweep is not None and sweep not in folders:
        raise unknown_name("sweep", sweep, folders)
    sweeps = [_read(folder) for name, folder in folders.items() if sweep in (None, name)]
    if as_json:
        typer.echo(json.dumps(sweeps, indent=2))
        return
    for each in sweeps:
        console.print(_headline(each), style="bold", soft_wrap=True)
        for trial in each["trials"]:
            if sweep or trial["state"] not in ("finished", "stopped"):
                console.print(f"  {_trial_line(trial, each['objective'])}", soft_wrap=True)


def _read(folder: Path) -> dict[str, Any]:
    from medcycle.harness.disk.locks import driver_of
    from medcycle.harness.disk.record import Record

    record, driver = Record(folder), driver_of(folder)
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
