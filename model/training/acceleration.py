"""Fits training to its GPU: activation checkpointing, compiling, and prefetching of batches.

Nothing here changes the maths. CUDA graphs might keep a small batch from waiting for the host. They
are not used, because they cannot be checked without a GPU.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch._dynamo.exc import TorchDynamoException
from torch._functorch import config as autograd_config
from torch.fx.experimental import _config as shapes
from torch.utils.checkpoint import checkpoint

from medcycle.model.config.trial import TrialConfig
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.devices import upload, uses_bf16
from medcycle.model.networks.layers import DecoderLayer, EncoderLayer
from medcycle.model.training.stages import Batch, Network

WEIGHT_COPIES = 5  # the weights, their gradients and AMSGrad's three moments
HEADROOM = 1.6  # over the backbone's activations: the Transformers', workspaces and fragmentation
CONTAINERS = nn.Sequential | nn.ModuleList

CURE = (
    "Compiling needs a C compiler and Python.h on the node: load a module such as gcc, install "
    "python3-dev, or set CC. To go without, pass --set train.compile=false."
)

AHEAD = 3  # batches that are prefetched


def accelerate(network: Network, config: TrialConfig) -> None:
    """Compiles the network and turns on activation checkpointing, as the settings and GPU ask."""
    if (
        getattr(network, "backbone", None) is None
    ):  # a plug-in's method, whose modules are its own affair
        return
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
    if backbone.settings.frozen:
        return 0
    saved: dict[int, Tensor] = {}
    shape = (2, len(backbone.mean), backbone.settings.crop, backbone.settings.crop)
    hooks = torch.autograd.graph.saved_tensors_hooks(
        lambda x: saved.setdefault(id(x), x), lambda x: x
    )
    with torch.device("meta"), hooks:
        Backbone(backbone.settings, backbone.blueprint).layers(torch.empty(shape))
    return sum(x.nbytes for x in saved.values() if x.grad_fn) / 2


@cache
def compile_fault(device: torch.device) -> str:
    """Tries to compile a small function on the device. Returns why that failed, or else ''."""
    try:
        x = torch.ones(8, device=device, requires_grad=True)
        torch.compile(lambda x: x.sin().sum())(x).backward()
    except Exception as error:  # of the compiler's many kinds
        return _reason(error)
    return ""


def compile_network(network: Network, *, backbone: bool = True, backend: Any = "inductor") -> None:
    """Compiles the backbone and each Transformer layer.

    The backbone gets one graph. The layers share a few, which serve all text lengths.
    """
    torch.compiler.reset()  # a reused worker's earlier sizes would use up the limit on recompiling
    # Compile the backward pass along with the forward pass, where a failure can still be caught.
    autograd_config.force_non_lazy_backward_lowering = True
    shapes.use_duck_shape = False  # a length that happens to equal another size is not tied to it
    if backbone:
        compiled = torch.compile(_run, dynamic=False, backend=backend)
        _in_training(network, network.backbone.layers, compiled)
    for module in network.modules():
        if isinstance(module, EncoderLayer | DecoderLayer):
            # Graphs belong to a function's code, so all the layers of a class share theirs.
            compiled = torch.compile(type(module).forward, dynamic=True, backend=backend)
            _in_training(network, module, compiled)


def _run(module: nn.Module, *inputs: object) -> object:
    """Calls the module's original, uncompiled `forward`."""
    return type(module).forward(module, *inputs)


def _in_training(network: Network, module: nn.Module, compiled: Callable[..., object]) -> None:
    """Makes the module use its compiled `forward` in training, until compiling fails.

    Generation stays eager, since its shapes change at every token.
    """

    def forward(*inputs: object) -> object:
        if module.training and not network.eager_because:
            try:
                return compiled(module, *inputs)
            except TorchDynamoException as error:  # raised before the module has run
                network.eager_because = _reason(error)
        return _run(module, *inputs)

    module.forward = forward


def _reason(error: Exception) -> str:
    """Shortens a compiler's error to one line."""
    text = str(error).partition("Set TORCHDYNAMO_VERBOSE")[0]
    return f"{type(error).__name__}: {' '.join(text.split())[:300]}"


def prefetch(batches: Iterator[Batch], device: torch.device) -> Iterator[Batch]:
    """Yields the batches on the device.

    For a GPU, a thread reads and pins the next batches meanwhile. On a CPU, that thread would only
    take a core from training.
    """
    if device.type == "cuda":
        batches = read_ahead(_pinned(batches, device))
    return (on_device(batch, device) for batch in batches)


def on_device(batch: Batch, device: torch.device) -> Batch:
    """Copies a batch to the device, except for its texts.

    Texts stay on the host, where their lengths can be read without waiting for the GPU. A network
    uploads the texts that it reads.
    """
    texts = {name for name, x in batch.items() if x.dtype == torch.int64 and x.ndim == 2}
    return {name: x if name in texts else upload(x, device) for name, x in batch.items()}


def read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Yields the batches in order, while a thread reads the next few. Errors are passed on."""
    with ThreadPoolExecutor(1) as reader:
        coming = deque(reader.submit(next, batches, None) for _ in range(AHEAD))
        while (batch := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, batches, None))
            yield batch


def _pinned(batches: Iterator[Batch], device: torch.device) -> Iterator[Batch]:
    """Yields the batches in pinned memory, from which a GPU can copy in the background."""
    torch.cuda.set_device(device)  # a new thread starts on the first card
    for batch in batches:
        yield {name: x.pin_memory() for name, x in batch.items()}
