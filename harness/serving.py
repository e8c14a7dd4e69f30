"""A checkpoint as an MLflow model. It carries this source too, so it loads where medcycle is not
installed. `_load_pyfunc` is the name that MLflow calls."""

import warnings
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from medcycle.errors import InputError
from medcycle.harness import plugins
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.methods import build_config
from medcycle.model.reporter import NOTICE, Reporter
from medcycle.model.training.tensor_files import read_header

NEEDED = (
    *("imagecodecs", "mlflow", "numpy", "pillow", "polars", "pydicom", "safetensors"),
    *("filelock", "pydantic", "pyyaml", "rich", "pycocoevalcap", "sacrebleu"),
    *("torch", "torchvision"),
)


def save_model(folder: Path, checkpoint: Path, package: Path) -> None:
    """From a checkpoint's file, and the folder of the medcycle package that trained it."""
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    image = build_config(read_header(checkpoint)["config"], stored=True).image
    needed = [*NEEDED, *([image.backbone] if image.from_hub else [])]
    warnings.filterwarnings("ignore", ".*An input example was not provided")  # it has a signature
    pyfunc.save_model(
        str(folder),
        loader_module=__name__,
        data_path=str(checkpoint),
        code_paths=[str(package)],
        signature=ModelSignature(
            Schema([ColSpec("binary", "image")]),
            Schema([ColSpec("string", "report"), ColSpec("string", "notice")]),
        ),
        # Without +cu130 and the like, which PyPI does not know.
        pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in needed],
        metadata={"notice": NOTICE},
    )


class _Served:
    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter

    def predict(self, rows: Any, params: object = None) -> Any:
        """The column `image` holds files' bytes, never paths: a client must not read our disk."""
        with TemporaryDirectory() as folder:
            files = [Path(folder, str(number)) for number in range(len(rows))]
            for file, content in zip(files, rows["image"], strict=True):
                file.write_bytes(content)
            try:
                reports = self._reporter.reports(files)
            except InputError as error:
                raise InputError(str(error).replace(f"{folder}/", "in row ")) from None
        return rows.assign(report=reports, notice=NOTICE)[["report", "notice"]]


def _load_pyfunc(file: str) -> _Served:
    """MLflow runs the code that a model carries, and a method's plug-in is part of that."""
    needed = read_header(Path(file)).get("plugin") or {}
    carried = plugins.carried(Path(file).parents[1] / "code/medcycle") if needed else []
    with plugins.running([plugin for plugin in carried if plugin.digest == needed["digest"]]):
        return _Served(Reporter(Checkpoint.load(Path(file).parent)))
