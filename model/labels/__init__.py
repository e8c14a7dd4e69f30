"""Labellers turn reports into the 14 CheXpert observations. Importing this loads no torch."""

from importlib import import_module
from pathlib import Path

from medcycle.errors import InputError
from medcycle.model.labels.builtin import BuiltinLabeller
from medcycle.model.labels.label_file import FileLabeller
from medcycle.model.labels.schema import Labeller

__all__ = ["Labeller", "load_labeller"]


def load_labeller(spec: str = "builtin") -> Labeller:
    """The labeller named by `builtin`, `chexbert:PATH` or `file:PATH[,PATH...]`."""
    kind, _, paths = spec.partition(":")
    if spec == "builtin":
        return BuiltinLabeller()
    if kind == "file" and all(paths.split(",")):
        return FileLabeller([Path(path).expanduser() for path in paths.split(",")])
    if kind == "chexbert" and paths:
        try:
            chexbert = import_module("medcycle.model.labels.chexbert")
        except ModuleNotFoundError as error:
            if error.name != "transformers":
                raise
            raise InputError(
                "CheXbert needs the transformers package: pip install 'medcycle[bert]'."
            ) from error
        labeller: Labeller = chexbert.ChexbertLabeller(Path(paths).expanduser())
        return labeller
    raise InputError(
        f"Unknown labeller '{spec}'. Use builtin, chexbert:PATH or file:PATH[,PATH...]."
    )
