"""A copy of medcycle's source, uncommitted edits included. A sweep's workers run it, and so does
its driver after a restart, whatever has become of the checkout since."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import medcycle

FOLDER = "source"
PACKAGES = ("harness", "model", "results", "search_spaces")
# Neither changes what a trial with given settings learns.
NO_EFFECT = ("results/", "search_spaces/")


class RunSnapshot(Exception):
    """Asks the command line to start again from this source, with these flags added."""

    def __init__(self, source: Path, flags: list[str]) -> None:
        self.source, self.flags = source, flags


@dataclass(frozen=True)
class Source:
    files: Mapping[str, bytes]  # by their paths inside the installed package

    @classmethod
    def running(cls) -> "Source":
        folders = [Path(folder) for folder in medcycle.__path__]
        return cls._read(folders[0], folders[-1])

    @classmethod
    def saved(cls, sweep: Path) -> "Source":
        return cls._read(sweep / FOLDER / "medcycle", sweep / FOLDER / "medcycle")

    @classmethod
    def _read(cls, package: Path, parts: Path) -> "Source":
        files = {path.name: path for path in package.glob("*.py")}
        for path in (path for name in PACKAGES for path in (parts / name).rglob("*.*")):
            litter = path.name.startswith((".", "#")) or path.name.endswith(("~", ".pyc"))
            if path.is_file() and not litter and "__pycache__" not in path.parts:
                files[path.relative_to(parts).as_posix()] = path
        return cls({name: files[name].read_bytes() for name in sorted(files)})

    def save(self, sweep: Path) -> None:
        for name, content in self.files.items():
            file = sweep / FOLDER / "medcycle" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)

    @property
    def digest(self) -> str:
        return _digest(self.files)

    @property
    def code_digest(self) -> str:
        """Of what decides a trial's numbers."""
        return _digest({k: v for k, v in self.files.items() if not k.startswith(NO_EFFECT)})


def _digest(files: Mapping[str, bytes]) -> str:
    total = hashlib.sha256()
    for name, content in files.items():
        total.update(f"{name} {len(content)} ".encode() + content)
    return total.hexdigest()[:16]
