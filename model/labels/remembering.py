"""A cache of labels on disk, so that all trials and sweeps label a list of reports only once."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from medcycle.model.files import digest, written_atomically
from medcycle.model.labels.schema import Labeller
from medcycle.model.progress import tracked

CACHE_FORMAT = 2
BLOCK = 1024  # reports


def remembered_labels(labeller: Labeller, reports: Sequence[str], cache: Path) -> NDArray[np.int8]:
    """Returns the reports' labels from the cache, and computes and stores them if they are absent.

    The key is the labeller's signature and the whole list of reports.
    """
    file = cache / f"labels-v{CACHE_FORMAT}" / f"{digest([labeller.signature, list(reports)])}.npy"
    if not file.exists():
        with FileLock(file.with_suffix(".lock")):
            if not file.exists():
                with written_atomically(file) as partial:
                    np.save(partial, _in_blocks(labeller, reports))
    return np.load(file)


def _in_blocks(labeller: Labeller, reports: Sequence[str]) -> NDArray[np.int8]:
    """Labels the reports a block at a time, with a progress bar if there are many."""
    if len(reports) <= BLOCK:
        return labeller.label(reports)
    starts = range(0, len(reports), BLOCK)
    blocks = tracked(starts, len(starts), "Labelling reports")
    return np.concatenate([labeller.label(reports[start : start + BLOCK]) for start in blocks])
