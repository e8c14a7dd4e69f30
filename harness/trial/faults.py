"""Tells the faults that can pass, and are worth another try, from those that would only recur."""

import errno
import sqlite3

import requests
from sqlalchemy.exc import OperationalError

# A full disk, a stale NFS handle and a dropped connection are plain OSErrors. These are not.
_LASTING = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)
# The card or its driver, not the trial. Running out of its memory is the trial's own doing.
_DEVICE = ("ECC error", "unspecified launch failure", "busy or unavailable", "NVLink error")


def can_pass(error: BaseException) -> bool:
    """Of a trial's fault. A NaN loss, lack of memory and a bug cannot."""
    if error.__cause__ and can_pass(error.__cause__):
        return True
    if isinstance(error, OSError):
        return not isinstance(error, _LASTING)
    return isinstance(error, RuntimeError) and any(text in str(error) for text in _DEVICE)


def store_is_away(error: BaseException | None) -> bool:
    """Of a call to MLflow, which wraps the errors of its HTTP and SQL libraries in its own."""
    while error:
        if isinstance(error, requests.HTTPError) and error.response is not None:
            return error.response.status_code in (408, 429) or error.response.status_code >= 500
        if isinstance(
            error, requests.RequestException | OperationalError | sqlite3.OperationalError
        ):
            return True
        if getattr(error, "error_code", "") in ("TEMPORARILY_UNAVAILABLE", "INTERNAL_ERROR"):
            return True
        error = error.__cause__ or error.__context__
    return False


def disk_is_full(error: BaseException | None) -> bool:
    """MLflow and Optuna wrap SQLite's word of it in errors of their own."""
    while error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            return True
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return True
        error = error.__cause__ or error.__context__
    return False
