"""Saves the attributes of a plug-in's object as tensors and JSON, since a pickle could run code."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from medcycle.errors import InputError
from medcycle.model.training.tensor_files import tensor_to_text, text_to_tensor, under


def saved_attributes(owner: object, title: str) -> dict[str, Tensor]:
    """Returns the public attributes as tensors. `title` names the owner in an error."""
    state: dict[str, Tensor] = {}
    plain = {}
    for name, value in public_attributes(owner).items():
        if isinstance(value, nn.Module):
            state |= value.state_dict(prefix=f"module.{name}.")
        elif isinstance(value, Tensor):
            state[f"tensor.{name}"] = value.detach()
        elif isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            state[f"array.{name}"] = torch.from_numpy(np.array(value))
        elif _survives_json(value):
            plain[name] = value
        else:
            raise InputError(
                f"{title} keeps `{name}`, which a checkpoint cannot hold. Keep numeric arrays, "
                "torch modules, and lists or dicts of text and numbers, or begin its name with _ "
                "if `write` does not need it."
            )
    return state | {"json": text_to_tensor(json.dumps(plain))}


def load_attributes(owner: object, state: Mapping[str, Tensor], title: str) -> None:
    """Sets the attributes that `saved_attributes` returned."""
    for name in {key.partition(".")[0] for key in under("module.", state)}:
        module = public_attributes(owner).get(name)
        if not isinstance(module, nn.Module):
            raise InputError(f"{title} must make its module `{name}` in __init__.")
        module.load_state_dict(under(f"module.{name}.", state))
    arrays = {name: x.numpy() for name, x in under("array.", state).items()}
    plain = json.loads(tensor_to_text(state["json"]))
    for name, value in (plain | arrays | under("tensor.", state)).items():
        if name not in getattr(owner, "_parameters", ()):
            setattr(owner, name, value)
        else:
            getattr(owner, name).data.copy_(value)


def public_attributes(owner: object) -> dict[str, Any]:
    """Returns the attributes whose names do not begin with an underscore."""
    own = dict(vars(owner))
    for kind in ("_modules", "_parameters", "_buffers"):  # of an owner that is a module
        own |= own.get(kind, {})
    return {name: value for name, value in own.items() if not name.startswith("_")}


def _survives_json(value: object) -> bool:
    """Tells whether a value comes back unchanged from being written as JSON."""
    try:
        return json.loads(json.dumps(value)) == value
    except (TypeError, ValueError):
        return False
