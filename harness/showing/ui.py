"""Serves MLflow's UI on loopback, on a store that it cannot change."""

import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from medcycle.errors import InputError
from medcycle.harness.console import console
from medcycle.results import store
from medcycle.results.recorded.readers import Database

HOST = "127.0.0.1"
MLFLOW = (sys.executable, "-m", "mlflow")
SWITCHES = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}


def serve(source: Database | str, port: int) -> int:
    """Runs MLflow's UI until Ctrl-C, and returns its exit status.

    The source is a SQLite store, or the URI of another database.
    """
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError as error:
            raise InputError(f"Port {port}: {error.strerror}. Choose another --port.") from error
    # MLflow makes folders where it is started, and would import a user's mlflow.py from there.
    with TemporaryDirectory() as folder:
        uri = source if isinstance(source, str) else backend(source, Path(folder))
        link = f"http://{HOST}:{port}/{runs_page(source)}"
        console.print(f"Ctrl-C stops MLflow. In a moment it will be at {link}", soft_wrap=True)
        console.print("There, close the Assistant panel and click a sweep's name for its result.")
        options = ["--host", HOST, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
        options += ["--uvicorn-opts", "--log-level warning"]
        environment = {**os.environ, **SWITCHES, "MLFLOW_BACKEND_STORE_URI": uri}
        with subprocess.Popen([*MLFLOW, "server", *options], cwd=folder, env=environment) as server:
            with suppress(KeyboardInterrupt):
                return server.wait()
            server.terminate()
    return 0


def runs_page(source: Database | str) -> str:
    """Returns the link to the list of runs. MLflow would open on its pages for traces."""
    found = None
    if isinstance(source, Database):
        with source.connected() as connection:
            query = "SELECT experiment_id FROM experiments WHERE name = ?"
            found = connection.execute(query, (store.EXPERIMENT,)).fetchone()
    return f"#/experiments{f'/{found[0]}/runs' if found else ''}?workflowType=machine_learning"


def backend(database: Database, folder: Path) -> str:
    """Returns the URI for the UI: the store read-only or, if it was moved, a repaired copy."""
    with database.connected() as connection:
        moved = {
            run: database.folder_of(run).as_uri()
            for run, uri in connection.execute("SELECT run_uuid, artifact_uri FROM runs")
            if uri != database.folder_of(run).as_uri() and database.folder_of(run).is_dir()
        }
        if not moved:
            return f"sqlite:///{database.file.as_uri()}?mode=ro&uri=true"
        with closing(sqlite3.connect(folder / store.DATABASE)) as copy:
            connection.backup(copy)
            update = "UPDATE runs SET artifact_uri = ? WHERE run_uuid = ?"
            copy.executemany(update, [(uri, run) for run, uri in moved.items()])
            copy.executemany(
                "UPDATE logged_models SET artifact_location = ? WHERE model_id = ?",
                [
                    (found.as_uri(), found.parent.name)
                    for found in (database.file.parent / store.ARTIFACTS).glob("models/*/artifacts")
                ],
            )
            copy.commit()
    console.print("This folder was moved. Runs added from now on show only if you restart `ui`.")
    uri = f"sqlite:///{folder / store.DATABASE}"
    # The MLflow here may be newer than the one that wrote the store.
    subprocess.run([*MLFLOW, "db", "upgrade", uri], cwd=folder, check=False)
    return uri
