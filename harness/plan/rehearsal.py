"""Tries each part that a plug-in adds on a few rows, so that a fault costs no training."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from medcycle.errors import InputError
from medcycle.harness.console import warn
from medcycle.harness.plan.plan import Plan
from medcycle.model.config.trial import ImageSettings, TrialConfig
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.data.prepare import FullImages, first_rows, prepare, training_vocabulary
from medcycle.model.data.streams import epoch_batches
from medcycle.model.methods import build_network
from medcycle.model.networks.backbone import Backbone
from medcycle.model.training.loop_state import LoopState
from medcycle.registry import Addition, additions

LOSS_ROWS = 4
METHOD_ROWS = 32


def rehearse_plugins(plan: Plan) -> None:
    """Raises InputError for a part in use that cannot work."""
    configs = sorted(plan.known_configs(), key=lambda config: config.pairs.share)
    for image in {config.image for config in configs}:
        if additions("backbone")[image.backbone].plugin and not image.frozen:
            _try_backbone(image)
    with TemporaryDirectory() as scratch:

        def cut(config: TrialConfig, rows: int) -> tuple[Selection, TrialConfig]:
            config = config.updated({"pairs.share": 1}) if config.pairs.share else config
            return first_rows(plan.selection(config), rows, Path(scratch)), config

        for loss in (one for one in additions("loss").values() if one.plugin):
            users = {c.method: c for c in configs if c.flat().get(f"loss.{loss.name}")}
            for config in users.values():
                _try_loss(loss, *cut(config, LOSS_ROWS))
        for name, config in {config.method: config for config in configs}.items():
            method = additions("method")[name]
            if not method.learns:
                _try_writing(method, plan, config)
            elif method.plugin:
                _try_method(method, *cut(config, METHOD_ROWS))


@torch.no_grad()
def _try_backbone(settings: ImageSettings) -> None:
    """Refuses a backbone that a checkpoint would not restore. A frozen one is built alike."""
    with torch.random.fork_rng(devices=[]):
        pixels = torch.randint(256, (2, settings.resize, settings.resize), dtype=torch.uint8)
        built = []
        for seed in range(2):
            torch.default_generator.manual_seed(seed)
            built.append(Backbone(settings).eval())
    saved, loaded = built
    loaded.load_state_dict(saved.state_dict())
    if not torch.allclose(saved(pixels), loaded(pixels)):
        raise InputError(
            f"The backbone {settings.backbone} gives other features once it is saved and loaded. "
            "Keep its tensors as parameters or buffers, and draw nothing outside training."
        )


def _try_loss(loss: Addition, few: Selection, config: TrialConfig) -> None:
    """Refuses a loss that fails on one batch, or gives no scalar with a gradient."""
    name = f"The loss {loss.name} of {loss.plugin}"
    others = (one for one in additions("loss").values() if one.plugin and one is not loss)
    off = {f"loss.{one.name}": 0 for one in others if f"loss.{one.name}" in config.flat()}
    config = config.updated(off)
    network: Any = build_network(config, training_vocabulary(few, config))
    data = prepare(few, config, network.needs(few))
    try:
        streams = network.prepare(data)
        stage = next(s for s in network.stages() if loss.name in s.objectives[-1].weights)
        batch = next(epoch_batches({name: streams[name] for name in stage.streams}, config, 0))
        value = stage.losses(batch)[loss.name]
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{name} failed. {type(error).__name__}: {error} (method {config.method})"
        ) from error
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


def _try_writing(method: Addition, plan: Plan, config: TrialConfig) -> None:
    """Has a method that learns nothing report on one validation image.

    A failure is a warning, unless it is an `InputError`: it may only need a trial's GPU.
    """
    val = plan.corpus.val
    try:
        network = build_network(config, training_vocabulary(plan.selection(config), config))
        network.reports(FullImages(replace(val, cases=val.cases[:1])))
    except InputError:
        raise
    except Exception as error:
        name = f"The method {method.name} of {method.plugin}"
        warn(f"{name} could not be tried on one image. {type(error).__name__}: {error}")
