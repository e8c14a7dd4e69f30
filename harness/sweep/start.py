"""From the flags of `sweep`, `train` and `prepare` to a plan, and on to its run.

The model is imported late: a half-made edit to it must not keep a sweep's snapshot from resuming.
"""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

from medcycle.errors import InputError
from medcycle.harness import plugins
from medcycle.harness.console import console
from medcycle.harness.disk.out import check_name, out_folder
from medcycle.harness.disk.source import Source
from medcycle.harness.plan import yaml_files
from medcycle.harness.sweep.resume import revive_failed, to_resume, use_snapshot
from medcycle.model import gpu_use


def start(
    *,
    space: str | None,
    plugin: list[str] | None,
    out: Path,
    name: str | None,
    resume: bool,
    retry_failed: bool,
    dry_run: bool,
    storage: str | None,
    tracking_uri: str | None,
    share_reports: bool,
    share_vocabulary: bool,
    checkpoint_seconds: float,
    stage_cache: str | None,
    **choices: Any,
) -> tuple[str | None, bool]:
    """The sweep's name, unless it is a dry run, and whether no trial failed."""
    resume = resume or retry_failed
    if stage_cache and not stage_cache.startswith(("/", "$", "~")):
        raise InputError(f"--stage-cache takes an absolute path on the nodes, not {stage_cache}.")
    if name is not None:
        check_name(out.expanduser(), name, may_exist=resume)
    (file, added), folder = space_and_plugins(space, plugin), None
    if resume:
        folder = to_resume(out.expanduser().resolve(), name, file.stem if file else "train")
        # By its path, so that an edit to a built-in space is refused, and not passed over.
        flags = ["--space", str(file)] if file else []
        use_snapshot(folder, added, flags, tracking_uri, dry_run=dry_run)
        if retry_failed and not dry_run:
            revive_failed(folder)
    from medcycle.harness.sweep import workers
    from medcycle.harness.sweep.planning import plan_of, show_dry_run

    with plugins.running(added):
        plan = plan_of(space, **choices)
        on_gpus = plan.hardware.gpus_per_trial > 0
        if dry_run:
            with nullcontext() if on_gpus else gpu_use.withheld():
                show_dry_run(plan, out, folder)
            return None, True
        from medcycle.harness.sweep.run import Launch, run_sweep  # MLflow is slow to import

        launch = Launch(
            out=out_folder(out, plan.sources.paths),
            name=name,
            resume=folder,
            source=Source.running(),
            schedule=workers.run_here if space is None else workers.run_on_ray,
            storage=storage,
            tracking_uri=tracking_uri,
            share_reports=share_reports,
            share_vocabulary=share_vocabulary,
            checkpoint_seconds=checkpoint_seconds,
            staging=stage_cache,
        )
        trains_here = space is None
        with nullcontext() if trains_here else gpu_use.withheld(for_trials=on_gpus):
            return run_sweep(plan, launch)


def prepare_only(*, space: str | None, plugin: list[str] | None, **choices: Any) -> None:
    from medcycle.harness.plan.prepare import fill_caches
    from medcycle.harness.sweep.display import show_plan
    from medcycle.harness.sweep.planning import plan_of

    with plugins.running(space_and_plugins(space, plugin)[1]):
        plan = plan_of(space, **choices)
        show_plan(plan)
        fill_caches(plan)
    console.print(f"Ready. Give the sweep the same flags, and --preset {plan.preset}.")


def space_and_plugins(
    space: str | None, named: list[str] | None
) -> tuple[Path | None, list[plugins.Plugin]]:
    file = yaml_files.find("search space", space) if space else None
    return file, plugins.find([*(named or ()), *(yaml_files.plugins_of(file) if file else ())])
