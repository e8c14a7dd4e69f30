"""`medcycle evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from medcycle.harness.commands import options

MOVED = typer.Option(metavar="DIR", help="As given to the sweep, if it has moved.")
Moved = Annotated[Path | None, MOVED]


def evaluate(
    run: Annotated[str, typer.Argument(help="A sweep's name, SWEEP/TRIAL, or an MLflow run id.")],
    test: options.Test = None,
    data: Moved = None,
    images: Annotated[list[Path] | None, MOVED] = None,
    reports: Moved = None,
    val: Moved = None,
    labeller: options.Labeller = None,
    uncertain: options.Uncertain = None,
    protocol: options.Protocol = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Such as generate.beam_size=5. Repeats."),
    ] = None,
    scorer: options.Scorers = None,
    radeval: options.Radeval = None,
    scores: options.ScoreFiles = None,
    cost: options.Costs = None,
    plugin: options.Plugins = None,
    out: options.Out = options.DEFAULT_OUT,
    name: options.Name = None,
    cache: options.Cache = None,
    tracking_uri: options.TrackingUri = None,
) -> None:
    """Score finished runs again, without training. Their earlier scores stay as they are."""
    from medcycle.harness import plugins
    from medcycle.harness.disk.out import check_name
    from medcycle.harness.plan.data_flags import Sources
    from medcycle.harness.plan.settings import parse_assignments
    from medcycle.harness.scoring.evaluate import evaluate_runs
    from medcycle.harness.scoring.other_tools import other_tools
    from medcycle.harness.tracking.client import open_store

    flags = {"score.labeller": labeller, "score.uncertain": uncertain}
    changes = {key: value for key, value in flags.items() if value}
    changes |= parse_assignments(assignments, protocol)
    given = Sources(
        data=data, images=tuple(images or ()), reports=reports, val=val, test=tuple(test or ())
    )
    with plugins.named(plugin), open_store(out, tracking_uri) as tracker:
        out = tracker.out
        if name is not None:
            check_name(out, name)
        with other_tools(scorer, radeval, scores, cost):
            evaluate_runs(tracker, run, changes, given=given, out=out, name=name, cache=cache)
