"""What several acceptance checks share. MEDCYCLE_SHARED names the data folder (../shared)."""

import os
import sys
from pathlib import Path

import polars as pl
import pytest

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
MEDCYCLE = BIN / "medcycle"
SHARED = Path(os.environ.get("MEDCYCLE_SHARED", ROOT.parent / "shared"))
# Runs a shell script in a PID namespace, so that whatever it starts ends with it.
OWN_PROCESSES = ("unshare", "--pid", "--fork", "--mount-proc", "sh", "-ec")
# Runs a command until a file exists. It dies with the shell, its namespace's first process.
_UNTIL = 'file=$1; shift; "$@" & until [ -e "$file" ]; do kill -0 $!; sleep 0.05; done'
KILL_AT_FILE = [*OWN_PROCESSES, _UNTIL, "sh"]


def shared(name):
    """Returns the path of a file or folder of real data, and skips the check if it is absent."""
    if not (SHARED / name).exists():
        pytest.skip(f"{SHARED / name} is absent")
    return SHARED / name


def rows(path):
    """Reads a table's CSV file. Returns each row's figures by the row's name."""
    return {row["row"]: row for row in pl.read_csv(path).iter_rows(named=True)}
