"""Writes to MLflow. The driver alone does, by run id, since SQLite prefers one writer."""

import os
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from filelock import FileLock, SoftFileLease
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run

from medcycle.errors import InputError
from medcycle.harness.disk.locks import join_writers
from medcycle.harness.disk.moved import repair_store
from medcycle.harness.disk.out import out_folder
from medcycle.harness.disk.source import code_tags
from medcycle.harness.tracking.reading import has_store, store_uri
from medcycle.model.files import write_whole, written_atomically
from medcycle.results import store
from medcycle.results.recorded.readers import Database, Reader, Server

if TYPE_CHECKING:
    from medcycle.model.data.records import Corpus

SQLITE = "sqlite:///"
KEY = "medcycle.key"  # finds a run again after a restart
TRAINING = {"mlflow.experimentKind": "custom_model_development"}


class Tracker:
    """Writes runs to a store. A server gets report text only with `share_reports`, and the words of
    a user's own reports only with `share_vocabulary`."""

    def __init__(
        self,
        out: Path,
        uri: str | None,
        *,
        share_reports: bool = False,
        share_vocabulary: bool = False,
    ) -> None:
        self._out, self._default = out, f"{SQLITE}{out / store.DATABASE}"
        self.uri, database = store_uri(uri) or self._default, None
        if self.uri.startswith(SQLITE):
            database = Path(self.uri.removeprefix(SQLITE)).expanduser().absolute()
            self.uri = f"{SQLITE}{database}"
        self.code, self._born = code_tags(), dict[str, int]()
        self._share_reports = share_reports
        self._share_vocabulary = share_vocabulary
        self._lease: SoftFileLease | None = None
        self._served = self.uri.startswith(("http", "databricks"))
        # By default a dead server holds each call for four minutes, and a lost answer to
        # "create a run" makes two. A sweep's writer tries again by itself.
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        try:
            if database:
                self._open_database(database)
            with FileLock(out / ".mlflow.lock"):
                self.client = MlflowClient(self.uri)
                found = self.client.get_experiment_by_name(store.EXPERIMENT)
                artifacts = None if self._served else (out / store.ARTIFACTS).as_uri()
                self.experiment = (
                    found.experiment_id
                    if found
                    else self.client.create_experiment(store.EXPERIMENT, artifacts, TRAINING)
                )
        except InputError:
            raise
        except Exception as error:  # MLflow passes on its drivers' errors as they are
            raise InputError(f"Cannot open the MLflow store: {store.reason(error)}") from error
        self.reader: Reader = Database(database, out) if database else Server(self.client, out)
        if found and found.lifecycle_stage != "active":
            raise InputError(f"The MLflow experiment '{store.EXPERIMENT}' is deleted. Restore it.")
        location = found.artifact_location if found else artifacts or ""
        # A database of one's own may still keep its artifacts in someone else's bucket.
        self.remote = self._served or not location.startswith(("file:", "/"))

    def close(self) -> None:
        """Lets another machine write to a SQLite store."""
        if self._lease:
            self._lease.release()

    def _open_database(self, file: Path) -> None:
        self._lease = join_writers(file)
        with FileLock(self._out / ".mlflow.lock"):  # MLflow does not lock its making of the schema
            if not file.exists():
                with written_atomically(file) as partial:  # nor could it open half of one
                    MlflowClient(f"{SQLITE}{partial}").search_experiments(max_results=1)
            elif file.stat().st_size:
                repair_store(file, self._out)

    def withholds_text(self, synthetic: bool = False) -> bool:
        return self.remote and not (self._share_reports or synthetic)

    def withholds_vocabulary(self, corpus: "Corpus") -> bool:
        """True if checkpoints trained on this corpus must stay on this machine.

        A checkpoint holds the words of its training reports. Public data sets were de-identified
        by their makers, but a user's own reports may name patients.
        """
        own = any(source.own for source in corpus.report_sources.values())
        return self.remote and own and not self._share_vocabulary

    def start(
        self,
        name: str,
        kind: str,
        *,
        parent: str | None = None,
        parameters: Mapping[str, object],
        tags: Mapping[str, str],
        key: str | None = None,
    ) -> str:
        """A new run or, if one has this key already, that run reopened."""
        tags = {**self.code, **tags, store.KIND: kind, store.FORMAT_TAG: str(store.FORMAT)}
        tags |= ({store.PARENT: parent} if parent else {}) | ({KEY: key} if key else {})
        if run := self.find(key) if key else None:
            self.client.update_run(run.info.run_id, "RUNNING")
            for tag in {store.FAILURE, store.CAUSE} & run.data.tags.keys():
                self.client.delete_tag(run.info.run_id, tag)
        else:
            run = self.client.create_run(self.experiment, run_name=name, tags=tags)
        self._born[run.info.run_id] = run.info.start_time
        params = [Param(key, store.parameter_text(value)) for key, value in parameters.items()]
        self.client.log_batch(run.info.run_id, params=params)
        return run.info.run_id

    def find(self, key: str) -> Run | None:
        runs = self.client.search_runs([self.experiment], f"tags.`{KEY}` = '{key}'", max_results=1)
        return runs[0] if runs else None

    def sweep_names(self) -> set[str]:
        sweeps = store.find_runs(self.client, f"tags.`{store.KIND}` = 'sweep'")
        return {run.info.run_name for run in sweeps}

    @contextmanager
    def recording(self, name: str, kind: str, **details: Any) -> Iterator[str]:
        """A run that ends with the block, as FAILED if the block does."""
        run, status = self.start(name, kind, **details), "FAILED"
        try:
            yield run
            status = "FINISHED"
        finally:
            self.end(run, status)

    def log(self, run: str, metrics: Mapping[str, float], prefix: str = "") -> None:
        """Scores that a run has once. They bear its start time, so MLflow drops a repeat."""
        when = self._born.get(run) or int(time.time() * 1000)
        batch = [Metric(prefix + name, value, when, 0) for name, value in metrics.items()]
        self.client.log_batch(run, metrics=batch)

    def log_report_text(self, run: str, text: str, file: str, synthetic: bool = False) -> None:
        """Licences such as MIMIC-CXR's forbid passing reports on, so by default they stay here."""
        if not self.withholds_text(synthetic):
            self.client.log_text(run, text, file)
        else:
            self.keep_here(run, text, file)

    def keep_here(self, run: str, content: str | bytes, file: str) -> None:
        folder = self._out / store.WITHHELD_FOLDER / run
        write_whole(folder / file, content)
        self.client.set_tag(run, store.WITHHELD, str(folder))

    def end(self, run: str, status: str, failure: str = "") -> None:
        """Closes a run. `failure` is shown in tables, so it must quote no data."""
        if failure:
            self.client.set_tag(run, store.FAILURE, failure)
        self.client.set_terminated(run, status)
        self._born.pop(run, None)

    def page(self, run: str = "", **query: str) -> str:
        """A link within the UI, to a run or to the list of them."""
        query["workflowType"] = "machine_learning"  # else it opens on traces of language models
        return f"#/experiments/{self.experiment}/runs{run and f'/{run}'}?{urlencode(query)}"

    def how_to_open(self, run: str) -> str:
        if self._served:
            return f"{store.without_password(self.uri).rstrip('/')}/{self.page(run)}"
        other = (
            []
            if self.uri == self._default
            else ["--tracking-uri", store.without_password(self.uri)]
        )
        return shlex.join(["medcycle", "ui", "--out", str(self._out), *other])


def open_store(out: Path, uri: str | None) -> tuple[Path, Tracker]:
    """The store of earlier runs. A mistyped --out must not become a new, empty one."""
    if not has_store(out, uri):
        raise InputError(f"{out} holds no runs ({store.DATABASE}). Name their folder with --out.")
    out = out_folder(out)
    return out, Tracker(out, uri)


def repair_before_handover(out: Path, uri: str | None) -> None:
    """For a sweep whose snapshot is about to run, and may know nothing of moved folders."""
    if (store_uri(uri) or SQLITE).startswith(SQLITE):
        Tracker(out, uri).close()
