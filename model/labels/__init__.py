"""Labellers, which turn reports into the 14 CheXpert observations.

Each labeller is imported only when it is asked for, because CheXbert needs torch.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from medcycle.errors import InputError
from medcycle.model.labels.schema import Labeller

if TYPE_CHECKING:
    from medcycle.model.labels.chexbert import ChexbertLabeller


def load_labeller(spec: str = "builtin") -> Labeller:
    """Returns the labeller named by `builtin`, `chexbert:PATH` or `file:PATH[,PATH...]`."""
    from medcycle.model.labels.builtin import BuiltinLabeller
    from medcycle.model.labels.label_file import FileLabeller

    kind, _, paths = spec.partition(":")
    if spec == "builtin":
        return BuiltinLabeller()
    if kind == "file" and all(paths.split(",")):
        return FileLabeller([Path(path).expanduser() for path in paths.split(",")])
    if kind == "chexbert" and paths:
        return load_chexbert(Path(paths))
    raise InputError(
        f"Unknown labeller '{spec}'. Use builtin, chexbert:PATH or file:PATH[,PATH...]."
    )


def load_chexbert(checkpoint: Path) -> "ChexbertLabeller":
    """Loads CheXbert from a checkpoint. Raises InputError if transformers is not installed."""
    try:
        from medcycle.model.labels.chexbert import ChexbertLabeller
    except ModuleNotFoundError as error:
        if error.name != "transformers":
            raise
        raise InputError(
            "CheXbert needs the transformers package: pip install transformers."
        ) from error
    return ChexbertLabeller(checkpoint.expanduser())
