"""The tests that `make test` leaves out, because each waits for processes of its own."""

import subprocess
import sys

from acceptance.common import ROOT


def test_the_slow_tests_pass():
    subprocess.run([sys.executable, "-m", "pytest", "tests", "-m", "slow"], cwd=ROOT, check=True)
