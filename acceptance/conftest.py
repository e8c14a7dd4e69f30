import os
import subprocess

import pytest


@pytest.fixture(scope="session")
def run():
    """Runs a command in a network namespace that has only `lo`, and gives its output."""

    def isolated(*command, cwd):
        jail = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        hidden = ("CI", "PYTEST_CURRENT_TEST", "MLFLOW_TRACKING_URI")
        environment = {name: value for name, value in os.environ.items() if name not in hidden}
        done = subprocess.run(
            [*jail, *command], cwd=cwd, env=environment, capture_output=True, text=True
        )
        print(done.stdout, done.stderr)
        assert done.returncode == 0
        return done.stdout

    return isolated
