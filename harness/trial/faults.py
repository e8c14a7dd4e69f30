"""Tells transient faults, which are worth another try, from those that would only recur."""

import errno
import re
import sqlite3
from collections.abc import Iterator

import requests
from sqlalchemy.exc import OperationalError

# A full disk, a stale NFS handle and a dropped connection are plain OSErrors. These are not.
_PERMANENT = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)
# Most of these stick to their process. Running out of memory does not, and is the trial's doing.
_DEVICE = re.compile(r"CUDA error|CUDA driver error|CU(BLAS|DNN)_STATUS_|Triton Error \[CUDA\]")
_UNREACHABLE = (
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.RetryError,
    requests.exceptions.ChunkedEncodingError,
    OperationalError,
    sqlite3.OperationalError,
)
_STATUS = re.compile(r"failed with error code (\d{3})")  # MLflow keeps it only in its message


def is_transient(error: BaseException) -> bool:
    """Returns True if a trial may succeed when it is tried again after this error.

    I/O and CUDA errors are transient. A NaN loss, lack of memory and a bug are not.
    """
    if is_device_error(error) or (error.__cause__ and is_transient(error.__cause__)):
        return True
    return isinstance(error, OSError) and not isinstance(error, _PERMANENT)


def is_device_error(error: BaseException) -> bool:
    """Returns True if the error, or one that led to it, came from CUDA."""
    return any(isinstance(e, RuntimeError) and _DEVICE.search(str(e)) for e in _chain(error))


def store_is_away(error: BaseException) -> bool:
    """Returns True if a call to MLflow failed from an outage, and not from a refusal.

    MLflow wraps the errors of its HTTP and SQL libraries in its own. Its code INTERNAL_ERROR says
    nothing: any answer that it does not know gets that one.
    """
    for each in _chain(error):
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


def disk_is_full(error: BaseException) -> bool:
    """Returns True if a full disk or quota caused the error, however it is wrapped."""
    return any(
        getattr(each, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        or (isinstance(each, OSError) and each.errno in (errno.ENOSPC, errno.EDQUOT))
        for each in _chain(error)
    )


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """Yields an error, and then each one that led to it."""
    while error:
        yield error
        error = error.__cause__ or error.__context__
