"""A frozen backbone's features, computed once for all trials."""

from collections.abc import Iterable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from medcycle.model import gpu_use
from medcycle.model.config.trial import ImageSettings
from medcycle.model.data.caches import cached_array
from medcycle.model.data.parts import code_digest
from medcycle.model.files import digest, steady_digest
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.devices import default_device
from medcycle.model.networks.hub_backbones import read_blueprint
from medcycle.model.progress import tracked

CACHE_FORMAT = 1
BATCH = 16
NETWORK_CODE = ("augmentation", "backbone", "devices", "hub_backbones")
MAKERS = ("data.features", *(f"networks.{name}" for name in NETWORK_CODE))


def cached_features(
    pixels: np.memmap, settings: ImageSettings, weights: Path, cache: Path
) -> np.memmap:
    """float16 [images, patches, channels], as this process's kind of device computes them."""
    device = default_device()

    def compute() -> Iterable[NDArray]:
        with torch.random.fork_rng(devices=[]):  # a cold cache must not shift a seeded run
            backbone = Backbone(settings)
            backbone.load_pretrained(weights)
        backbone.to(device)
        starts = range(0, len(pixels), BATCH)
        for start in tracked(starts, len(starts), f"Features of {len(pixels):,} images"):
            batch = torch.tensor(pixels[start : start + BATCH], device=device)
            yield backbone(batch).half().cpu().numpy()

    return cached_array(_file(pixels, settings, weights, cache, device.type), len(pixels), compute)


def prepare_gpu_features(
    pixels: np.memmap, settings: ImageSettings, weights: Path, cache: Path
) -> None:
    """Fills the cache for trials on GPUs, from a driver that must not hold one.

    On a node without a GPU it computes nothing. The first trial does, and the others wait for it.
    """
    if torch.cuda.is_available() and not _file(pixels, settings, weights, cache, "cuda").exists():
        gpu_use.borrow(partial(_fill, str(pixels.filename), settings, weights, cache))


def _fill(pixels: str, settings: ImageSettings, weights: Path, cache: Path) -> None:
    cached_features(np.load(pixels, mmap_mode="r"), settings, weights, cache)


def _file(
    pixels: np.memmap, settings: ImageSettings, weights: Path, cache: Path, device: str
) -> Path:
    """Named by the images, weights, settings, code and device, since devices round differently."""
    images = Path(str(pixels.filename)).parts[-2:]  # the pixel cache's format and key
    blueprint = read_blueprint(settings.backbone, weights) if settings.from_hub else None
    model = [settings.backbone, steady_digest(weights), blueprint]
    view = [settings.crop, settings.test_view, settings.grid]
    code = code_digest(*(f"medcycle.model.{name}" for name in MAKERS))
    library = version(settings.backbone if settings.from_hub else "torchvision").partition("+")[0]
    key = digest([images, model, view, code, library, device])
    return cache / f"features-v{CACHE_FORMAT}" / f"{key}.npy"
