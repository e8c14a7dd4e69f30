"""Every acceptance check is run by exactly one part."""

import subprocess
import sys
from importlib import import_module

import pytest

from acceptance import __main__ as runner
from acceptance.common import ROOT
from acceptance.parts import PARTS, parts_named, parts_of
from tests.release import RELEASES


def test_every_check_is_in_one_part_and_no_part_is_empty():
    command = [sys.executable, "-m", "pytest", "acceptance", "--collect-only", "--quiet"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    checks = {line: parts_of(line) for line in done.stdout.splitlines() if "::" in line}
    assert {check: parts for check, parts in checks.items() if len(parts) != 1} == {}
    assert {part for (part,) in checks.values()} == set(PARTS)


@pytest.mark.parametrize("name", ["kill_sweeps", "slurm_flags", "slurm_sweep", "two_nodes"])
def test_the_scenarios_that_checks_start_still_import(name):
    assert callable(import_module(f"acceptance.{name}").main)


def test_a_name_stands_for_a_part_a_family_or_all():
    assert parts_named("spaces") == ["spaces"]
    assert parts_named("release") == [f"release-{commit}" for commit in RELEASES]
    assert parts_named("all") == list(PARTS)
    with pytest.raises(SystemExit, match="There is no part rel"):
        runner.main(["scores", "rel"])


def test_a_failed_part_fails_the_run_and_does_not_stop_the_others(monkeypatch):
    ran = []
    monkeypatch.setattr(runner, "passes", lambda name: ran.append(name) or name != "kills")
    with pytest.raises(SystemExit, match=r"^Failed: kills$"):
        runner.main(["kills", "scores"])
    assert ran == ["kills", "scores"]
