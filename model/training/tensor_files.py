"""Stores tensors and a JSON header in one safetensors file, for checkpoints and resuming."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from medcycle.errors import InputError
from medcycle.model.files import write_whole

FORMAT = 2


def write_tensors(file: Path, tensors: Mapping[str, Tensor], header: Mapping[str, object]) -> None:
    """Writes tensors and a header to a file, atomically."""
    # Copies, because safetensors refuses the word embedding that two modules share.
    copies = {name: x.to("cpu", copy=True).contiguous() for name, x in tensors.items()}
    metadata = {"medcycle": json.dumps({"format": FORMAT, **header})}
    # Not save_file: it ignores the umask, and reports a full disk as an error of its own.
    write_whole(file, save(copies, metadata))


def read_header(file: Path) -> dict[str, Any]:
    """Reads a file's header. Raises InputError if it is unreadable or of a newer format."""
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


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Returns the tensors whose names start with the prefix, named without it."""
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def text_to_tensor(text: str) -> Tensor:
    """Encodes a text as a tensor of bytes, so that a `state_dict` can hold it."""
    return torch.tensor(np.frombuffer(text.encode(), np.uint8))


def tensor_to_text(tensor: Tensor) -> str:
    """Decodes a tensor of bytes that `text_to_tensor` made."""
    return tensor.cpu().numpy().tobytes().decode()
