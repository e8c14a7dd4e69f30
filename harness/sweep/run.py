"""Runs a plan to its end, from the start or from wherever its record stands."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from medcycle.errors import examples
from medcycle.harness.console import console
from medcycle.harness.disk.out import out_folder
from medcycle.harness.disk.record import Manifest, Record
from medcycle.harness.disk.source import Source
from medcycle.harness.disk.storage import storage_root
from medcycle.harness.plan.plan import Plan
from medcycle.harness.plan.prepare import fill_caches
from medcycle.harness.plan.request import Request
from medcycle.harness.scoring.trials import open_scorers
from medcycle.harness.showing.publish import publish_tables
from medcycle.harness.sweep.display import SweepProgress, show_plan, show_summary
from medcycle.harness.sweep.driver import Driver
from medcycle.harness.sweep.resume import begin, check_unchanged, extended, holding, new_folder
from medcycle.harness.sweep.scheduler import Scheduler
from medcycle.harness.tracking.background import Writer, with_retries
from medcycle.harness.tracking.client import Tracker
from medcycle.harness.tracking.training_runs import TrainingRuns
from medcycle.model.data.prepare import training_vocabulary
from medcycle.model.methods import method_class

GRACE_SECONDS = 10  # SLURM allows 30 between SIGTERM and SIGKILL


def run_sweep(plan: Plan, request: Request, resumed: Path | None) -> tuple[str, bool]:
    """Runs a new sweep, or the one in the folder `resumed`, while holding its lock and the store.

    It returns the sweep's name, and whether no trial failed.
    """
    out = out_folder(request.out, plan.sources.paths)
    source = Source.running()
    storage = storage_root(request.storage, plan.sources.paths) if request.storage else None
    with ExitStack() as stack:
        record = None
        if resumed and resumed.exists():
            record = stack.enter_context(holding(resumed))
            if record.exists:
                check_unchanged(record, plan, storage)
                plan = extended(plan, record.manifest())
                plan = replace(plan, unreadable=record.skipped())
        show_plan(plan)
        connect = partial(
            Tracker,
            out,
            request.tracking_uri,
            share_reports=request.share_reports,
            share_vocabulary=request.share_vocabulary,
        )
        # A new sweep's address may be mistyped. A requeued job's has worked before.
        tracker = stack.enter_context(
            with_retries(connect) if record and record.exists else connect()
        )
        _say_what_is_withheld(plan, tracker)
        plan = fill_caches(plan)
        if record is None:
            recorded = with_retries(tracker.sweep_names)
            folder = resumed or new_folder(plan, out, request.name, recorded)
            record = stack.enter_context(holding(folder))
            if record.exists:  # another driver began it while this one prepared
                check_unchanged(record, plan, storage)
        manifest = begin(record, plan, source, storage)
        record.save_skipped(dict(plan.unreadable))
        return record.folder.name, _run(plan, request, record, manifest, tracker)


def _say_what_is_withheld(plan: Plan, tracker: Tracker) -> None:
    out = tracker.out
    if tracker.withholds_text(plan.corpus.synthetic and not plan.inherits_real_text):
        methods = {config.method for config in plan.known_configs()}
        quoting = sorted(name for name in methods if method_class(name).quotes_reports)
        also = f"Nor are the checkpoints of {examples(quoting)}, which may quote reports. "
        console.print(
            f"Report text stays under {out}, and is not sent to the tracking server. "
            f"{also if quoting else ''}"
            "If your data's licence allows it, add --share-reports."
        )
    if tracker.withholds_checkpoints(plan.is_private):
        console.print(
            f"Checkpoints stay under {out}, and are not sent to the tracking server. They may hold "
            "the words and hashed ids of your own table, which may name a patient. To send them, "
            "add --share-vocabulary."
        )


def _run(
    plan: Plan, request: Request, record: Record, manifest: Manifest, tracker: Tracker
) -> bool:
    """Runs the trials, logs the controls, model and tables, and returns True if no trial failed."""
    folder = record.folder
    scheduler = Scheduler(plan, record, manifest)
    entries = scheduler.entries.values()
    if ended := sum(entry.state != "running" for entry in entries):
        console.print(f"Resuming {folder.name}: {ended} trials have ended already")
    first = plan.known_configs()[0]
    vocabulary = training_vocabulary(plan.selection(first), first)
    with open_scorers(first, vocabulary, plan.corpus.tests) as scorers:
        runs = with_retries(partial(TrainingRuns, plan, folder.name, manifest, tracker))
        writer = Writer()
        driver = None
        try:
            with SweepProgress(plan, manifest.planned, ended) as progress:
                driver = Driver(plan, request, scheduler, runs, scorers, writer, progress)
                driver.run()
            succeeded = all(entry.state != "failed" for entry in entries)
            writer.add(partial(runs.close, "FINISHED" if succeeded else "FAILED"))
            writer.add(partial(publish_tables, tracker, runs.run, folder.name))
            writer.finish()
        except BaseException:
            if driver:
                driver.abandon()
            _wind_up(scheduler, runs, writer)
            console.print(f"{folder.name} is unfinished. The same command with --resume goes on.")
            raise
    scheduler.close("finished")
    show_summary(list(entries))
    if runs.model:
        console.print(f"Logged model: {runs.model}", soft_wrap=True)
    console.print(f"Open MLflow: {tracker.how_to_open(runs.run)}", soft_wrap=True)
    return succeeded


def _wind_up(scheduler: Scheduler, runs: TrainingRuns, writer: Writer) -> None:
    """Marks the sweep as interrupted, as far as a full disk or an absent server allows.

    --resume needs none of it.
    """
    with suppress(OSError):
        scheduler.close("interrupted")
    if writer.abandon(GRACE_SECONDS):
        with suppress(Exception):
            runs.close("KILLED")
