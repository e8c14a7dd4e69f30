"""Copies cached arrays to a node's own disk, for a cache that lies across the network."""

import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from medcycle.errors import InputError
from medcycle.model.data.caching import require_space
from medcycle.model.files import written_atomically


def staging_folder(given: str) -> Path:
    """Makes the folder that --stage-cache names, and returns it.

    Its variables are expanded here on the node, where a scheduler sets them.
    """
    folder = Path(os.path.expandvars(given)).expanduser()
    if "$" in str(folder) or not folder.is_absolute():
        raise InputError(
            f"--stage-cache must be an absolute path, with variables that are set. It is {folder}."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make --stage-cache {folder}: {error.strerror}.") from error
    return folder


def staged(array: Any, folder: Path) -> NDArray:
    """Copies a mapped array's cache file into the folder once, and maps the same rows from there.

    A cache file's name is a hash of its content, so a copy never goes stale.
    """
    source = Path(array.filename)
    copy = folder.joinpath(*source.parts[-2:])
    with FileLock(copy.with_suffix(".copying")):  # one trial copies, and its neighbours wait
        if not copy.exists():
            for left_behind in copy.parent.glob(f".{copy.stem}/*"):  # by a trial that was killed
                left_behind.unlink()
            require_space(folder, source.stat().st_size, "--stage-cache")
            whole = copy.parent / f".{copy.stem}" / copy.name
            with written_atomically(whole) as partial:
                shutil.copyfile(source, partial)
            whole.replace(copy)
            whole.parent.rmdir()
    return np.load(copy, mmap_mode="r")[: len(array)]
