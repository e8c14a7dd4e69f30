"""Any image model of timm, transformers or open_clip as a backbone.

A *blueprint* is the model's configuration and pixel statistics. A checkpoint holds it, so that the
model can be built again without the hub.

Shapes: B images, C = image.crop, G patches a side, F channels.
"""

import inspect
import json
import math
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import torch
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn

from medcycle.errors import InputError, examples
from medcycle.model.config.trial import LIBRARIES, ImageSettings

Blueprint = dict[str, Any]  # `config`, and `mean` and `std` of the pixels

PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
PROBE = 1200  # pixels a side of the images that a processor is shown
DARK, LIGHT = 64, 192  # greys between which no resampling filter overshoots 0 or 255


def read_blueprint(library: str, weights: Path) -> Blueprint:
    """Reads a model's configuration and pixel statistics from the files beside its weights."""
    config = read_config(library, weights.parent)
    pixels = expected_pixels(library, weights.parent)
    if config.get("is_encoder_decoder"):  # DETR's 100 queries would pass for a grid
        raise InputError(f"{weights.parent} is no image encoder: its output is a decoder's.")
    if config.get("model_type") == "vit_mae":
        config["mask_ratio"] = 0.0  # else it hides that share of the patches, even outside training
    return {"config": config, "mean": pixels.mean, "std": pixels.std}


def input_channels(blueprint: Blueprint) -> int:
    """Returns how many channels the model takes. Most take three, and get the greys in each."""
    config = blueprint["config"]
    of_timm = config.get("pretrained_cfg", config).get("input_size", [3])[0]
    of_transformers = (config.get("vision_config") or config).get("num_channels")
    return of_transformers or config.get("model_args", {}).get("in_chans") or of_timm


def read_weights(file: Path) -> dict[str, Tensor]:
    """Reads a file of safetensors or of torch, without running any code in it."""
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        return dict(torch.load(file, map_location="cpu", weights_only=True).items())
    except Exception as error:  # a damaged file raises errors of many kinds
        raise InputError(f"{file} is not a readable file of weights.") from error


class HubModel(nn.Module):
    """Wraps an image model of one of the libraries so that it returns a grid of features."""

    def __init__(self, settings: ImageSettings, blueprint: Blueprint) -> None:
        super().__init__()
        self.settings = settings
        self.config = blueprint["config"]
        self.channels_in = input_channels(blueprint)
        self.library = load_library(settings.backbone)
        self.model = self._build()

    def forward(self, pixels: Tensor) -> Tensor:
        """Turns normalised pixels [B, 1 or 3, C, C] into features [B, F, G, G]."""
        if self.settings.backbone == "open_clip":
            last = {"indices": 1, "normalize_intermediates": True, "intermediates_only": True}
            return self.model.forward_intermediates(pixels, **last)["image_intermediates"][-1]
        if self.settings.backbone == "timm":
            found = self.model.forward_features(pixels)
        else:
            found = self.model(pixel_values=pixels, **self._options(pixels)).last_hidden_state
        if found.ndim == 3:  # tokens, of which the class token and any registers come first
            side = math.isqrt(found.shape[1])
            return found[:, -(side**2) :].mT.unflatten(2, (side, side))
        channels_last = getattr(self.model, "output_fmt", "") == "NHWC"
        return found.permute(0, 3, 1, 2) if channels_last else found

    def _options(self, pixels: Tensor) -> dict[str, Any]:
        """Returns the arguments that make a transformers model return every patch, in order."""
        options: dict[str, Any] = {}
        if "interpolate_pos_encoding" in inspect.signature(type(self.model).forward).parameters:
            options["interpolate_pos_encoding"] = True  # else it takes only the size it learned at
        if self.config.get("model_type") == "vit_mae" and self.config.get("mask_ratio") == 0:
            # It sorts the patches by this noise, which it would otherwise draw at random.
            patches = (pixels.shape[-1] // self.model.config.patch_size) ** 2
            order = torch.arange(patches, dtype=torch.float32, device=pixels.device)
            options["noise"] = order.expand(len(pixels), -1)
        return options

    def load_pretrained(self, file: Path) -> None:
        """Loads pretrained weights with the library's own loader.

        That loader knows older tensor names, and resizes position embeddings.
        """
        try:
            loaded = self._build(file)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{file} does not hold this model's weights: {str(error)[:200]}"
            ) from error
        self.model.load_state_dict(loaded.state_dict())

    def _build(self, weights: Path | None = None) -> Any:
        """Builds the library's model, with the weights in this file or else random ones."""
        if self.settings.backbone == "open_clip":
            return self._image_tower(weights)
        if self.settings.backbone == "timm":
            name = self.config["architecture"]
            options = {"in_chans": self.channels_in, **self.config.get("model_args", {})}
            if not self.library.is_model(name):
                raise ValueError(f"timm has no {name}")
            if self.config.get("pretrained_cfg", {}).get("fixed_input_size"):
                options["img_size"] = self.settings.crop
            source = {"file": str(weights), "custom_load": False} if weights else None
            if source and self.channels_in != 3:  # else timm would try to convert them from three
                source["first_conv"] = None
            return self.library.create_model(
                name, bool(weights), pretrained_cfg_overlay=source, **options | {"num_classes": 0}
            )
        auto = self.library.AutoModel
        options = {"dtype": torch.float32, "trust_remote_code": False}
        if weights is None:
            model = auto.from_config(self.library.AutoConfig.for_model(**self.config), **options)
        else:
            self.library.logging.set_verbosity_error()  # it would warn of the unused head
            self.library.logging.disable_progress_bar()
            model, report = auto.from_pretrained(
                weights.parent, output_loading_info=True, **options
            )
            if missing := sorted(name for name in report["missing_keys"] if "pooler" not in name):
                raise InputError(f"{weights} lacks the weights {examples(missing, 3)}.")
        return getattr(model, "vision_model", model)  # of a model of images and text, such as CLIP

    def _image_tower(self, weights: Path | None) -> Any:
        """Builds the image half of a model of open_clip. Its text half might need a download."""
        config = self.config["model_cfg"]
        vision = config["vision_cfg"] | {"timm_model_pretrained": False, "patch_dropout": 0.0}
        build = self.library.model._build_vision_tower
        tower = build(config["embed_dim"], vision, config.get("quick_gelu", False))
        if weights:
            tensors = read_weights(weights).items()
            tower.load_state_dict(
                {k.removeprefix("visual."): x for k, x in tensors if k.startswith("visual.")}
            )
        return tower


class ExpectedPixels(NamedTuple):
    mean: list[float]  # by channel, of pixels from 0 to 1
    std: list[float]
    sizes: tuple[int, int] | None  # image.resize and image.crop; None if it names no square


def load_library(name: str, asked_by: str = "") -> ModuleType:
    """Imports an optional library. Raises InputError if it is not installed."""
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        setting = asked_by or f"image.backbone={name}"
        raise InputError(f"{setting} needs `pip install {LIBRARIES.get(name, name)}`.") from error


def config_file(library: str) -> str:
    return "open_clip_config.json" if library == "open_clip" else "config.json"


def read_config(library: str, folder: Path) -> dict:
    file = config_file(library)
    try:
        return dict(json.loads((folder / file).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"The backbone needs a readable {file} in {folder}.") from error


def expected_pixels(library: str, folder: Path) -> ExpectedPixels:
    """Finds the pixel statistics and the image size that the model in this folder expects.

    Each library is asked for its own answer, since its files leave much to the library's defaults.
    """
    config = read_config(library, folder)
    if library == "open_clip":
        usual = vars(load_library(library).transform.PreprocessCfg())
        given = usual | config.get("preprocess_cfg", {})
        size = config.get("model_cfg", {}).get("vision_cfg", {}).get("image_size", usual["size"])
        height, width = (size, size) if isinstance(size, int) else size
        sizes = (width, width) if height == width else None
        return ExpectedPixels(list(given["mean"]), list(given["std"]), sizes)
    if library == "timm":
        # Older files have these keys at the top.
        given = config.get("pretrained_cfg", config)
        found = load_library("timm").data.resolve_data_config(pretrained_cfg=given)
        _, height, width = found["input_size"]
        sizes = (math.floor(width / found["crop_pct"]), width) if height == width else None
        return ExpectedPixels(list(found["mean"]), list(found["std"]), sizes)
    files = (folder / name for name in ("config.json", *PROCESSOR_FILES))
    contents = tuple(file.is_file() and file.read_bytes() for file in files)
    return _probe_processor(
        folder, "L" if input_channels({"config": config}) == 1 else "RGB", contents
    )


@cache
def _probe_processor(folder: Path, mode: str, contents: object) -> ExpectedPixels:
    """Measures what the model's image processor does, by running it on known images of a PIL mode.

    `contents` serves only as a key of the cache.
    """
    auto = load_library("transformers").AutoImageProcessor
    band = Image.new("RGB", (PROBE, PROBE), (DARK,) * 3)
    band.paste((LIGHT,) * 3, (PROBE // 4, 0, 3 * PROBE // 4, PROBE))
    probes = [Image.new("RGB", band.size, "black"), Image.new("RGB", band.size, "white"), band]
    try:
        with torch.device("cpu"):
            processor = auto.from_pretrained(folder, trust_remote_code=False)
            pixels = processor(images=[one.convert(mode) for one in probes], return_tensors="pt")[
                "pixel_values"
            ]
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
