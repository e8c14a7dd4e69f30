"""Builds the plan for a request, and shows its dry run."""

from pathlib import Path

from medcycle.harness.cluster import cluster_hardware
from medcycle.harness.disk.record import Record
from medcycle.harness.hardware import detect
from medcycle.harness.plan import estimate
from medcycle.harness.plan.data_flags import Sources
from medcycle.harness.plan.plan import Plan, make_plan
from medcycle.harness.plan.request import Request
from medcycle.harness.plan.space import SINGLE_RUN, load_space
from medcycle.harness.sweep.display import show_plan, show_rows
from medcycle.harness.sweep.resume import check_unchanged, extended


def plan_of(request: Request) -> Plan:
    """Loads the search space, finds the hardware, reads the data and checks that they fit."""
    name, space = ("train", SINGLE_RUN) if request.space is None else load_space(request.space)
    if request.address and request.address != "local":
        hardware = cluster_hardware(request.address, request.gpus_per_trial)
    else:
        hardware = detect(request.gpus_per_trial)
    hardware.check(threads=1)  # before the data is read, which can take a minute
    sources = Sources(
        data=request.data,
        images=tuple(request.images),
        reports=request.reports,
        val=request.val,
        test=tuple(request.test),
    )
    return make_plan(
        name,
        space,
        sources=sources,
        preset=request.preset,
        recipe=request.recipe,
        protocol=request.protocol,
        assignments=request.set,
        seeds=request.seeds,
        trials=request.trials,
        hours=request.hours,
        cache=request.cache,
        hardware=hardware,
    )


def show_dry_run(plan: Plan, out: Path, resumed: Path | None) -> None:
    """Prints the plan, this machine's checks, and the estimated time and disk space."""
    rows = estimate.checks()
    if resumed and (record := Record(resumed)).exists:
        check_unchanged(record, plan, None)
        plan = extended(plan, record.manifest())
        ended = sum(entry.state != "running" for entry in record.entries())
        rows["Resumes"] = f"{resumed.name}, with {ended} trials ended; the estimate is for all"
    show_plan(plan)
    show_rows(rows)
    show_rows(estimate.estimate(plan, out))
