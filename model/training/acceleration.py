"""Fits a network to its GPU before training. Nothing here changes the maths."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from medcycle.model.config.trial import TrialConfig
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.devices import uses_bf16
from medcycle.model.networks.stages import Network
from medcycle.model.training.compiling import compile_fault, compile_network

WEIGHT_COPIES = 5  # the weights, their gradients and AMSGrad's three moments
HEADROOM = 1.6  # over the backbone's activations: the Transformers', workspaces and fragmentation
CONTAINERS = nn.Sequential | nn.ModuleList


def accelerate(network: Network, config: TrialConfig) -> None:
    device, recompute = next(network.parameters()).device, config.train.recompute == "always"
    if device.type == "cuda":
        torch.backends.cudnn.benchmark = True  # every training batch has one shape
        if config.train.recompute == "auto":
            share = torch.cuda.get_per_process_memory_fraction(device)
            there = share * torch.cuda.get_device_properties(device).total_memory
            recompute = bytes_needed(network, config, uses_bf16(device)) > there
        if config.train.compile:
            network.eager_because = compile_fault(device)
            if not network.eager_because:
                compile_network(network, backbone=not recompute)
    if recompute:
        recompute_activations(network.backbone)


def recompute_activations(backbone: Backbone) -> None:
    """Activation checkpointing, block by block. The batch stays whole, and so do its negatives."""
    for block in _blocks(backbone):
        block.forward = partial(
            checkpoint,
            partial(type(block).forward, block),
            use_reentrant=False,
            context_fn=lambda block=block: (nullcontext(), _buffers_kept(block)),
        )


def _blocks(parent: nn.Module) -> Iterator[nn.Module]:
    """The outermost modules that stand in a list and have parts: a ResNet's or a ViT's blocks."""
    for child in parent.children():
        if isinstance(parent, CONTAINERS) and not isinstance(child, CONTAINERS):
            yield from [child] if any(True for _ in child.children()) else []
        else:
            yield from _blocks(child)


@contextmanager
def _buffers_kept(block: nn.Module) -> Iterator[None]:
    """Batch norm must not count a batch twice in its running statistics."""
    before = [buffer.clone() for buffer in block.buffers()]
    try:
        yield
    finally:
        for buffer, value in zip(block.buffers(), before, strict=True):
            buffer.data.copy_(value)


def bytes_needed(network: Network, config: TrialConfig, bf16: bool) -> float:
    """An estimate of a training step's peak, if the backbone keeps all its activations."""
    weights = sum(x.nbytes for x in network.parameters())
    images = network.backbone_passes * config.train.batch_size
    kept = _kept_per_image(network.backbone) * images / (2 if bf16 else 1)
    return WEIGHT_COPIES * weights + HEADROOM * kept


def _kept_per_image(backbone: Backbone) -> float:
    """Bytes that the forward pass saves for the backward one in fp32, counted without computing."""
    saved: dict[int, Tensor] = {}
    side = backbone.settings.crop
    hooks = torch.autograd.graph.saved_tensors_hooks(
        lambda x: saved.setdefault(id(x), x), lambda x: x
    )
    with torch.device("meta"), hooks:
        Backbone(backbone.settings, backbone.blueprint).layers(torch.empty(2, 3, side, side))
    return sum(x.nbytes for x in saved.values() if x.grad_fn) / 2
