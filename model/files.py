"""Writes files so that no reader meets half of one, and hashes values, files and code."""

import hashlib
import json
import os
import shutil
import stat
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path


@contextmanager
def written_atomically(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write to, which replaces `path` only if the block ends well.

    A file that is replaced keeps its permissions, so no more people can read it than before.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        if replacing := path.exists():
            partial.touch(mode=0o600)
        yield partial
        if replacing:
            _copy_permissions(path, partial)
        with partial.open("rb") as file:
            os.fsync(file.fileno())  # else a node that dies can leave the name without the bytes
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    """Gives the new file the old one's mode, access lists and group."""
    shutil.copystat(old, new)
    os.utime(new)  # copystat also copies the old file's time, by which caches tell it unchanged
    try:
        os.chown(new, -1, old.stat().st_gid)
    except PermissionError:  # the old group's rights must not pass to another group
        new.chmod(new.stat().st_mode & ~stat.S_IRWXG)


def write_whole(path: Path, content: bytes | str) -> None:
    """Writes bytes or text to a file atomically."""
    with written_atomically(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, value: object) -> None:
    """Writes a value to a JSON file atomically."""
    write_whole(path, json.dumps(value))


def digest(value: object) -> str:
    """Returns a short hash of any value that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def files_digest(files: Mapping[str, bytes]) -> str:
    """Returns a short hash of several files' names and contents, in the order given."""
    total = hashlib.sha256()
    for name, content in files.items():
        total.update(f"{name} {len(content)} ".encode() + content)
    return total.hexdigest()[:16]


def source_files(folder: Path) -> Iterator[Path]:
    """Yields every file under a folder, except those that editors, git and Python leave behind."""
    for path in folder.rglob("*.*"):
        parts = path.relative_to(folder).parts
        litter = any(part.startswith((".", "#", "__pycache__")) for part in parts)
        if not litter and not path.name.endswith(("~", ".pyc")) and path.is_file():
            yield path


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@cache
def code_digest(*modules: str) -> str:
    """Hashes the source files of these modules, so that a cache's key changes with its code."""
    files = (getattr(find_spec(name), "origin", name) for name in modules)
    return digest([file_digest(Path(file)) for file in files])


def steady_digest(path: Path) -> str:
    """Returns a hash of a file's bytes, and reads it again only if its size or time has changed."""
    status = path.stat()
    return _remembered_digest(path, status.st_mtime_ns, status.st_size)


@cache
def _remembered_digest(path: Path, *_state: int) -> str:
    """Hashes a file once for each `_state`, which serves only as a part of the cache's key."""
    return file_digest(path)
