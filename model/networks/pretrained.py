"""Finds pretrained weights: a file, a folder, or a model on the Hugging Face hub."""

from contextlib import suppress
from pathlib import Path

from medcycle.errors import InputError
from medcycle.model.config.trial import LIBRARIES, NO_WEIGHTS, ImageSettings
from medcycle.model.networks.hub_backbones import PROCESSOR_FILES, config_file

WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # on the hub; older models have the second
OPEN_CLIP_WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")


def weights_file(settings: ImageSettings) -> Path | None:
    """Returns the file of the backbone's weights, and downloads it if need be.

    The backbone `small` has none, and a plug-in's need not have one.
    """
    if settings.weights == NO_WEIGHTS:
        return None
    path = Path(settings.weights).expanduser()
    if path.is_file():
        return path.absolute()
    is_open_clip = settings.backbone == "open_clip"
    if path.is_dir():  # open_clip's may hold the weights once more, as transformers names them
        named = (path / name for name in OPEN_CLIP_WEIGHTS if is_open_clip)
        return (next(filter(Path.is_file, named), None) or _only_weights_in(path)).absolute()
    return _from_hub(
        settings.weights, settings.backbone, OPEN_CLIP_WEIGHTS if is_open_clip else WEIGHTS
    )


def _only_weights_in(folder: Path) -> Path:
    """Returns the one file of weights in a folder. Raises InputError unless there is just one."""
    for suffix in SUFFIXES:
        files = sorted(folder.glob(f"*{suffix}"))
        if len(files) > 1:
            raise InputError(f"{folder} holds several {suffix} files. Name one in image.weights.")
        if files:
            return files[0]
    raise InputError(f"{folder} holds no weights ({', '.join(SUFFIXES)}).")


def _from_hub(name: str, backbone: str, files: tuple[str, str]) -> Path:
    """Downloads a model's files unless they are cached, and returns the path of its weights."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    def download() -> str:
        try:
            return hf_hub_download(name, files[0])
        except EntryNotFoundError:
            return hf_hub_download(name, files[1])

    try:
        # A copy on disk is used without asking the hub, so a later sweep contacts nothing.
        looked_up = (try_to_load_from_cache(name, file) for file in files)
        cached = [file for file in looked_up if isinstance(file, str)]
        weights = Path(cached[0] if cached else download())
        folder = weights.parent
        if backbone in LIBRARIES and not (folder / config_file(backbone)).exists():
            hf_hub_download(name, config_file(backbone), revision=folder.name)
        if backbone == "transformers" and not any((folder / f).exists() for f in PROCESSOR_FILES):
            for file in PROCESSOR_FILES:
                with suppress(EntryNotFoundError):  # a model may have either
                    hf_hub_download(name, file, revision=folder.name)
        return weights
    except Exception as error:  # the hub client raises its HTTP library's errors too
        raise InputError(
            f"Cannot load the weights '{name}': no such file or folder, and the Hugging Face hub "
            f"did not give them ({type(error).__name__}). Check the name and the connection, or "
            "download them elsewhere and pass --set image.weights=FOLDER."
        ) from error
