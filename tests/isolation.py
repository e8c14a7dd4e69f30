"""Runs commands as a user would, but with no network beyond `lo`."""

import os
import re
import shutil
import subprocess
from functools import cache

JAIL = ("unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
HIDDEN = (
    # MLflow turns its own telemetry off when it sees these, which would hide a lapse of ours.
    *("CI", "PYTEST_CURRENT_TEST", "MLFLOW_DISABLE_TELEMETRY", "RAY_USAGE_STATS_ENABLED"),
    *("MLFLOW_TRACKING_URI", "RAY_ADDRESS"),
)


@cache
def only_loopback():
    """A prefix for a command; empty where the system allows no namespaces."""
    allowed = shutil.which("unshare") and subprocess.run([*JAIL, "true"]).returncode == 0
    return JAIL if allowed else ()


def as_a_user():
    return {name: value for name, value in os.environ.items() if name not in HIDDEN}


def assert_only_loopback(strace_output):
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', strace_output))
    assert "127.0.0.1" in " ".join(addresses), "the trace must have seen Ray"
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
