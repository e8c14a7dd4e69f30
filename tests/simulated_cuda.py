"""A CUDA device that is really the CPU. Its tensors say that they are on cuda:0, and what CUDA
refuses is refused: mixing devices, numpy, a generator of the CPU's.

Values are real, so whole trials run, with their backward passes and beam searches. It says nothing
of kernels, bf16, compiling, memory or speed.
"""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from medcycle.model.networks import layers

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
GETTERS = {"device": CUDA, "is_cuda": True, "is_cpu": False}
ACROSS_DEVICES = {"copy_", "_has_compatible_shallow_copy_type", "expand_as", "view_as", "__set__"}
QUERIES = {
    "is_available": True,
    "is_bf16_supported": False,
    "is_current_stream_capturing": False,
    "device_count": 1,
    "get_device_name": "Simulated A100",
    "get_device_properties": SimpleNamespace(total_memory=80 * 10**9),
    "get_per_process_memory_fraction": 1.0,
    "get_rng_state": torch.zeros(16, dtype=torch.uint8),
    "memory_reserved": 10**9,
    "max_memory_reserved": 2 * 10**9,
    "utilization": 90,
    **dict.fromkeys(["set_device", "set_rng_state", "set_per_process_memory_fraction"]),
    **dict.fromkeys(["empty_cache", "reset_peak_memory_stats"]),
}


def on_card(x):
    """The mark is on the storage, so views and a parameter's `data` share it."""
    return not x.is_meta and hasattr(x.untyped_storage(), "on_card")


def marked(x):
    x.untyped_storage().on_card = True
    return x


def tensors_in(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, torch.Tensor)]


class SimulatedCuda(TorchFunctionMode):
    operations = 0  # on the card

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if name == "__get__":
            return self._attribute(func, args[0])
        if name in ("to", "cuda", "cpu"):
            return self._moved(name, args, kwargs)
        given = tensors_in(args, kwargs)
        there = any(map(on_card, given))
        if there:
            self.operations += 1
            self._check(name, args, given)
        if kwargs.get("device") is not None and name != "_parse_to":
            if there := torch.device(kwargs["device"]).type == "cuda":
                kwargs["device"] = CPU
            if name in ("as_tensor", "asarray"):
                return self._moved("cuda" if there else "cpu", [func(*args, **kwargs)], {})
        if there and kwargs.get("generator") is not None:
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        result = func(*args, **kwargs)
        if there:
            old = {id(x.untyped_storage()) for x in given if not x.is_meta}
            for x in tensors_in(result):
                if not x.is_meta and id(x.untyped_storage()) not in old:
                    marked(x)
        return result

    def _attribute(self, getter, x):
        name, value = getter.__self__.__name__, getter(x)
        if name == "grad" and value is not None and on_card(x):
            return marked(value)  # autograd's engine made it, out of our sight
        return GETTERS[name] if name in GETTERS and on_card(x) else value

    def _moved(self, name, args, kwargs):
        x, *rest = args
        copy, here = kwargs.pop("copy", False), CUDA if on_card(x) else x.device
        if name == "to":
            device, dtype, _, layout = torch._C._nn._parse_to(*rest, **kwargs)
            device = CUDA if any(map(on_card, tensors_in(rest))) else device or here
        else:
            device, dtype, layout = torch.device(name), None, None
        real = CPU if device.type == "cuda" else device
        copy = copy or device.type != here.type
        moved = x.to(real, dtype, copy=copy, memory_format=layout or torch.preserve_format)
        return marked(moved) if device.type == "cuda" else moved

    def _check(self, name, args, given):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in ("__getitem__", "__setitem__") and on_card(args[0]):
            # An index may be on the host, and so may what is copied into a plain slice.
            given = tensors_in(args[2:]) if tensors_in(args[1]) else []
        if name not in ACROSS_DEVICES and any(x.ndim and not on_card(x) for x in given):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {name}")


@contextmanager
def simulated_cuda():
    with pytest.MonkeyPatch.context() as patch:
        for name, answer in QUERIES.items():
            patch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
        patch.setattr(torch.accelerator, "current_accelerator", lambda *_, **__: None)
        patch.setattr(torch.Tensor, "pin_memory", lambda x: x)
        patch.setattr(torch.backends.cudnn, "benchmark", False)
        try:
            with SimulatedCuda() as device:
                yield device
        finally:
            layers._sinusoids.cache_clear()
