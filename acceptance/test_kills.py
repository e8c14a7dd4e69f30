"""Sweeps survive twenty kills at random moments."""

import sys

from acceptance.common import ROOT


def test_every_killed_sweep_resumes_to_the_right_numbers(run):
    shown = run(sys.executable, "-m", "acceptance.kill_sweeps", cwd=ROOT)
    assert "20 kills" in shown
