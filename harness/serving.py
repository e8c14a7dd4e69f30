"""Saves a checkpoint as an MLflow model, and loads it for MLflow to serve.

The model carries this source, so it loads where medcycle is not installed. Stored models name this
module as their loader.
"""

import warnings
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from medcycle.errors import InputError
from medcycle.harness import plugins
from medcycle.model.checkpoints import PLUGIN_PARTS, Checkpoint
from medcycle.model.config.decoding import DecoderConfig
from medcycle.model.config.trial import LIBRARIES
from medcycle.model.data.images.decode import IN_MEMORY
from medcycle.model.methods import build_config
from medcycle.model.reporter import NOTICE, Pixels, Reporter
from medcycle.model.training.tensor_files import read_header

NEEDED = (
    "imagecodecs mlflow numpy pillow polars pydicom safetensors filelock pydantic pyyaml rich "
    "pycocoevalcap sacrebleu torch torchvision"
)


def save_model(folder: Path, checkpoint: Path, package: Path) -> None:
    """Writes an MLflow model from a checkpoint's file and the package that trained it."""
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    config = build_config(read_header(checkpoint)["config"], stored=True)
    needed = NEEDED.split()
    if config.image.from_hub:
        needed.append(LIBRARIES[config.image.backbone])
    if isinstance(config, DecoderConfig) and config.decoder.weights:
        needed += ["transformers", *(["peft"] if config.decoder.tune == "lora" else [])]
    warnings.filterwarnings("ignore", ".*An input example was not provided")  # it has a signature
    pyfunc.save_model(
        str(folder),
        loader_module=__name__,
        data_path=str(checkpoint),
        code_paths=[str(package)],
        signature=ModelSignature(
            Schema([ColSpec("binary", "image")]),
            Schema([ColSpec("string", name) for name in ("report", "error", "notice")]),
            ParamSchema([ParamSpec("any_image", "boolean", False)]),
        ),
        # Without +cu130 and the like, which PyPI does not know.
        pip_requirements=[
            f"{name}=={version(name).partition('+')[0]}" for name in dict.fromkeys(needed)
        ],
        metadata={"notice": NOTICE},
    )


class _Served:
    """A trained model behind MLflow's `predict` interface."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter

    def predict(self, rows: Any, params: Mapping[str, bool] | None = None) -> Any:
        """Returns a report or an error for each row of a pandas frame.

        The column `image` holds files' bytes, never paths: a client must not read our disk.
        """
        any_image = (params or {}).get("any_image", False)
        pixels = [self._read(content, row) for row, content in enumerate(rows["image"])]
        reports = []
        errors = []
        for row, answer in enumerate(self._reporter.answers(pixels, any_image=any_image)):
            error = answer.error(f"in row {row}", "The parameter any_image")
            reports.append(answer.written.report if answer.written and not error else None)
            errors.append(error)
        answers = {"report": reports, "error": errors, "notice": NOTICE}
        # As objects, since pandas would make a missing text NaN, which is not JSON.
        return type(rows)(answers, index=rows.index, dtype=object)

    def _read(self, content: bytes, row: int) -> Pixels:
        try:
            return self._reporter.read(bytes(content))
        except InputError as error:
            raise InputError(str(error).replace(IN_MEMORY, f"in row {row}")) from None


def _load_pyfunc(file: str) -> _Served:
    """Loads a checkpoint for MLflow, which calls this function by its name.

    If the method or the backbone came from a plug-in, it runs the copy that the model carries.
    """
    header = read_header(Path(file))
    needed = {header[key]["digest"] for key in PLUGIN_PARTS if header.get(key)}
    carried = plugins.carried(Path(file).parents[1] / "code/medcycle") if needed else []
    with plugins.running([plugin for plugin in carried if plugin.digest in needed]):
        return _Served(Reporter(Checkpoint.load(Path(file).parent)))
