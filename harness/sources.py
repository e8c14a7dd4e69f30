"""Chooses the data that a command works on, and where caches live."""

from pathlib import Path
from tempfile import TemporaryFile

from platformdirs import user_cache_path

from medcycle.errors import InputError
from medcycle.model.data.halves import unpaired_corpus
from medcycle.model.data.iu_xray import read_iu_xray
from medcycle.model.data.phantom import read_phantom
from medcycle.model.data.records import Corpus, PairedSet


def cache_folder(given: Path | None, data: Path | None) -> Path:
    return writable_folder(given or user_cache_path("medcycle"), "--cache", data)


def writable_folder(folder: Path, flag: str, data: Path | None = None) -> Path:
    """The folder, made if need be. Absolute, because Ray's trials change directory."""
    folder = folder.expanduser().resolve()
    if data and folder.is_relative_to(data.expanduser().resolve()):
        raise InputError(f"{flag} must lie outside the data folder {data}.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write to {flag} {folder}: {error.strerror}.") from error
    return folder


def read_paired(data: Path | None, cache: Path) -> PairedSet:
    return read_iu_xray(data.expanduser().resolve()) if data else read_phantom(cache)


def read_corpus(data: Path | None, cache: Path) -> Corpus:
    return unpaired_corpus(read_paired(data, cache))
