"""The thread that scores and writes to MLflow, so that no trial waits for either."""

import time
from collections.abc import Callable
from queue import SimpleQueue
from threading import Event, Thread
from typing import TypeVar

from mlflow import MlflowException
from requests import RequestException

from medcycle.harness.console import console, warn
from medcycle.harness.trial.faults import store_is_away
from medcycle.results import store

PATIENCE_SECONDS = 1800.0  # for a store that is still away when the last trial has ended
LONGEST_PAUSE = 10.0
T = TypeVar("T")


class StoreAway(ConnectionError):
    """The tracking store did not come back in time."""


class StoreRefuses(OSError):
    """It answers, and would say the same again."""


class Writer:
    """Does its tasks in order. One that meets an absent store is repeated until it succeeds, so
    each must be harmless to repeat."""

    def __init__(self) -> None:
        self._tasks = SimpleQueue[Callable[[], object] | None]()
        self._abandoned, self._deadline = Event(), float("inf")
        self._error: Exception | None = None
        self._thread = Thread(target=self._work, daemon=True)
        self._thread.start()

    def add(self, task: Callable[[], object]) -> None:
        """An earlier task's lasting failure raises here, and stops the sweep."""
        self._raise()
        self._tasks.put(task)

    def finish(self) -> None:
        self._deadline = time.monotonic() + PATIENCE_SECONDS
        self._tasks.put(None)
        self._thread.join()
        self._raise()

    def abandon(self, seconds: float) -> bool:
        """Drops what is queued: the record has it. True if the task in hand ended in time."""
        self._abandoned.set()
        self._tasks.put(None)
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _raise(self) -> None:
        if self._error:
            raise self._error

    def _work(self) -> None:
        try:
            while (task := self._tasks.get()) and not self._abandoned.is_set():
                _insist(task, lambda: self._deadline, self._abandoned)
        except Exception as error:
            self._error = error


def patiently(task: Callable[[], T]) -> T:
    """Does a task at once, for a caller that needs its answer, and waits for an absent store."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    return _insist(task, lambda: deadline, Event())


def _insist(task: Callable[[], T], deadline: Callable[[], float], abandoned: Event) -> T:
    pause = 0.0
    while True:
        try:
            answer = task()
        except Exception as error:
            reason = store.reason(error)
            if not store_is_away(error):
                if isinstance(error, MlflowException | RequestException):
                    raise StoreRefuses(f"MLflow's store refuses. {reason}") from error
                raise
            if not pause:
                warn(f"MLflow's store is away, and will be caught up ({reason}).")
            pause = min(2 * pause or 0.25, LONGEST_PAUSE)
            if time.monotonic() > deadline() or abandoned.wait(pause):
                raise StoreAway(f"MLflow's store is still away ({reason}).") from error
        else:
            if pause:
                console.print("MLflow's store is back.")
            return answer
