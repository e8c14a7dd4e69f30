"""Loads a trained model's weights into a new one, which may have more words or other losses."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from medcycle.errors import InputError, examples

LOSS_MODULES = "loss_"  # begins the name of each loss's module within a network


def load_extended(
    network: nn.Module, trained: Mapping[str, Tensor], known: int, added: int
) -> None:
    """Loads trained tensors into a network whose vocabulary has `added` tokens after `known` ones.

    New words keep their fresh vectors. So does a part that the trained model lacks altogether, such
    as a loss's head. Any other difference raises InputError.
    """
    fresh = network.state_dict()
    shared = {_part(name) for name in fresh} & {_part(name) for name in trained}
    wrong = [name for name in fresh.keys() ^ trained.keys() if _part(name) in shared]
    merged = dict(fresh)
    for name in fresh.keys() & trained.keys():
        old, new = trained[name], fresh[name]
        longer = [axis for axis, size in enumerate(new.shape) if old.shape[axis:][:1] != (size,)]
        if name.endswith("_extra_state") or old.shape == new.shape:  # a text may have any length
            merged[name] = old
        elif len(longer) == 1 and old.ndim == new.ndim and _grew(old, new, longer[0], added):
            before, after = old.tensor_split([known], longer[0])  # spare tokens follow the words
            merged[name] = torch.cat(
                [before, new.narrow(longer[0], known, added), after], longer[0]
            )
        else:
            wrong.append(name)
    if wrong:
        raise InputError(f"These weights would have another shape: {examples(sorted(wrong), 3)}.")
    network.load_state_dict(merged)


def _part(name: str) -> str:
    return name.partition(".")[0]


def _grew(old: Tensor, new: Tensor, axis: int, added: int) -> bool:
    return new.shape[axis] == old.shape[axis] + added
