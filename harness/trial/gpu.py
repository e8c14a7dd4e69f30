"""Makes sure that a worker can use the GPU that it was given, and that the card is empty."""

import gc
import os
import shutil
import socket
import subprocess

import torch

LEAST_DRIVER = {"11": 450, "12": 525, "13": 580}  # by CUDA's major version


class UnusableGpu(Exception):
    """Torch can never use this GPU. The message names the node, its driver and the cure."""


class SilentGpu(Exception):
    """The card failed the simplest work. Another process, or a later moment, may fare better."""


def claim(share: float) -> None:
    """Checks that the GPU works, empties it, and limits this process to `share` of its memory."""
    if share:
        try:
            fault = gpu_fault()
        except RuntimeError as error:
            raise SilentGpu(str(error).partition("\n")[0]) from error
        if fault:
            raise UnusableGpu(fault)
        release()
        # Ray's fractions limit nothing. With this, a greedy trial fails and its neighbours do not.
        torch.cuda.set_per_process_memory_fraction(float(share))


def card_name() -> str:
    """Names this process's GPU and node, for messages."""
    return f"GPU {os.environ.get('CUDA_VISIBLE_DEVICES', 0)} of {socket.gethostname()}"


def release() -> None:
    """Frees the GPU memory of models that are no longer in use.

    Compiled and recomputed modules refer to themselves, so only the garbage collector frees them.
    """
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()


def gpu_fault(card: int = 0) -> str:
    """Explains why torch can never use a GPU, or returns "" if it can.

    A transient fault is raised.
    """
    if not torch.cuda.is_available():
        why = "finds no GPU that it can use"
    else:
        try:
            torch.ones(1, device=f"cuda:{card}").add(1).item()
            return ""
        except RuntimeError as error:
            if "no kernel image" not in str(error):
                raise
            why = f"has no code for its {torch.cuda.get_device_name(card)}"
    found = driver_version()
    cuda = torch.version.cuda or ""
    least = LEAST_DRIVER.get(cuda.partition(".")[0])
    build = f"for CUDA {cuda}, which needs driver {least} or later" if cuda else "without CUDA"
    return (
        f"On {socket.gethostname()}, torch {torch.__version__} {why}. That node has "
        f"{f'NVIDIA driver {found}' if found else 'no NVIDIA driver that answers'}, and this torch "
        f"was built {build}. Install a build that suits the node "
        "(https://pytorch.org/get-started/locally/), update its driver, or leave it out."
    )


def driver_version() -> str:
    """Returns the NVIDIA driver's version, or "" if none answers."""
    if not shutil.which("nvidia-smi"):
        return ""
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        done = subprocess.run(query, capture_output=True, text=True, timeout=30)
    except subprocess.TimeoutExpired:  # as it does when a card has hung
        return ""
    return "" if done.returncode else done.stdout.strip().partition("\n")[0]
