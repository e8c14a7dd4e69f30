"""The size and the statistics of the pixels that a model of timm or transformers was made for.

Each library is asked for its own answer, since its files leave much to the library's defaults.
"""

import json
import math
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import torch
from PIL import Image

from medcycle.errors import InputError

PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
PROBE = 1200  # pixels a side of the images that a processor is shown
DARK, LIGHT = 64, 192  # greys between which no resampling filter overshoots 0 or 255


class ExpectedPixels(NamedTuple):
    """The pixel statistics and the image size that a pretrained model expects."""

    mean: list[float]  # by channel, of pixels from 0 to 1
    std: list[float]
    sizes: tuple[int, int] | None  # image.resize and image.crop; None if it names no square


def load_library(name: str) -> ModuleType:
    """Imports timm or transformers. Raises InputError if it is not installed."""
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(f"image.backbone={name} needs `pip install {name}`.") from error


def read_config(folder: Path) -> dict:
    """Reads the config.json in a model's folder."""
    try:
        return dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"The backbone needs a readable config.json in {folder}.") from error


def expected_pixels(library: str, folder: Path) -> ExpectedPixels:
    """Finds the pixel statistics and the image size that the model in this folder expects."""
    config = read_config(folder)
    if library == "timm":
        # Older files have these keys at the top.
        given = config.get("pretrained_cfg", config)
        found = load_library("timm").data.resolve_data_config(pretrained_cfg=given)
        _, height, width = found["input_size"]
        sizes = (math.floor(width / found["crop_pct"]), width) if height == width else None
        return ExpectedPixels(list(found["mean"]), list(found["std"]), sizes)
    files = (folder / name for name in ("config.json", *PROCESSOR_FILES))
    return _probe_processor(folder, tuple(file.is_file() and file.read_bytes() for file in files))


@cache
def _probe_processor(folder: Path, contents: object) -> ExpectedPixels:
    """Measures what the model's image processor does, by running it on known images.

    `contents` serves only as a key of the cache.
    """
    auto = load_library("transformers").AutoImageProcessor
    band = Image.new("RGB", (PROBE, PROBE), (DARK,) * 3)
    band.paste((LIGHT,) * 3, (PROBE // 4, 0, 3 * PROBE // 4, PROBE))
    probes = [Image.new("RGB", band.size, "black"), Image.new("RGB", band.size, "white"), band]
    try:
        with torch.device("cpu"):
            processor = auto.from_pretrained(folder, trust_remote_code=False)
            pixels = processor(images=probes, return_tensors="pt")["pixel_values"]
        _, _, height, width = pixels.shape
    except Exception as error:  # of many kinds, from any processor's own code
        raise InputError(
            f"{folder} has no image processor that says how to feed the model "
            f"({type(error).__name__}). Put its {' or '.join(PROCESSOR_FILES)} there."
        ) from error
    black, white, banded = pixels[:, :, height // 2].double()  # each [channels, width]
    std = 1 / (white - black)[:, width // 2]
    mean = -black[:, width // 2] * std
    # The band fills half of the resized image, however much of that the crop then keeps.
    greys = 255 * (banded[0] * std[0] + mean[0])
    resize = max(width, round(2 * float((greys - DARK).sum()) / (LIGHT - DARK)))
    sizes = (resize, width) if height == width and resize != PROBE else None
    return ExpectedPixels(_rounded(mean), _rounded(std), sizes)


def _rounded(values: torch.Tensor) -> list[float]:
    """Rounds to five figures, which undoes the processor's errors: 0.485 is exactly 0.485."""
    return [float(f"{value:.5g}") for value in values.tolist()]
