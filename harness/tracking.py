"""Writes to MLflow. The driver alone does, by run id, since SQLite prefers one writer."""

import os
import re
import shlex
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param

from medcycle.errors import InputError
from medcycle.harness.provenance import code_tags
from medcycle.results import store

DATABASE = "mlflow.db"


class Tracker:
    def __init__(self, out: Path, uri: str | None) -> None:
        self.uri = _absolute(
            uri or os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{out / DATABASE}"
        )
        self._code = code_tags()
        served = self.uri.startswith(("http", "databricks"))
        # By default a dead server holds each call for four minutes.
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
        try:
            with FileLock(out / ".mlflow.lock"):  # MLflow does not lock its creation of the schema
                self.client = MlflowClient(self.uri)
                found = self.client.get_experiment_by_name(store.EXPERIMENT)
                artifacts = None if served else (out / "artifacts").as_uri()
                self._experiment = (
                    found.experiment_id
                    if found
                    else self.client.create_experiment(store.EXPERIMENT, artifacts)
                )
        except Exception as error:  # MLflow passes on its drivers' errors as they are
            reason = str(error).strip().partition("\n")[0][:300]
            raise InputError(f"Cannot open the MLflow store: {reason}") from error
        if found and found.lifecycle_stage != "active":
            raise InputError(f"The MLflow experiment '{store.EXPERIMENT}' is deleted. Restore it.")

    def start(
        self,
        name: str,
        kind: str,
        *,
        parent: str | None = None,
        parameters: Mapping[str, object],
        tags: Mapping[str, str],
    ) -> str:
        tags = {**self._code, **tags, store.KIND: kind, store.FORMAT_TAG: str(store.FORMAT)}
        if parent:
            tags[store.PARENT] = parent
        run = self.client.create_run(self._experiment, run_name=name, tags=tags).info.run_id
        params = [Param(key, store.parameter_text(value)) for key, value in parameters.items()]
        self.client.log_batch(run, params=params)
        return run

    @contextmanager
    def recording(self, name: str, kind: str, **details: Any) -> Iterator[str]:
        """A run that ends with the block, as FAILED if the block does."""
        run, status = self.start(name, kind, **details), "FAILED"
        try:
            yield run
            status = "FINISHED"
        finally:
            self.end(run, status)

    def log(self, run: str, metrics: Mapping[str, float], prefix: str = "", step: int = 0) -> None:
        now = int(time.time() * 1000)
        batch = [Metric(prefix + name, value, now, step) for name, value in metrics.items()]
        self.client.log_batch(run, metrics=batch)

    def end(self, run: str, status: str, cause: str = "") -> None:
        if cause:
            self.client.set_tag(run, store.CAUSE, cause[:2000])
        self.client.set_terminated(run, status)

    def how_to_open(self) -> str:
        if self.uri.startswith("http"):
            return _without_password(self.uri)
        command = ["ui", "--workers", "1", "--backend-store-uri", _without_password(self.uri)]
        mlflow = Path(sys.executable).with_name("mlflow")
        return "MLFLOW_DISABLE_TELEMETRY=true " + shlex.join([str(mlflow), *command])


def _absolute(uri: str) -> str:
    if uri.startswith("sqlite:///"):
        return f"sqlite:///{Path(uri.removeprefix('sqlite:///')).expanduser().absolute()}"
    return uri


def _without_password(uri: str) -> str:
    return re.sub(r"(://[^:/@]*):[^@/]*@", r"\1:***@", uri)
