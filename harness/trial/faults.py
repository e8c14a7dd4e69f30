"""Tells transient faults, which are worth another try, from those that would only recur."""

import errno
import re
import sqlite3
from collections.abc import Iterator

# A full disk, a stale NFS handle and a dropped connection are plain OSErrors. These are not.
_PERMANENT = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)
# Most of these stick to their process. Running out of memory does not, and is the trial's doing.
_DEVICE = re.compile(r"CUDA error|CUDA driver error|CU(BLAS|DNN)_STATUS_|Triton Error \[CUDA\]")


def is_transient(error: BaseException) -> bool:
    """Returns True if a trial may succeed when it is tried again after this error.

    I/O and CUDA errors are transient. A NaN loss, lack of memory and a bug are not.
    """
    if is_device_error(error) or (error.__cause__ and is_transient(error.__cause__)):
        return True
    return isinstance(error, OSError) and not isinstance(error, _PERMANENT)


def is_device_error(error: BaseException) -> bool:
    """Returns True if the error, or one that led to it, came from CUDA."""
    return any(isinstance(e, RuntimeError) and _DEVICE.search(str(e)) for e in error_chain(error))


def disk_is_full(error: BaseException) -> bool:
    """Returns True if a full disk or quota caused the error, however it is wrapped."""
    return any(
        getattr(each, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        or (isinstance(each, OSError) and each.errno in (errno.ENOSPC, errno.EDQUOT))
        for each in error_chain(error)
    )


def error_chain(error: BaseException | None) -> Iterator[BaseException]:
    """Yields an error, and then each one that led to it."""
    while error:
        yield error
        error = error.__cause__ or error.__context__
