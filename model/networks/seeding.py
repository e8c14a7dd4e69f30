"""Seeds the random numbers that a plug-in's own code may draw."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds Python's and NumPy's random numbers, and restores their state afterwards.

    The trial itself seeds torch. Restoring leaves a notebook that loads a model undisturbed.
    """
    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])  # noqa: NPY002
