"""Where a model runs, and in what precision."""

import torch


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def uses_bf16(device: torch.device) -> bool:
    """True on CUDA cards from the A100 on. Older ones, and the CPU, stay in fp32."""
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def precision(device: torch.device) -> torch.autocast:
    # No cache: a weight first cast without gradients, for the pseudo-reports, would stay detached.
    bf16 = uses_bf16(device)
    return torch.autocast(device.type, torch.bfloat16, enabled=bf16, cache_enabled=False)
