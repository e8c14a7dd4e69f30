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
from medcycle.model.training.compiling import compile_fault, compile_network
from medcycle.model.training.stages import Network

WEIGHT_COPIES = 5  # the weights, their gradients and AMSGrad's three moments
HEADROOM = 1.6  # over the backbone's activations: the Transformers', workspaces and fragmentation
CONTAINERS = nn.Sequential | nn.ModuleList


def accelerate(network: Network, config: TrialConfig) -> None:
    """Compiles the network and turns on activation checkpointing, as the settings and GPU ask."""
    device = next(network.parameters()).device
    recompute = config.train.recompute == "always"
    if device.type == "cuda":
        torch.backends.cudnn.benchmark = True  # every training batch has one shape
        if config.train.recompute == "auto":
            share = torch.cuda.get_per_process_memory_fraction(device)
            available = share * torch.cuda.get_device_properties(device).total_memory
            recompute = bytes_needed(network, config, uses_bf16(device)) > available
        if config.train.compile:
            network.eager_because = compile_fault(device)
            if not network.eager_because:
                compile_network(network, backbone=not recompute)
    if recompute:
        recompute_activations(network.backbone)


def recompute_activations(backbone: Backbone) -> None:
    """Turns on activation checkpointing for each block of the backbone.

    Unlike a smaller batch, this saves memory and keeps all the negatives of a contrastive loss.
    """
    for block in _blocks(backbone):
        block.forward = partial(
            checkpoint,
            partial(type(block).forward, block),
            use_reentrant=False,
            context_fn=lambda block=block: (nullcontext(), _buffers_kept(block)),
        )


def _blocks(parent: nn.Module) -> Iterator[nn.Module]:
    """Yields a ResNet's or a ViT's blocks: the outermost modules in a list that have children."""
    for child in parent.children():
        if isinstance(parent, CONTAINERS) and not isinstance(child, CONTAINERS):
            if list(child.children()):
                yield child
        else:
            yield from _blocks(child)


@contextmanager
def _buffers_kept(block: nn.Module) -> Iterator[None]:
    """Restores the block's buffers afterwards, so that batch norm does not count a batch twice."""
    before = [buffer.clone() for buffer in block.buffers()]
    try:
        yield
    finally:
        for buffer, value in zip(block.buffers(), before, strict=True):
            buffer.data.copy_(value)


def bytes_needed(network: Network, config: TrialConfig, bf16: bool) -> float:
    """Estimates a training step's peak memory, if the backbone keeps all its activations."""
    weights = sum(x.nbytes for x in network.parameters())
    images = network.backbone_passes * config.train.batch_size
    kept = _kept_per_image(network.backbone) * images / (2 if bf16 else 1)
    return WEIGHT_COPIES * weights + HEADROOM * kept


def _kept_per_image(backbone: Backbone) -> float:
    """Counts the bytes per image that the backbone saves for its backward pass, in fp32.

    It runs on the meta device, so nothing is computed.
    """
    saved: dict[int, Tensor] = {}
    side = backbone.settings.crop
    hooks = torch.autograd.graph.saved_tensors_hooks(
        lambda x: saved.setdefault(id(x), x), lambda x: x
    )
    with torch.device("meta"), hooks:
        Backbone(backbone.settings, backbone.blueprint).layers(torch.empty(2, 3, side, side))
    return sum(x.nbytes for x in saved.values() if x.grad_fn) / 2
