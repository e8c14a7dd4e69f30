"""Compiles a network for training with `torch.compile`, and falls back to eager mode if that fails.

CUDA graphs might keep a small batch from waiting for the host. They are not used, because they
cannot be checked without a GPU.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import nn
from torch._dynamo.exc import TorchDynamoException
from torch._functorch import config as autograd_config
from torch.fx.experimental import _config as shapes

from medcycle.model.networks.layers import DecoderLayer, EncoderLayer
from medcycle.model.training.stages import Network

CURE = (
    "Compiling needs a C compiler and Python.h on the node: load a module such as gcc, install "
    "python3-dev, or set CC. To go without, pass --set train.compile=false."
)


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
