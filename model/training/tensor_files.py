"""Tensors and a header in one safetensors file, as checkpoints and the loop's state are kept."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from medcycle.errors import InputError
from medcycle.model.files import write_whole

FORMAT = 2


def write_tensors(file: Path, tensors: Mapping[str, Tensor], header: Mapping[str, object]) -> None:
    # Copies, because safetensors refuses the word embedding that two modules share.
    copies = {name: x.to("cpu", copy=True).contiguous() for name, x in tensors.items()}
    metadata = {"medcycle": json.dumps({"format": FORMAT, **header})}
    # Not save_file: it ignores the umask, and reports a full disk as an error of its own.
    write_whole(file, save(copies, metadata))


def read_header(file: Path) -> dict[str, Any]:
    try:
        file.open("rb").close()  # safetensors calls every failure to open a missing file
        with safe_open(file, framework="pt") as opened:
            header = json.loads((opened.metadata() or {})["medcycle"])
    except (OSError, SafetensorError, KeyError) as error:
        raise InputError(
            f"{file.parent} holds no readable medcycle checkpoint ({file.name})."
        ) from error
    if header["format"] > FORMAT:
        raise InputError(f"{file.parent} was written by a newer medcycle. Upgrade to open it.")
    return header
