"""Opens a store for the commands that only read it."""

import os
from pathlib import Path

from medcycle.results import store
from medcycle.results.recorded.readers import Database, Reader, connect


def store_uri(given: str | None) -> str:
    """Returns --tracking-uri, else MLFLOW_TRACKING_URI, else ""."""
    return given or os.environ.get("MLFLOW_TRACKING_URI", "")


def has_store(out: Path, uri: str | None) -> bool:
    """Returns True if a store is named, or `out` holds one."""
    return bool(store_uri(uri)) or (out.expanduser() / store.DATABASE).exists()


def open_reader(out: Path, tracking_uri: str | None) -> Reader:
    """Opens the named store, or else the one under `out`, for reading."""
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")  # a dead server: not 4 minutes
    uri = store_uri(tracking_uri)
    return connect(uri, out.expanduser()) if uri else Database(out / store.DATABASE)
