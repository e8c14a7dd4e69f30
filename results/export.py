"""Copies a store's scores and curves to a small folder, without weights or report text.

Without reports, a copy gives no example cases and no rating sheet.
"""

import json
import math
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from medcycle.errors import InputError
from medcycle.results import store
from medcycle.results.recorded.readers import CurvePoint, Reader, Run
from medcycle.results.recorded.sweeps import Sweep, all_sweeps
from medcycle.results.tables.measurements import CONTROL_NAMES

PRIVATE_TAGS = (store.WITHHELD, store.CAUSE, store.RETRIED_AFTER)
LOGGED_ONCE = ("test/", "control/", "chosen/")  # metrics that have no curve to fetch


def export_store(reader: Reader, to: Path) -> int:
    """Copies a store to the new folder `to`, and returns the number of runs copied.

    The folder appears whole or not at all.
    """
    if to.exists() and not (to.is_dir() and not any(to.iterdir())):
        raise InputError(f"{to} already exists. Name a new folder with --to.")
    sweeps = all_sweeps(reader)
    if not sweeps:
        raise InputError("The store holds no sweep.")
    runs = [run for sweep in sweeps for run in (sweep.run, *sweep.trials)] + sweeps[0].externals
    to.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{to.name}.", dir=to.parent) as partial:
        folder = Path(partial, "store")
        folder.mkdir()
        _write_database(reader, runs, folder / store.DATABASE, to / store.ARTIFACTS)
        for run in runs:
            for path, content in _artifacts(Sweep(reader, run), run):
                file = folder / store.ARTIFACTS / run.id / "artifacts" / path
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
        folder.replace(to)
    return len(runs)


def _artifacts(owner: Sweep, run: Run) -> Iterator[tuple[str, bytes]]:
    """Yields (path, bytes) for each artifact of a run that an export keeps: no report text."""
    signed = store.signature_tag("")
    paths = [
        path
        for test_set in (tag.removeprefix(signed) for tag in run.tags if tag.startswith(signed))
        for path in (store.scores_file(test_set), store.test_prefix(test_set) + store.STATISTICS)
    ]
    paths.append(store.VAL_STATISTICS)
    if run.tags[store.KIND] == "sweep":
        paths.append(store.DEFINITION_ARTIFACT)
        for test_set in (owner.json(run, store.DEFINITION_ARTIFACT) or {}).get("test_sets", ()):
            path = store.controls_file(test_set)
            if controls := owner.json(run, path):
                shown = (*CONTROL_NAMES, "signature")
                yield path, json.dumps({k: controls[k] for k in shown if k in controls}).encode()
            paths += [store.control_statistics_file(test_set, name) for name in CONTROL_NAMES]
    for path in paths:
        if (content := owner.reader.read(run, path)) is not None:
            yield path, content


def _write_database(reader: Reader, runs: Sequence[Run], file: Path, artifacts: Path) -> None:
    """Creates an MLflow SQLite store that holds the runs' tags, parameters and metrics.

    MLflow makes the schema. The rows go in by SQL, since its client cannot keep a run's id.
    """
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{file}")
    experiment = client.create_experiment(store.EXPERIMENT, artifacts.as_uri())
    with closing(sqlite3.connect(file)) as database, database:

        def insert(table: str, names: str, rows: Sequence[tuple]) -> None:
            marks = ", ".join("?" * (names.count(",") + 2))
            query = f"INSERT OR IGNORE INTO {table} (run_uuid, {names}) VALUES ({marks})"
            database.executemany(query, [(run.id, *row) for row in rows])

        for run in runs:
            head = {
                "name": run.name,
                "status": run.status,
                "experiment_id": experiment,
                "start_time": run.started,
                "end_time": run.ended,
                "lifecycle_stage": "active",
                "source_type": "UNKNOWN",
                "user_id": "unknown",
                "artifact_uri": (artifacts / run.id / "artifacts").as_uri(),
            }
            insert("runs", ", ".join(head), [tuple(head.values())])
            tags = [tag for tag in run.tags.items() if tag[0] not in PRIVATE_TAGS]
            insert("tags", "key, value", tags)
            insert("params", "key, value", list(run.params.items()))
            curves = [key for key in run.metrics if not key.startswith(LOGGED_ONCE)]
            when = run.ended or run.started
            points = {key: [CurvePoint(0, when, value)] for key, value in run.metrics.items()}
            points |= {key: found for key, found in reader.history(run, curves).items() if found}
            names = "key, step, timestamp, value, is_nan"
            insert("metrics", names, [_row(key, p) for key, line in points.items() for p in line])
            last = [_row(k, line[-1]._replace(value=run.metrics[k])) for k, line in points.items()]
            insert("latest_metrics", names, last)


def _row(key: str, point: CurvePoint) -> tuple[str, int, int, float, bool]:
    """Returns a metric's point as a row of MLflow's table, which stores NaN as 0 with a flag."""
    is_nan = math.isnan(point.value)
    return key, point.step, point.timestamp, 0 if is_nan else point.value, is_nan
