"""Labels of a fixed list of reports, worked out once for all trials and sweeps."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from medcycle.model.files import digest, written_atomically
from medcycle.model.labels.schema import Labeller

CACHE_FORMAT = 1


def remembered_labels(labeller: Labeller, reports: Sequence[str], cache: Path) -> NDArray[np.int8]:
    file = cache / f"labels-v{CACHE_FORMAT}" / f"{digest([labeller.signature, list(reports)])}.npy"
    if not file.exists():
        with FileLock(file.with_suffix(".lock")):
            if not file.exists():
                with written_atomically(file) as partial:
                    np.save(partial, labeller.label(reports))
    return np.load(file)
