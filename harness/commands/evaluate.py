"""`medcycle evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from medcycle.harness.commands import options


def evaluate(
    run: Annotated[str, typer.Argument(help="A sweep's name, SWEEP/TRIAL, or an MLflow run id.")],
    test: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Score on this data set's test split.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The training data, if it has moved.")
    ] = None,
    labeller: options.Labeller = None,
    uncertain: options.Uncertain = None,
    protocol: options.Protocol = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Such as generate.beam_size=5. Repeats."),
    ] = None,
    out: options.Out = options.DEFAULT_OUT,
    name: options.Name = None,
    cache: options.Cache = None,
    tracking_uri: options.TrackingUri = None,
) -> None:
    """Score finished runs again, without training. Their earlier scores stay as they are."""
    from medcycle.harness.evaluation import evaluate_runs
    from medcycle.harness.layering import parse_assignments
    from medcycle.harness.output import check_name, open_store

    flags = {"score.labeller": labeller, "score.uncertain": uncertain}
    changes = {key: value for key, value in flags.items() if value}
    changes |= parse_assignments(assignments, protocol)
    out, tracker = open_store(out, tracking_uri)
    if name is not None:
        check_name(out, name)
    evaluate_runs(tracker, run, changes, test=test, data=data, out=out, name=name, cache=cache)
