"""The result of a check, and the checks of a node that is to run trials."""

import os
import platform
import resource
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal

import numpy as np
import torch

from medcycle.errors import InputError
from medcycle.harness import plugins
from medcycle.harness.disk.storage import Place
from medcycle.harness.plan.estimate import Speed, free_bytes, measure, size
from medcycle.harness.trial import gpu
from medcycle.harness.trial.messages import MARK
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.caching import staging_folder
from medcycle.model.data.corpus.parts import Corpus
from medcycle.model.data.corpus.selection import select, select_images
from medcycle.model.data.images.pixel_cache import training_pixels
from medcycle.model.data.streams import read
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.devices import default_device, uses_bf16
from medcycle.model.networks.pretrained import weights_file
from medcycle.model.training.acceleration import CURE, compile_fault
from medcycle.results.store import without_password

SAMPLED_IMAGES = 512
SAME_PATH = "Mount it at the same path on every node"
PREPARE = "Run `medcycle prepare` with the same flags"
STEPS_CURE = (
    "If memory ran out, set train.recompute=always, raise --gpus-per-trial or lower "
    "train.batch_size. Otherwise, report this with the output of --json."
)


@dataclass(frozen=True)
class Check:
    """What one check found, and how to mend it if it is a fault."""

    name: str
    verdict: Literal["ok", "warning", "FAULT"]
    found: str
    cure: str = ""


def attempt(name: str, look: Callable[[], str | Check], cure: str = "") -> Check:
    """Runs `look`, and returns what it found as a check. An exception becomes a fault."""
    try:
        found = look()
    except Exception as error:
        kind = "" if isinstance(error, InputError | OSError) else f"{type(error).__name__}: "
        return Check(name, "FAULT", without_password(f"{kind}{error}".strip())[:1000], cure)
    return found if isinstance(found, Check) else Check(name, "ok", found)


@dataclass(frozen=True, kw_only=True)
class NodeJob:
    """What the driver sends to each node, for the node to check itself."""

    corpus: Corpus
    data: list[Path]
    configs: Mapping[str, TrialConfig]  # the arms to time
    cache: Path
    marks: Mapping[str, Place]  # by flag, a folder in which the driver has left a mark
    staging: str | None
    gpu_share: float
    added: list[plugins.Plugin]


@dataclass
class NodeReport:
    """What one node found: its checks, speeds, peak memory and software versions."""

    checks: list[Check] = field(default_factory=list)
    speeds: dict[str, Speed] = field(default_factory=dict)  # of the arms that ran
    peak_bytes: dict[str, int] = field(default_factory=dict)
    system: dict[str, str] = field(default_factory=dict)


def examine(job: NodeJob) -> NodeReport:
    """Checks this node's GPU, data, weights, training steps, shared folders and image cache."""
    report = NodeReport(system=system())
    with plugins.running(job.added):
        report.checks += _device(job)
        needed = [
            attempt("Data", lambda: _data(job), f"{SAME_PATH}."),
            attempt("Weights", lambda: _weights(job), f"{PREPARE} where there is internet."),
        ]
        report.checks += needed
        if all(check.verdict != "FAULT" for check in (report.checks[0], *needed)):
            for arm in job.configs:
                report.checks.append(
                    attempt("Steps", partial(_steps, job, arm, report), STEPS_CURE)
                )
        for flag, place in job.marks.items():
            cure = f"{SAME_PATH}, or give a shared folder as {flag}."
            report.checks.append(attempt(flag, partial(_shared, place), cure))
        report.checks.append(attempt("Image cache", lambda: _images(job, report), f"{PREPARE}."))
    return report


def system() -> dict[str, str]:
    """Returns the versions of this machine's platform, Python, torch, CUDA and driver."""
    return {
        "platform": platform.platform(),
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "cuda": torch.version.cuda or "",
        "driver": gpu.driver_version(),
    }


def _device(job: NodeJob) -> Iterator[Check]:
    """Checks the GPUs, bf16 and compiling, if trials are to use a GPU."""
    if not job.gpu_share:
        yield Check("GPU", "ok", "none is used: trials run on the CPU, in fp32 and uncompiled")
        return
    cards = attempt("GPU", _cards, "Leave this node out, or have it looked at.")
    yield cards
    if cards.verdict == "ok":
        yield attempt("bf16", _bf16)
        if any(config.train.compile for config in job.configs.values()):
            if why := compile_fault(default_device()):
                yield Check("Compiling", "FAULT", why, CURE)
            else:
                yield Check("Compiling", "ok", "works")


def _cards() -> str | Check:
    """Describes the GPUs, or returns a fault if torch cannot use one of them."""
    count = max(1, torch.cuda.device_count())
    for card in range(count):
        if fault := gpu.gpu_fault(card):
            return Check("GPU", "FAULT", fault)
    memory = size(torch.cuda.get_device_properties(0).total_memory)
    driver = gpu.driver_version() or "unknown"
    return f"{count} x {torch.cuda.get_device_name()} with {memory}, driver {driver}"


def _bf16() -> str | Check:
    """Checks that the GPU multiplies bf16 matrices correctly."""
    device = default_device()
    if not uses_bf16(device):
        found = "This card has none, so trials run in fp32: slower, and in more memory."
        return Check("bf16", "warning", found, "Ask for an A100 or later.")
    x = torch.ones(64, 64, dtype=torch.bfloat16, device=device)
    if (x @ x).mean().item() != 64:
        raise ArithmeticError("A product of matrices came out wrong.")
    return "works"


def _data(job: NodeJob) -> str:
    """Checks that the data's folders exist and that an image of each evaluation set opens."""
    for folder in job.data:
        folder.stat()
    for part in (job.corpus.val, *job.corpus.tests):
        part.cases[0].path.open("rb").close()
    return "readable"


def _weights(job: NodeJob) -> str:
    """Loads each pretrained backbone's weights, and names them."""
    names = []
    for settings in {config.image for config in job.configs.values()}:
        if file := weights_file(settings):
            Backbone(settings).load_pretrained(file)
            names.append(settings.weights)
    return ", ".join(sorted(set(names))) or "none are needed"


def _steps(job: NodeJob, arm: str, report: NodeReport) -> str:
    """Times a few training steps of an arm, and adds their speed and memory to the report."""
    config = job.configs[arm]
    on_gpu = default_device().type == "cuda"
    gpu.claim(job.gpu_share)
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    speed = report.speeds[arm] = measure(select(job.corpus, config), config, job.corpus.val)
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    peak = report.peak_bytes[arm] = torch.cuda.max_memory_reserved() if on_gpu else host
    if not speed.seconds_per_row:
        return f"{arm}: method {config.method} has no steps to time"
    step = max(speed.seconds_per_row.values()) * config.train.batch_size
    memory = f"{size(peak)} of {'GPU memory' if on_gpu else 'memory'} at most"
    return f"{arm}: {step:.2g} s a batch of {config.train.batch_size}, in {memory}"


def _shared(place: Place) -> str:
    """Checks that this node sees the driver's mark in a folder, and can write there."""
    if not MARK.read(place):
        raise OSError(f"This node does not see what the driver writes to {place.root}.")
    if place.local:
        TemporaryFile(dir=place.local).close()
    else:
        MARK.write(place, "written by a node")
    return f"{place.root} is shared and writable"


def _images(job: NodeJob, report: NodeReport) -> str | Check:
    """Checks that the image cache is filled and fast enough, or can be copied to this node."""
    arm, config = next(iter(job.configs.items()))
    images = select_images(job.corpus, config)
    pixels_file = training_pixels(images, config.image, job.cache).file
    if job.staging:
        folder = staging_folder(job.staging)
        needed = len(images.table) * config.image.resize**2
        TemporaryFile(dir=folder).close()
        copy = folder.joinpath(*pixels_file.parts[-2:])
        if not (config.image.frozen or copy.exists()) and free_bytes(folder) < needed:
            found = f"{folder} has {size(free_bytes(folder))} free, and needs {size(needed)}."
            return Check("Image cache", "FAULT", found, "Name a larger disk as --stage-cache.")
    if not pixels_file.exists():
        found = "It is not filled, so the sweep would begin by decoding every image."
        return Check("Image cache", "warning", found, f"{PREPARE}.")
    if job.staging or config.image.frozen:
        return "its images are decoded"
    rate = _cold_images_per_second(pixels_file)
    speed = report.speeds.get(arm)
    found = f"filled, and gives {rate:,.0f} images a second"
    if speed and speed.seconds_per_row and rate < (need := 1 / max(speed.seconds_per_row.values())):
        cure = "Pass --stage-cache with a folder on the node's own disk."
        return Check("Image cache", "warning", f"It is {found}. A trial needs {need:,.0f}.", cure)
    return found


def _cold_images_per_second(file: Path) -> float:
    """Measures how fast random images are read from disk, past the page cache."""
    try:
        pixels = np.load(file, mmap_mode="r")
    except ValueError as error:
        raise InputError(f"{file} is damaged: delete it.") from error
    rows = np.random.default_rng().permutation(len(pixels))[:SAMPLED_IMAGES]
    each = pixels[0].nbytes
    with file.open("rb") as opened:
        for start in (pixels.offset + rows * each).tolist():  # only these: trials may be reading
            os.posix_fadvise(opened.fileno(), start, each, os.POSIX_FADV_DONTNEED)
    began = time.perf_counter()
    for start in range(0, len(rows), 128):
        read(pixels, rows[start : start + 128])
    return len(rows) / (time.perf_counter() - began)
