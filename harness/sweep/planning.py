"""The plan that a command's flags ask for, and its dry run."""

from pathlib import Path
from typing import Any

from medcycle.harness.cluster.session import cluster_hardware
from medcycle.harness.disk.record import Record
from medcycle.harness.plan import estimate
from medcycle.harness.plan.data_flags import Sources
from medcycle.harness.plan.hardware import detect
from medcycle.harness.plan.plan import Plan, make_plan
from medcycle.harness.plan.space import SINGLE_RUN, load_space
from medcycle.harness.sweep.display import show_plan, show_rows
from medcycle.harness.sweep.resume import check_unchanged, extended


def plan_of(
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
) -> Plan:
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


def show_dry_run(plan: Plan, out: Path, resumed: Path | None) -> None:
    rows = estimate.checks()
    if resumed and (record := Record(resumed)).exists:
        check_unchanged(record, plan, None)
        plan = extended(plan, record.manifest())
        ended = sum(entry.state != "running" for entry in record.entries())
        rows["Resumes"] = f"{resumed.name}, with {ended} trials ended; the estimate is for all"
    show_plan(plan)
    show_rows(rows)
    show_rows(estimate.estimate(plan, out))
