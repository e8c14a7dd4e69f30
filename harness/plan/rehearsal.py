"""Tries plug-ins' losses and methods on a few rows, so that a wrong one costs no training."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from medcycle.errors import InputError
from medcycle.harness.console import warn
from medcycle.harness.plan.plan import Plan
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.data.prepare import first_rows, prepare, training_vocabulary
from medcycle.model.data.streams import epoch_batches
from medcycle.model.methods import build_network
from medcycle.model.training.loop_state import LoopState
from medcycle.registry import Addition, additions

LOSS_ROWS = 4
METHOD_ROWS = 32


def rehearse_plugins(plan: Plan) -> None:
    """Tries each plug-in's loss or method that the plan uses on a few rows."""
    configs = plan.known_configs()
    for one in (*additions("loss").values(), *additions("method").values()):
        if one.kind == "loss":
            users = [config for config in configs if config.flat().get(f"loss.{one.name}")]
        else:
            users = [config for config in configs if config.method == one.name]
        if one.plugin and users:
            with TemporaryDirectory() as scratch:
                config = max(users, key=lambda config: config.pairs.share)
                config = config.updated({"pairs.share": 1}) if config.pairs.share else config
                rows = LOSS_ROWS if one.kind == "loss" else METHOD_ROWS
                few = first_rows(plan.selection(config), rows, Path(scratch))
                (_try_loss if one.kind == "loss" else _try_method)(one, few, config)


def _try_loss(loss: Addition, few: Selection, config: TrialConfig) -> None:
    """Refuses a loss that fails on one batch, or gives no scalar with a gradient."""
    name = f"The loss {loss.name} of {loss.plugin}"
    network: Any = build_network(config, training_vocabulary(few, config))
    streams = network.prepare(prepare(few, config, network.needs(few)))
    step = network.step(next(epoch_batches(streams, config, 0)))
    try:
        value = loss.target(step)
    except Exception as error:
        raise InputError(f"{name} failed. {type(error).__name__}: {error}") from error
    if not isinstance(value, torch.Tensor) or value.ndim:
        found = f"shape {list(value.shape)}" if torch.is_tensor(value) else type(value).__name__
        raise InputError(f"{name} must give a tensor of one number, such as a mean, not {found}.")
    if not value.requires_grad:
        raise InputError(f"{name} depends on no weight, so it would train nothing.")


def _try_method(method: Addition, few: Selection, config: TrialConfig) -> None:
    """Trains a method on a few rows. A failure is a warning, unless it is an `InputError`."""
    try:
        network = build_network(config, training_vocabulary(few, config))
        prepared = network.prepare(prepare(few, config, network.needs(few)))
        list(network.learn(prepared, dict, LoopState()))
    except InputError:
        raise
    except Exception as error:  # it may only need more rows than these
        name = f"The method {method.name} of {method.plugin}"
        warn(f"{name} could not be tried on a few rows. {type(error).__name__}: {error}")
