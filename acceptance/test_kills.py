"""Twenty kills at random moments. About a quarter of an hour."""

import sys
from pathlib import Path


def test_every_killed_sweep_resumes_to_the_right_numbers(run):
    shown = run(sys.executable, "-m", "acceptance.kill_sweeps", cwd=Path(__file__).parents[1])
    assert "20 blows" in shown
