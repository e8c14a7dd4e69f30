import subprocess

import pytest

from acceptance.parts import PARTS, parts_of
from tests.isolation import JAIL, as_a_user


def pytest_addoption(parser):
    parser.addoption("--part", choices=list(PARTS), help="run only this part's checks")


def pytest_collection_modifyitems(config, items):
    if part := config.getoption("part"):
        items[:] = [item for item in items if part in parts_of(item.nodeid)]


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
