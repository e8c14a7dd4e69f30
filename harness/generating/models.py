"""Finds a trained model by its folder, its MLflow URI, or the name of its sweep or trial."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from medcycle.errors import InputError
from medcycle.harness import plugins
from medcycle.harness.tracking.reading import has_store
from medcycle.model.checkpoints import FILE, Checkpoint
from medcycle.model.reporter import Reporter
from medcycle.results import store
from medcycle.results.recorded.lookup import checkpoint_of, find_trial, find_trials
from medcycle.results.recorded.readers import Reader

URIS = ("runs:/", "models:/")
INSIDE = ("", store.CHECKPOINT, "data")  # a checkpoint's folder, a trial's, or an MLflow model's


def load_model(
    model: str | os.PathLike[str],
    runs: Path,
    tracking_uri: str | None,
    plugin: Sequence[str] | None,
) -> Reporter:
    """Loads a model by its folder, MLflow URI, sweep or trial, with the named plug-ins."""
    with plugins.named(plugin):
        return _find(model, runs, tracking_uri)


def _find(model: str | os.PathLike[str], runs: Path, tracking_uri: str | None) -> Reporter:
    """Loads a model from a folder if the name is one, and else from MLflow's store."""
    name = os.fspath(model)
    path = Path(model).expanduser()
    if path.exists():
        return _from_folder(path.parent if path.name == FILE else path, name)
    if not has_store(runs, tracking_uri):
        raise InputError(
            f"There is no folder {name}, and no MLflow store under {runs} to look for it in. "
            "Name the store with --runs or --tracking-uri."
        )
    from medcycle.harness.tracking.client import open_store  # MLflow is slow to import

    with open_store(runs, tracking_uri) as tracker:
        if name.startswith(URIS):
            return _from_uri(name, tracker.uri)
        return _from_run(name, tracker.reader)


def _from_run(name: str, reader: Reader) -> Reporter:
    """Loads a trial's model or, given a sweep, the model of its best trial."""
    sweep, _ = find_trials(reader, name)
    best = sweep.run.tags.get(store.BEST_TRIAL)
    is_sweep = name in (sweep.name, sweep.run.id)
    _, run = find_trial(reader, best if best and is_sweep else name)
    with checkpoint_of(reader, run) as checkpoint:
        return _from_folder(checkpoint, name)


def _from_uri(uri: str, tracking_uri: str) -> Reporter:
    """Downloads a `runs:/` or `models:/` URI, and loads the checkpoint in it."""
    from mlflow import MlflowException, artifacts

    with TemporaryDirectory() as folder:
        try:
            copy = artifacts.download_artifacts(
                uri, dst_path=folder, tracking_uri=tracking_uri, registry_uri=tracking_uri
            )
        except (OSError, MlflowException) as error:
            raise InputError(f"Cannot fetch {uri}: {store.reason(error)}") from error
        return _from_folder(Path(copy), uri)


def _from_folder(folder: Path, name: str) -> Reporter:
    """Loads the checkpoint in a folder. The code that an MLflow model carries is not run."""
    for place in (folder / inside for inside in INSIDE):
        if (place / FILE).is_file():
            return Reporter(Checkpoint.load(place))
    raise InputError(f"{name} holds no medcycle checkpoint ({FILE}).")
