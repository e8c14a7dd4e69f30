"""Chooses the data that a command works on, and where caches live."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

from platformdirs import user_cache_path
from pydantic import TypeAdapter

from medcycle.errors import InputError
from medcycle.model.data.config import DataSettings
from medcycle.model.data.halves import unpaired_corpus
from medcycle.model.data.iu_xray import read_iu_xray
from medcycle.model.data.phantom import read_phantom
from medcycle.model.data.records import Corpus, PairedSet


@dataclass(frozen=True, kw_only=True)
class Sources:
    """The data flags. With none, the phantom set."""

    data: Path | None = None
    images: tuple[Path, ...] = ()
    reports: Path | None = None
    val: Path | None = None
    test: tuple[Path, ...] = ()

    @property
    def paths(self) -> list[Path]:
        given = (self.data, *self.images, self.reports, self.val, *self.test)
        return [path.expanduser().resolve() for path in given if path]

    def to_json(self) -> str:
        """With absolute paths, for a record that `evaluate` reads from another folder."""
        return json.dumps(vars(self), default=lambda path: str(path.expanduser().resolve()))

    @classmethod
    def from_json(cls, text: str) -> "Sources":
        return TypeAdapter(cls).validate_json(text)


def cache_folder(given: Path | None, data: Sequence[Path]) -> Path:
    return writable_folder(given or user_cache_path("medcycle"), "--cache", data)


def writable_folder(folder: Path, flag: str, data: Sequence[Path] = ()) -> Path:
    """The folder, made if need be. Absolute, because Ray's trials change directory."""
    folder = folder.expanduser().resolve()
    for source in data:
        if folder.is_relative_to(source.expanduser().resolve()):
            raise InputError(f"{flag} must lie outside the data folder {source}.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write to {flag} {folder}: {error.strerror}.") from error
    return folder


def read_paired(data: Path | None, cache: Path) -> PairedSet:
    return read_iu_xray(data.expanduser().resolve()) if data else read_phantom(cache)


def read_corpus(sources: Sources, cache: Path, settings: DataSettings | None = None) -> Corpus:
    return unpaired_corpus(read_paired(sources.data, cache))
