"""Locks that work on NFS.

Each is a lease: a file that its holder keeps touching, and that lapses if the holder dies.
"""

import os
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from filelock import OwnerRecord, SoftFileLease, Timeout

from medcycle.errors import InputError
from medcycle.harness.console import complain, console

SECONDS = 45.0
DRIVER = "driver.lease"


@contextmanager
def driving(folder: Path) -> Iterator[None]:
    """Locks a sweep's folder until the block ends, so that it has one driver."""
    lease = _lease(folder / DRIVER, on_compromise=_stand_down)
    if holder := _acquire(lease):
        raise InputError(f"The sweep {folder.name} is running already: {holder}.")
    try:
        yield
    finally:
        lease.release()


def driver_of(folder: Path) -> str | None:
    """Names the process that seems to be driving a sweep, or returns None.

    It writes nothing and does not wait, so for another node it must trust the clocks.
    """
    lease = _lease(folder / DRIVER)
    try:
        owner = lease.owner
        age = time.time() - (folder / DRIVER).stat().st_mtime
    except FileNotFoundError:
        return None
    if owner is None or age > SECONDS:
        return None
    return None if _has_died_here(owner) else _holder(lease)


def join_writers(database: Path) -> SoftFileLease:
    """Takes a lease for writing to a SQLite store, unless another machine holds one.

    SQLite's locks hold between the processes of one machine, but over NFS not between machines. The
    caller releases the lease when it has finished writing.
    """
    folder = database.with_name(f".{database.name}.writers")
    folder.mkdir(parents=True, exist_ok=True)
    own = _lease(folder / f"{uuid.uuid4().hex}.lease")
    own.acquire()
    for file in folder.glob("*.lease"):
        other = _lease(file)
        owner = other.owner
        holder = _acquire(other) if owner and file != Path(own.lock_file) else None
        if owner and holder and owner.hostname != _this_host():
            own.release()
            raise InputError(
                f"Another machine is writing to {database}: {holder}. Wait for it, or use another "
                "--out, or a tracking server."
            )
        other.release()
    return own


def _lease(file: Path, on_compromise: Callable[[object], None] | None = None) -> SoftFileLease:
    return SoftFileLease(
        file,
        lease_duration=SECONDS,
        heartbeat_interval=SECONDS / 9,
        on_compromise=on_compromise,
        thread_local=False,
    )


def _acquire(lease: SoftFileLease) -> str | None:
    """Takes the lease and returns None, or else names its holder.

    A dead holder on this machine is seen at once. One on another machine is seen when its file has
    stayed untouched for a whole term.
    """
    if (owner := lease.owner) and _has_died_here(owner):
        lease.force_break()
    try:
        lease.acquire(timeout=0.2)
    except Timeout:
        owner = lease.owner
        if owner is None or owner.hostname != _this_host():
            console.print(f"Waiting up to {SECONDS:.0f} s to see if {_holder(lease)} is alive")
            try:
                lease.acquire(timeout=SECONDS * 1.1, poll_interval=SECONDS / 90)
            except Timeout:
                return _holder(lease)
    return None if lease.is_locked else _holder(lease)


def _has_died_here(owner: OwnerRecord) -> bool:
    """Returns True if a lease's owner ran on this machine and has ended.

    In a container that reaps no orphans, a killed process lingers as a zombie.
    """
    if owner.hostname != _this_host():
        return False
    try:
        return psutil.Process(owner.pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@cache
def _this_host() -> str:
    """Returns this machine's name as leases write it, which in a container has a suffix."""
    with TemporaryDirectory() as folder, _lease(Path(folder, "own")) as lease:
        return lease.owner.hostname if lease.owner else ""


def _holder(lease: SoftFileLease) -> str:
    return f"process {owner.pid} on {owner.hostname}" if (owner := lease.owner) else "its holder"


def _stand_down(loss: object) -> None:
    """Ends this process when it has lost its lock. It closes no record: they are another's now."""
    complain("Error: this process lost its lock, so another may be writing. Use --resume.")
    sys.stderr.flush()
    os._exit(1)
