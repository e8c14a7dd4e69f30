"""Whether this process may use a GPU. A sweep's driver leaves them all to its trials."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

allowed = True
left_to_trials = False  # this process prepares for trials that will run on GPUs


@contextmanager
def withheld(*, for_trials: bool = False) -> Iterator[None]:
    """Keeps this process off the GPUs while the context lasts.

    With `for_trials`, it may still `borrow` one to prepare for the trials.
    """
    global allowed, left_to_trials
    before = allowed, left_to_trials
    allowed, left_to_trials = False, for_trials
    try:
        yield
    finally:
        allowed, left_to_trials = before


def borrow(task: Callable[[], object]) -> None:
    """Runs a task in a child process that may use the GPU, and raises any error that it raised.

    Only a process that ends frees all its GPU memory. This avoids multiprocessing, which would run
    the user's script again.
    """
    with TemporaryDirectory() as folder:
        file = Path(folder, "task")
        file.write_bytes(pickle.dumps(task))
        paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
        done = subprocess.run([sys.executable, "-P", "-m", __name__, file], env=os.environ | paths)
        if done.returncode:
            raise OSError(f"The process that used the GPU ended with status {done.returncode}.")
        if error := pickle.loads(file.read_bytes()):
            raise error


def _serve(file: Path) -> None:
    """Runs the task that is pickled in the file, and overwrites it with its error or None."""
    failure = None
    try:
        pickle.loads(file.read_bytes())()
    except Exception as error:
        failure = error
    file.write_bytes(pickle.dumps(failure))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
