"""Writes to MLflow in a thread, so that no trial waits, and retries while the store is away."""

import ctypes
import re
import sqlite3
import time
from collections.abc import Callable
from queue import SimpleQueue
from threading import Event, Thread
from typing import TypeVar

import requests
from mlflow import MlflowException
from sqlalchemy.exc import OperationalError

from medcycle.harness.console import console, warn
from medcycle.harness.trial.faults import error_chain
from medcycle.results import store

WAIT_SECONDS = 1800.0  # for a store that is still away when the last trial has ended
LONGEST_PAUSE = 10.0
INTERRUPT_SECONDS = 5.0  # for an interrupted task to come back from a library
T = TypeVar("T")
_UNREACHABLE = (
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.RetryError,
    requests.exceptions.ChunkedEncodingError,
    OperationalError,
    sqlite3.OperationalError,
)
_STATUS = re.compile(r"failed with error code (\d{3})")  # MLflow keeps it only in its message


class StoreAway(ConnectionError):
    """The tracking store did not come back in time."""


class StoreRefuses(OSError):
    """The tracking store rejected a request, and would do so again."""


class Writer:
    """Runs tasks in order, in a background thread.

    A task that meets an absent store is repeated until it succeeds, so each must be safe to repeat.
    """

    def __init__(self) -> None:
        self._tasks = SimpleQueue[Callable[[], object] | None]()
        self._abandoned = Event()
        self._deadline = float("inf")
        self._error: Exception | None = None
        self._thread = Thread(target=self._work, daemon=True)
        self._thread.start()

    def add(self, task: Callable[[], object]) -> None:
        """Queues a task. If an earlier one has failed for good, it raises that error instead."""
        self._raise()
        self._tasks.put(task)

    def finish(self) -> None:
        """Waits for every queued task, and raises the error of one that failed."""
        self._deadline = time.monotonic() + WAIT_SECONDS
        self._tasks.put(None)
        self._thread.join()
        self._raise()

    def abandon(self, seconds: float) -> bool:
        """Drops the queued tasks. Returns True if the running one ended within `seconds`.

        Otherwise it is interrupted: a thread that leaves a C++ library while Python exits would
        abort the process. Nothing is lost, since --resume catches up from the record.
        """
        self._abandoned.set()
        self._tasks.put(None)
        self._thread.join(seconds)
        if not self._thread.is_alive():
            return True
        thread = ctypes.c_ulong(self._thread.ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(SystemExit))
        self._thread.join(INTERRUPT_SECONDS)
        return False

    def _raise(self) -> None:
        if self._error:
            raise self._error

    def _work(self) -> None:
        try:
            while (task := self._tasks.get()) and not self._abandoned.is_set():
                _retry(task, lambda: self._deadline, self._abandoned)
        except Exception as error:
            self._error = error
        except SystemExit:  # from `abandon`
            return


def with_retries(task: Callable[[], T]) -> T:
    """Runs a task in this thread and returns its result, retrying while the store is away."""
    deadline = time.monotonic() + WAIT_SECONDS
    return _retry(task, lambda: deadline, Event())


def _retry(task: Callable[[], T], deadline: Callable[[], float], abandoned: Event) -> T:
    """Repeats a task with growing pauses, until it succeeds, is abandoned or runs out of time."""
    pause = 0.0
    while True:
        try:
            answer = task()
        except Exception as error:
            reason = store.reason(error)
            if not store_is_away(error):
                if isinstance(error, MlflowException | requests.RequestException):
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


def store_is_away(error: BaseException) -> bool:
    """Returns True if a call to MLflow failed from an outage, and not from a refusal.

    MLflow wraps the errors of its HTTP and SQL libraries in its own. Its code INTERNAL_ERROR says
    nothing: any answer that it does not know gets that one.
    """
    for each in error_chain(error):
        if isinstance(each, requests.HTTPError) and each.response is not None:
            return _is_outage(each.response.status_code)
        if status := _STATUS.search(str(each)):
            return _is_outage(int(status[1]))
        if isinstance(each, requests.TooManyRedirects) or "CERTIFICATE_VERIFY_FAILED" in str(each):
            return False
        if isinstance(each, _UNREACHABLE):
            return True
        if getattr(each, "error_code", "") == "TEMPORARILY_UNAVAILABLE":
            return True
    return False


def _is_outage(status: int) -> bool:
    return status in (408, 429) or status >= 500
