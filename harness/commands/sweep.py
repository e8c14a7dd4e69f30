"""`medcycle sweep`, `medcycle train` and `medcycle prepare`."""

import os
from typing import Annotated, Any

import typer

from medcycle.harness.commands import options

SpaceName = Annotated[
    str,
    typer.Option(metavar="NAME|FILE", help="A built-in space such as ablation_losses, or YAML."),
]
Resume = Annotated[
    bool,
    typer.Option("--resume", help="Continue the sweep of --name, else the space's latest, if any."),
]
Storage = Annotated[
    str | None,
    typer.Option(metavar="DIR|URI", help="Checkpoints' shared folder or bucket. Default: --out."),
]
CheckpointSeconds = Annotated[
    float, typer.Option(min=0, help="Longest time between checkpoints. Validations save one too.")
]


def sweep(
    space: SpaceName,
    data: options.Data = None,
    images: options.Images = None,
    reports: options.Reports = None,
    val: options.Val = None,
    test: options.Test = None,
    preset: options.Preset = None,
    recipe: options.Recipe = None,
    protocol: options.Protocol = None,
    assignments: options.Assignments = None,
    plugin: options.Plugins = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="Seeds of each arm or finalist.")] = None,
    trials: Annotated[int | None, typer.Option(min=1, help="Trials of a search, per arm.")] = None,
    hours: Annotated[float | None, typer.Option(help="Start no search trial after this.")] = None,
    out: options.Out = options.DEFAULT_OUT,
    name: options.Name = None,
    cache: options.Cache = None,
    resume: Resume = False,
    dry_run: options.DryRun = False,
    address: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="A Ray cluster to join. Default: RAY_ADDRESS."),
    ] = None,
    gpus_per_trial: Annotated[
        float | None, typer.Option(help="1, a fraction, or 0 for the CPU. Default: 1 if any.")
    ] = None,
    storage: Storage = None,
    tracking_uri: options.TrackingUri = None,
    share_reports: options.ShareReports = False,
    checkpoint_seconds: CheckpointSeconds = 300,
) -> str | None:
    """Run a sweep on this machine or a Ray cluster, then print and write its table."""
    address = address or os.environ.get("RAY_ADDRESS")
    return _start(**locals())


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
    plugin: options.Plugins = None,
    out: options.Out = options.DEFAULT_OUT,
    name: options.Name = None,
    cache: options.Cache = None,
    resume: Resume = False,
    dry_run: options.DryRun = False,
    storage: Storage = None,
    tracking_uri: options.TrackingUri = None,
    share_reports: options.ShareReports = False,
    checkpoint_seconds: CheckpointSeconds = 300,
) -> str | None:
    """Train and score one model in this process, without Ray."""
    return _start(space=None, **locals())


def prepare(
    space: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="Default: as for `train`.")
    ] = None,
    data: options.Data = None,
    images: options.Images = None,
    reports: options.Reports = None,
    val: options.Val = None,
    test: options.Test = None,
    preset: options.Preset = None,
    recipe: options.Recipe = None,
    protocol: options.Protocol = None,
    assignments: options.Assignments = None,
    plugin: options.Plugins = None,
    cache: options.Cache = None,
) -> None:
    """Fetch weights and fill the caches, so that a sweep with these flags needs no internet."""
    flags = dict(locals())
    from medcycle.harness.sweep.start import prepare_only

    prepare_only(**flags)


class TrialsFailed(typer.Exit):
    def __init__(self, sweep: str) -> None:
        super().__init__(1)
        self.sweep = sweep


def _start(**flags: Any) -> str | None:
    from medcycle.harness.sweep.start import start

    name, succeeded = start(**flags)
    if name and not succeeded:
        raise TrialsFailed(name)
    return name
