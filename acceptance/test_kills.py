"""Sweeps survive being killed."""

import shutil
import sys

from acceptance.common import KILL_AT_FILE, MEDCYCLE, ROOT
from medcycle.harness.disk.record import Record

SEARCH = "search: {loss.cm: {low: 0.3, high: 10}}\nset: {score.linear_control: false}"


def test_every_killed_sweep_resumes_to_the_right_numbers(run):
    shown = run(sys.executable, "-m", "acceptance.kill_sweeps", cwd=ROOT)
    assert "20 kills" in shown


def test_a_killed_search_with_gp_and_a_prior_resumes_without_that_prior(run, tmp_path):
    (tmp_path / "first.yaml").write_text(f"{SEARCH}\ntrials: 3\nfinalists: 0")
    (tmp_path / "then.yaml").write_text(
        f"{SEARCH}\ntrials: 7\nfinalists: 1\nseeds: 1\nsampler: gp\nprior: [first]"
    )
    sweep = [MEDCYCLE, "sweep", "--preset", "smoke", "--resume", "--space"]
    run(*sweep, "first.yaml", cwd=tmp_path)
    folder = tmp_path / "runs/sweeps/then"
    shown = run(*KILL_AT_FILE, folder / "trials/0005", *sweep, "then.yaml", cwd=tmp_path)
    assert "gets 3 trials as observations" in shown
    before = {entry.name: entry.drawn for entry in Record(folder).entries()}
    assert len(before) < 9, "it was killed midway"
    shutil.rmtree(tmp_path / "runs/sweeps/first")
    run(*sweep, "then.yaml", cwd=tmp_path)
    entries = Record(folder).entries()
    assert [entry.state for entry in entries] == ["finished"] * 9
    assert before.items() <= {entry.name: entry.drawn for entry in entries}.items()
