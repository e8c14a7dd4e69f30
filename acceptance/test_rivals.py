"""MedRAT and R2Gen-CMN learn from the phantom set. About ten minutes."""

import sys
from pathlib import Path

import pytest

import medcycle


@pytest.mark.parametrize("method", ["medrat", "r2gen_cmn"])
def test_it_reads_the_image(run, tmp_path, method):
    command = Path(sys.executable).with_name("medcycle")
    run(command, "train", "--preset", "demo", "--set", f"method={method}", cwd=tmp_path)
    assert medcycle.runs(tmp_path / "runs")["test/phantom/findings_lift"].item() >= 0.25
