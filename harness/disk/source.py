"""A copy of medcycle's source, uncommitted edits included. A sweep's workers run it, and so does
its driver after a restart, whatever has become of the checkout since. Runs record its digest."""

import hashlib
import json
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import distributions, version
from pathlib import Path

import medcycle
from medcycle.results.store import CODE, COMMIT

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


def code_tags(source: Source | None = None) -> dict[str, str]:
    """The commit is medcycle's own, never that of a repository that the user happens to be in."""
    tags = {"medcycle.version": medcycle.__version__, "medcycle.torch": version("torch")}
    tags[CODE] = (source or Source.running()).code_digest
    root = Path(__file__).resolve().parents[2]
    if (root / ".git").exists():
        if commit := _git(root, "rev-parse", "HEAD"):
            edited = bool(_git(root, "status", "--porcelain"))
            tags |= {COMMIT: commit, "medcycle.uncommitted_changes": str(edited).lower()}
        return tags
    for installed in distributions(name="medcycle", path=[str(root.parent)]):
        origin = json.loads(installed.read_text("direct_url.json") or "{}")  # pip install git+...
        if commit := origin.get("vcs_info", {}).get("commit_id"):
            tags[COMMIT] = commit
    return tags


def _git(root: Path, *arguments: str) -> str:
    if not shutil.which("git"):
        return ""
    done = subprocess.run(["git", "-C", root, *arguments], capture_output=True, text=True)
    return done.stdout.strip() if done.returncode == 0 else ""
