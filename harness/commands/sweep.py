"""`medcycle sweep`, `train`, `prepare`, `doctor` and `node`."""

import os
from collections.abc import Callable, Collection
from inspect import Signature, signature
from typing import Annotated, Any, get_args

import typer

from medcycle.harness.commands import options
from medcycle.harness.console import console

# Groups of the flags of `sweep`, which not every command takes.
SIZE_AND_DEVICES = ("seeds", "trials", "hours", "address", "gpus_per_trial")
PLACES = ("out", "stage_cache", "storage", "tracking_uri")
SHARING = ("share_reports", "share_vocabulary")
RUNNING = ("name", "resume", "retry_failed", "dry_run", "checkpoint_seconds", *SHARING)

SpaceName = Annotated[
    str,
    typer.Option(metavar="NAME|FILE", help="A built-in space such as ablation_losses, or YAML."),
]
Resume = Annotated[
    bool,
    typer.Option("--resume", help="Continue the sweep of --name, else the space's latest, if any."),
]
RetryFailed = Annotated[
    bool, typer.Option("--retry-failed", help="As --resume, and run every failed trial again.")
]
StageCache = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="Train from a copy of the image cache on each node's disk."),
]
Storage = Annotated[
    str | None,
    typer.Option(metavar="DIR|URI", help="Checkpoints' shared folder or bucket. Default: --out."),
]
StartFrom = Annotated[
    str | None,
    typer.Option(metavar="MODEL", help="Go on from this trained model, named as for `generate`."),
]
Seeds = Annotated[int | None, typer.Option(min=1, help="Seeds of each arm or finalist.")]
Trials = Annotated[int | None, typer.Option(min=1, help="Trials of a search, per arm.")]
Hours = Annotated[float | None, typer.Option(help="Start no search trial after this.")]
Address = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="A Ray cluster to join. Default: RAY_ADDRESS."),
]
GpusPerTrial = Annotated[
    float | None, typer.Option(help="1, a fraction, or 0 for the CPU. Default: 1 if any.")
]
OptionalSpace = Annotated[
    str | None, typer.Option("--space", metavar="NAME|FILE", help="Default: as for `train`.")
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
    set: options.Assignments = None,
    start_from: StartFrom = None,
    plugin: options.Plugins = None,
    seeds: Seeds = None,
    trials: Trials = None,
    hours: Hours = None,
    out: options.Out = options.DEFAULT_OUT,
    name: options.Name = None,
    cache: options.Cache = None,
    stage_cache: StageCache = None,
    resume: Resume = False,
    retry_failed: RetryFailed = False,
    dry_run: options.DryRun = False,
    address: Address = None,
    gpus_per_trial: GpusPerTrial = None,
    storage: Storage = None,
    tracking_uri: options.TrackingUri = None,
    share_reports: options.ShareReports = False,
    share_vocabulary: options.ShareVocabulary = False,
    checkpoint_seconds: CheckpointSeconds = 300,
) -> None:
    """Run a sweep on this machine or a Ray cluster, then print and write its table."""
    address = address or os.environ.get("RAY_ADDRESS")
    _start(locals())


def _with_sweeps_flags(
    *, without: Collection[str] = (), hidden: Collection[str] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Declares the flags of `sweep` for a command that takes them as `**flags`.

    --space is optional there. `hidden` flags are accepted, but left out of --help.
    """

    def declare(command: Any) -> Callable[..., None]:
        flags = dict(signature(sweep).parameters)
        flags["space"] = flags["space"].replace(annotation=OptionalSpace, default=None)
        for name in hidden:
            kind = get_args(flags[name].annotation)[0]
            option = typer.Option("--" + name.replace("_", "-"), hidden=True)
            flags[name] = flags[name].replace(annotation=Annotated[kind, option])
        flags |= signature(command).parameters
        kept = [flag for name, flag in flags.items() if name not in (*without, "flags")]
        command.__signature__ = Signature(kept)  # which Typer reads
        return command

    return declare


@_with_sweeps_flags(without=("space", *SIZE_AND_DEVICES))
def train(**flags: Any) -> None:
    """Train and score one model in this process, without Ray."""
    _start(flags)


@_with_sweeps_flags(without=(*SIZE_AND_DEVICES, *PLACES, *RUNNING))
def prepare(**flags: Any) -> None:
    """Fetch weights and fill the caches, so that a sweep with these flags needs no internet."""
    from medcycle.harness.plan.request import Request
    from medcycle.harness.sweep import start

    chosen = start.prepare(Request.of(flags))
    console.print(f"Ready. Give the sweep the same flags, and --preset {chosen}.")


# The hidden flags change no check. They are taken so that a sweep's command line can be pasted.
@_with_sweeps_flags(hidden=RUNNING)
def doctor(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for a bug report.")] = False,
    **flags: Any,
) -> None:
    """Check on every node that a sweep with these flags can run, and project its GPU-hours."""
    from medcycle.harness.doctor.run import diagnose, show_diagnosis
    from medcycle.harness.plan.request import Request

    flags["address"] = flags["address"] or os.environ.get("RAY_ADDRESS")
    found = diagnose(Request.of(flags), quiet=as_json)
    if as_json:
        typer.echo(found.to_json())
    else:
        show_diagnosis(found)
    if found.faults:
        raise typer.Exit(1)


def _start(flags: dict[str, Any]) -> None:
    """Runs a sweep or a single training, and exits with status 1 if a trial failed."""
    from medcycle.harness.plan.request import Request
    from medcycle.harness.sweep.start import start

    _, succeeded = start(Request.of(flags))
    if not succeeded:
        raise typer.Exit(1)


def node(context: typer.Context) -> None:
    """Start a node of a Ray cluster: `ray start` with its flags, less its calls home."""
    from medcycle.harness.cluster import start_node

    start_node(context.args)
