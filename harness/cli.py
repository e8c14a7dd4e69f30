"""The `medcycle` command. Exit status: 0 for success, 2 for bad input, 1 for anything else."""

import signal
import sys
from collections.abc import Sequence

import typer

from medcycle.errors import InputError
from medcycle.harness.commands import data, evaluate, label, results, score, sweep
from medcycle.harness.console import complain

app = typer.Typer(
    help="Train, tune and evaluate chest X-ray report generators without image-report pairs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (sweep.sweep, sweep.train, evaluate.evaluate, score.score, label.label):
    app.command()(command)
for command in results.COMMANDS:
    app.command()(command)
app.add_typer(data.app, name="data")

INTERRUPTED = 130  # typer's status after Ctrl-C


def main(arguments: Sequence[str] | None = None) -> None:
    # A scheduler's SIGTERM closes the records as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments, prog_name="medcycle")
    except InputError as error:
        complain(f"Error: {error}")
        sys.exit(2)
    except SystemExit as stop:
        if stop.code != INTERRUPTED:
            raise
        complain("Interrupted.")
        sys.exit(1)
