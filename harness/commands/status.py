"""`medcycle status`."""

import json
from typing import Annotated

import typer

from medcycle.harness.commands import options


def status(
    sweep: Annotated[
        str | None, typer.Argument(help="Show this sweep's trials. Default: list the sweeps.")
    ] = None,
    out: options.Out = options.DEFAULT_OUT,
    as_json: options.Json = False,
) -> None:
    """Show how far sweeps have come, and why trials failed."""
    from medcycle.harness.showing.status import read_status, show_status

    sweeps = read_status(out, sweep)
    if as_json:
        typer.echo(json.dumps(sweeps, indent=2))
    else:
        show_status(sweeps, every_trial=bool(sweep))
