"""Computes a frozen backbone's features from cached pixels, once for all trials."""

from collections.abc import Iterable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import save

from medcycle.model import gpu_use
from medcycle.model.config.trial import LIBRARIES, ImageSettings
from medcycle.model.data.caching import cached_array
from medcycle.model.files import code_digest, digest, files_digest, steady_digest
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.devices import default_device
from medcycle.model.networks.hub_backbones import read_blueprint
from medcycle.model.networks.pretrained import weights_file
from medcycle.model.progress import tracked
from medcycle.registry import additions

CACHE_FORMAT = 1
BATCH = 16
NETWORK_CODE = ("backbone", "devices", "hub_backbones")


def backbone_inputs(pixels: np.memmap, settings: ImageSettings, cache: Path) -> np.memmap:
    """Returns the images' cached features if the backbone is frozen, and else the pixels."""
    if not settings.frozen:
        return pixels
    return cached_features(pixels, settings, weights_file(settings), cache)


def cached_features(
    pixels: np.memmap, settings: ImageSettings, weights: Path | None, cache: Path
) -> np.memmap:
    """Returns float16 [images, patches, channels], as this process's kind of device computes it."""
    device = default_device()

    def compute() -> Iterable[NDArray]:
        with torch.random.fork_rng(devices=[]):  # a cold cache must not shift a seeded run
            backbone = Backbone(settings)
            if weights:
                backbone.load_pretrained(weights)
        backbone.to(device)
        starts = range(0, len(pixels), BATCH)
        for start in tracked(starts, len(starts), f"Features of {len(pixels):,} images"):
            batch = torch.tensor(pixels[start : start + BATCH], device=device)
            yield backbone(batch).half().cpu().numpy()

    return cached_array(_file(pixels, settings, weights, cache, device.type), len(pixels), compute)


def fill_features(pixels: np.memmap, settings: ImageSettings, cache: Path) -> None:
    """Caches a frozen backbone's features before a sweep, on the kind of device its trials use.

    A driver must not hold a GPU, so it borrows one in another process. Without a GPU, or with a
    plug-in's backbone, which that process would lack, it computes nothing for trials that have
    one: the first trial does, and the others wait for it.
    """
    if not settings.frozen:
        return
    weights = weights_file(settings)
    if not gpu_use.left_to_trials:
        cached_features(pixels, settings, weights, cache)
    elif additions("backbone")[settings.backbone].plugin:
        return
    elif torch.cuda.is_available() and not _file(pixels, settings, weights, cache, "cuda").exists():
        gpu_use.borrow(partial(_fill_from_file, str(pixels.filename), settings, weights, cache))


def _fill_from_file(
    pixels: str, settings: ImageSettings, weights: Path | None, cache: Path
) -> None:
    """Caches the features of a pixel file. It takes a path, so that no pixels are pickled."""
    cached_features(np.load(pixels, mmap_mode="r"), settings, weights, cache)


def _file(
    pixels: np.memmap, settings: ImageSettings, weights: Path | None, cache: Path, device: str
) -> Path:
    """Names the features' file by a hash of the images, weights, settings, code and device.

    The device counts because devices round differently.
    """
    images = Path(str(pixels.filename)).parts[-2:]  # the pixel cache's format and key
    blueprint = weights and settings.from_hub and read_blueprint(settings.backbone, weights)
    model = [settings.backbone, weights and steady_digest(weights), blueprint]
    if plugin := additions("backbone")[settings.backbone].digest:
        model += [plugin, settings.arguments(settings.backbone), _tensors_digest(settings)]
    view = [settings.crop, settings.test_view, settings.grid]
    code = code_digest(__name__, *(f"medcycle.model.networks.{name}" for name in NETWORK_CODE))
    library = version(LIBRARIES.get(settings.backbone, "torchvision")).partition("+")[0]
    key = digest([images, model, view, code, library, device])
    return cache / f"features-v{CACHE_FORMAT}" / f"{key}.npy"


def _tensors_digest(settings: ImageSettings) -> str:
    """Hashes the weights that a plug-in's backbone starts with, since it may load its own."""
    tensors = {k: x.clone().contiguous() for k, x in Backbone(settings).state_dict().items()}
    return files_digest({"": save(tensors)})
