"""Tells the faults that can pass, and are worth another try, from those that would only recur."""

import errno
import re
import sqlite3
from collections.abc import Iterator

import requests
from sqlalchemy.exc import OperationalError

# A full disk, a stale NFS handle and a dropped connection are plain OSErrors. These are not.
_LASTING = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)
# Most of these stick to their process. Running out of memory does not, and is the trial's doing.
_DEVICE = re.compile(r"CUDA error|CUDA driver error|CU(BLAS|DNN)_STATUS_|Triton Error \[CUDA\]")
_UNREACHED = (
    *(requests.ConnectionError, requests.Timeout, requests.exceptions.RetryError),
    *(requests.exceptions.ChunkedEncodingError, OperationalError, sqlite3.OperationalError),
)
_STATUS = re.compile(r"failed with error code (\d{3})")  # MLflow keeps it only in its message


def can_pass(error: BaseException) -> bool:
    """Of a trial's fault. A NaN loss, lack of memory and a bug cannot."""
    if is_device_error(error) or (error.__cause__ and can_pass(error.__cause__)):
        return True
    return isinstance(error, OSError) and not isinstance(error, _LASTING)


def is_device_error(error: BaseException) -> bool:
    return any(isinstance(e, RuntimeError) and _DEVICE.search(str(e)) for e in _chain(error))


def store_is_away(error: BaseException) -> bool:
    """Of a call to MLflow, which wraps the errors of its HTTP and SQL libraries in its own.

    Its code INTERNAL_ERROR says nothing: any answer that it does not know gets that one.
    """
    for each in _chain(error):
        if isinstance(each, requests.HTTPError) and each.response is not None:
            return _is_outage(each.response.status_code)
        if status := _STATUS.search(str(each)):
            return _is_outage(int(status[1]))
        if isinstance(each, requests.TooManyRedirects) or "CERTIFICATE_VERIFY_FAILED" in str(each):
            return False
        if isinstance(each, _UNREACHED):
            return True
        if getattr(each, "error_code", "") == "TEMPORARILY_UNAVAILABLE":
            return True
    return False


def _is_outage(status: int) -> bool:
    return status in (408, 429) or status >= 500


def disk_is_full(error: BaseException) -> bool:
    """MLflow and Optuna wrap SQLite's word of it in errors of their own."""
    return any(
        getattr(each, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        or (isinstance(each, OSError) and each.errno in (errno.ENOSPC, errno.EDQUOT))
        for each in _chain(error)
    )


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
