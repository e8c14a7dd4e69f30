"""`medcycle sweep`, `medcycle train` and `medcycle prepare`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from medcycle.harness.commands import options

if TYPE_CHECKING:
    from medcycle.harness.plan.plan import Plan

Space = Annotated[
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
    space: Space,
    data: options.Data = None,
    images: options.Images = None,
    reports: options.Reports = None,
    val: options.Val = None,
    test: options.Test = None,
    preset: options.Preset = None,
    recipe: options.Recipe = None,
    protocol: options.Protocol = None,
    assignments: options.Assignments = None,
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
) -> None:
    """Run a sweep on this machine or a Ray cluster, then print and write its table."""
    address = address or os.environ.get("RAY_ADDRESS")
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
    resume: Resume = False,
    dry_run: options.DryRun = False,
    storage: Storage = None,
    tracking_uri: options.TrackingUri = None,
    share_reports: options.ShareReports = False,
    checkpoint_seconds: CheckpointSeconds = 300,
) -> None:
    """Train and score one model in this process, without Ray."""
    _run(space=None, **locals())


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
    cache: options.Cache = None,
) -> None:
    """Fetch weights and fill the caches, so that a sweep with these flags needs no internet."""
    plan = _plan(**locals())
    from medcycle.harness.console import console
    from medcycle.harness.plan.prepare import fill_caches
    from medcycle.harness.sweep.display import show_plan

    show_plan(plan)
    fill_caches(plan)
    console.print(f"Ready. Give the sweep the same flags, and --preset {plan.preset}.")


def _run(
    *,
    space: str | None,
    out: Path,
    name: str | None,
    resume: bool,
    dry_run: bool,
    storage: str | None,
    tracking_uri: str | None,
    share_reports: bool,
    checkpoint_seconds: float,
    **choices: Any,
) -> None:
    from medcycle.harness.disk.out import check_name, out_folder
    from medcycle.harness.disk.source import Source
    from medcycle.harness.plan import yaml_files
    from medcycle.harness.sweep.resume import to_resume, use_snapshot

    source, folder = Source.running(), None
    if name is not None:
        check_name(out.expanduser(), name, may_exist=resume)
    if resume:
        # By its path, so that an edit to a built-in space is refused, and not passed over.
        file = yaml_files.find("search space", space) if space else None
        folder = to_resume(out.expanduser().resolve(), name, file.stem if file else "train")
        flags = ["--space", str(file)] if file else []
        use_snapshot(folder, source, flags, tracking_uri, dry_run=dry_run)
    plan = _plan(space, **choices)
    if dry_run:
        return _dry_run(plan, out, folder)
    from medcycle.harness.sweep import workers
    from medcycle.harness.sweep.run import Launch, run_sweep

    launch = Launch(
        out=out_folder(out, plan.sources.paths),
        name=name,
        resume=folder,
        source=source,
        schedule=workers.run_here if space is None else workers.run_on_ray,
        storage=storage,
        tracking_uri=tracking_uri,
        share_reports=share_reports,
        checkpoint_seconds=checkpoint_seconds,
    )
    if not run_sweep(plan, launch):
        raise typer.Exit(1)


def _plan(
    space: str | None,
    *,
    data: Path | None,
    images: list[Path] | None,
    reports: Path | None,
    val: Path | None,
    test: list[Path] | None,
    address: str | None = None,
    gpus_per_trial: float | None = None,
    **choices: Any,
) -> "Plan":
    from medcycle.harness.cluster.session import cluster_hardware
    from medcycle.harness.plan.data_flags import Sources
    from medcycle.harness.plan.hardware import detect
    from medcycle.harness.plan.plan import make_plan
    from medcycle.harness.plan.space import SINGLE_RUN, load_space

    named = ("train", SINGLE_RUN) if space is None else load_space(space)
    if address and address != "local":
        hardware = cluster_hardware(address, gpus_per_trial)
    else:
        hardware = detect(gpus_per_trial)
    hardware.check(threads=1)  # before the data is read, which can take a minute
    sources = Sources(
        data=data, images=tuple(images or ()), reports=reports, val=val, test=tuple(test or ())
    )
    return make_plan(*named, sources=sources, hardware=hardware, **choices)


def _dry_run(plan: "Plan", out: Path, resumed: Path | None) -> None:
    from medcycle.harness.disk.record import Record
    from medcycle.harness.plan import estimate
    from medcycle.harness.sweep.display import show_plan, show_rows
    from medcycle.harness.sweep.resume import check_unchanged, extended

    rows = estimate.checks()
    if resumed and (record := Record(resumed)).exists:
        check_unchanged(record, plan, None)
        plan = extended(plan, record.manifest())
        ended = sum(entry.state != "running" for entry in record.entries())
        rows["Resumes"] = f"{resumed.name}, with {ended} trials ended; the estimate is for all"
    show_plan(plan)
    show_rows(rows)
    show_rows(estimate.estimate(plan, out))
