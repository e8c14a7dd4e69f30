"""Checks the machine that drives a sweep, which alone tracks runs and scores the test split."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from medcycle.harness.doctor.checks import Check, attempt
from medcycle.harness.plan.estimate import Forecast, free_bytes, size
from medcycle.harness.plan.plan import Plan
from medcycle.harness.tracking.client import Tracker
from medcycle.harness.tracking.reading import has_store
from medcycle.model.data.images.pixel_cache import training_pixels
from medcycle.model.scoring.meteor import Meteor, MeteorUnavailable
from medcycle.results import store


def locks_check(out: Path, cache: Path) -> Check:
    """Checks that files can be locked in the --out and --cache folders."""

    def look() -> str:
        for folder in (cache, out):
            with TemporaryDirectory(prefix=".doctor-", dir=folder) as scratch:
                FileLock(Path(scratch, "lock"), timeout=30).acquire().lock.release()
                with closing(sqlite3.connect(Path(scratch, "test.db"))) as database:
                    database.execute("CREATE TABLE written (anything)")
        return "files can be locked in --out and --cache, as SQLite and the caches need"

    cure = "Put --out and --cache on a file system with locks. Lustre needs the mount option flock."
    return attempt("Locks", look, cure)


def tracker_check(out: Path, uri: str | None, checkpoint_bytes: int) -> Check:
    """Checks that MLflow's store opens, and that a remote one accepts a checkpoint's size."""

    def look() -> str:
        if not has_store(out, uri):
            return f"the sweep will make {out / store.DATABASE}"
        with Tracker(out, uri) as tracker:
            if not tracker.remote:
                return f"{store.without_password(tracker.uri)} opens"
            _upload(tracker, checkpoint_bytes)
            return f"{store.without_password(tracker.uri)} took a file of {size(checkpoint_bytes)}"

    cure = (
        "Check --tracking-uri and MLFLOW_TRACKING_USERNAME, _PASSWORD or _TOKEN. A proxy before "
        "the server must let a checkpoint through."
    )
    return attempt("Tracker", look, cure)


def _upload(tracker: Tracker, count: int) -> None:
    """Uploads `count` zero bytes to a new run, and then deletes the run."""
    try:
        run = tracker.start("doctor", "doctor", parameters={}, tags={})
        try:
            with TemporaryDirectory() as folder:
                for length in (count, 0):  # MLflow keeps a deleted run's files
                    file = Path(folder, "zeros")
                    with file.open("wb") as opened:
                        opened.truncate(length)
                    tracker.client.log_artifact(run, str(file))
        finally:
            tracker.end(run, "FINISHED")
            tracker.client.delete_run(run)
    except Exception as error:  # MLflow passes on its libraries' errors as they are
        raise OSError(store.reason(error)) from error


def java_check(plan: Plan) -> Check:
    """Checks that METEOR runs. Its absence is a fault only if the table has that column."""
    try:
        with closing(Meteor()) as meteor:
            meteor.counts(["no effusion"], ["no effusion"])
    except MeteorUnavailable as error:
        if "meteor" in plan.columns and plan.is_tested:
            cure = "The table has a METEOR column. Load or install Java, or drop that column."
            return Check("Java", "FAULT", str(error), cure)
        return Check("Java", "warning", str(error))
    return Check("Java", "ok", "METEOR runs")


def disk_check(plan: Plan, out: Path, storage: str, projected: Forecast) -> Check:
    """Checks that each disk has room for the forecast checkpoints and caches."""
    files = {
        training_pixels(plan.selection(config).images, config.image, plan.cache).file
        for config in plan.configs.values()
    }
    if any(config.image.frozen for config in plan.configs.values()):
        files |= set(plan.cache.glob("features-*/*.npy"))
    present = sum(file.stat().st_size for file in files if file.exists())
    half = projected.checkpoint_bytes / 2  # the trials' own files, and MLflow's copies
    needs = [(out, half), (plan.cache, max(0, projected.cache_bytes - present))]
    if "://" not in storage:
        needs.append((Path(storage), half))
    disks: dict[int, tuple[Path, float]] = {}
    for folder, needed in needs:
        disk = folder.stat().st_dev
        first, before = disks.get(disk, (folder, 0))
        disks[disk] = first, before + needed
    found = "; ".join(
        f"{folder} needs about {size(needed)} and has {size(free_bytes(folder))}"
        for folder, needed in disks.values()
    )
    if any(needed > free_bytes(folder) for folder, needed in disks.values()):
        return Check("Disk", "FAULT", found, "Make room, or move --out, --storage or --cache.")
    return Check("Disk", "ok", found)
