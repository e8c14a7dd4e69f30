"""What this machine offers to trials."""

import os
import shutil
from dataclasses import dataclass

import torch

from medcycle.model.devices import default_device, uses_bf16


@dataclass(frozen=True)
class Hardware:
    cores: int
    gpus: int
    description: str
    warning: str | None = None

    def slots(self, threads: int) -> int:
        """How many trials run at once: one to a GPU, or else one to every `threads` cores."""
        return self.gpus or max(1, self.cores // threads)


def detect() -> Hardware:
    # Under SLURM a job may use fewer cores than the machine has, and Ray does not notice.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores, device = cores or 1, default_device()
    if device.type == "cuda":
        gpus, precision = torch.cuda.device_count(), "bf16" if uses_bf16(device) else "fp32"
        return Hardware(cores, gpus, f"{gpus} x {torch.cuda.get_device_name()}, {precision}")
    warning = None
    if shutil.which("nvidia-smi") and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        warning = (
            f"This machine has an NVIDIA driver, but torch {torch.__version__} finds no usable "
            "GPU, so training runs on the CPU. If the driver is older than this build of torch "
            "needs, install another build: https://pytorch.org/get-started/locally/"
        )
    return Hardware(cores, 0, f"CPU, {cores} cores, fp32", warning)
