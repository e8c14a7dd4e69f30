import subprocess

import pytest

from tests.isolation import JAIL, as_a_user


@pytest.fixture(scope="session")
def run():
    """Runs a command in a network namespace that has only `lo`, and gives its output."""

    def isolated(*command, cwd):
        done = subprocess.run(
            [*JAIL, *command], cwd=cwd, env=as_a_user(), capture_output=True, text=True
        )
        print(done.stdout, done.stderr)
        assert done.returncode == 0
        return done.stdout

    return isolated
