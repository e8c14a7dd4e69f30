"""`medcycle sweep` and `medcycle train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from medcycle.harness.commands import options


def sweep(
    space: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE",
            help="ablation_losses, ablation_representations, hyperparameters, or a YAML file.",
        ),
    ],
    data: options.Data = None,
    images: options.Images = None,
    reports: options.Reports = None,
    val: options.Val = None,
    test: options.Test = None,
    preset: options.Preset = None,
    recipe: options.Recipe = None,
    protocol: options.Protocol = None,
    assignments: options.Assignments = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="Seeds for each arm.")] = None,
    trials: Annotated[int | None, typer.Option(min=1, help="Trials of a search.")] = None,
    out: options.Out = options.DEFAULT_OUT,
    name: options.Name = None,
    cache: options.Cache = None,
    tracking_uri: options.TrackingUri = None,
    dry_run: options.DryRun = False,
) -> None:
    """Run a sweep across this machine's GPUs or cores, then print and write its table."""
    _run(**locals())


def train(
    data: options.Data = None,
    images: options.Images = None,
    reports: options.Reports = None,
    val: options.Val = None,
    test: options.Test = None,
    preset: options.Preset = None,
    recipe: options.Recipe = None,
    protocol: options.Protocol = None,
    assignments: options.Assignments = None,
    out: options.Out = options.DEFAULT_OUT,
    name: options.Name = None,
    cache: options.Cache = None,
    tracking_uri: options.TrackingUri = None,
    dry_run: options.DryRun = False,
) -> None:
    """Train and score one model in this process, without Ray."""
    _run(space=None, **locals())


def _run(
    *,
    space: str | None,
    out: Path,
    name: str | None,
    tracking_uri: str | None,
    dry_run: bool,
    data: Path | None,
    images: list[Path] | None,
    reports: Path | None,
    val: Path | None,
    test: list[Path] | None,
    **choices: Any,
) -> None:
    from medcycle.harness.display import show_plan
    from medcycle.harness.output import check_name, out_folder
    from medcycle.harness.plan import make_plan
    from medcycle.harness.scheduling import run_here, run_on_ray
    from medcycle.harness.sources import Sources
    from medcycle.harness.spaces import SINGLE_RUN, load_space
    from medcycle.harness.sweep import run_sweep

    if name is not None:
        check_name(out.expanduser(), name)
    choices["sources"] = Sources(
        data=data, images=tuple(images or ()), reports=reports, val=val, test=tuple(test or ())
    )
    plan = make_plan(*(("train", SINGLE_RUN) if space is None else load_space(space)), **choices)
    show_plan(plan)
    if dry_run:
        return
    schedule = run_here if space is None else run_on_ray
    out = out_folder(out, plan.sources.paths)
    if not run_sweep(plan, schedule, out=out, name=name, tracking_uri=tracking_uri):
        raise typer.Exit(1)
