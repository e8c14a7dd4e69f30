"""A pytest plug-in that writes each result to `--journal` as it comes, and skips the checks that
have passed there. The first line names the code, so results of two versions never mix."""

import hashlib
import subprocess
from pathlib import Path

import pytest


def code_version(root):
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=root)

    commit, edits = git("rev-parse", "HEAD").decode().strip(), git("diff", "--binary", "HEAD")
    return f"{commit} with edits {hashlib.sha256(edits).hexdigest()[:12]}" if edits else commit


class Journal:
    def __init__(self, file, version, writes):
        self.file, self.writes = file, writes
        if not file.exists():
            file.write_text(f"{version}\n")
        written_for, *lines = file.read_text().splitlines()
        if written_for != version:
            raise pytest.UsageError(f"{file} is of other code ({written_for}). Start a new run.")
        latest = {check: outcome for outcome, _, check in (line.split("\t") for line in lines)}
        self.passed = {check for check, outcome in latest.items() if outcome == "passed"}

    def pytest_collection_modifyitems(self, items):
        for item in items:
            if item.nodeid in self.passed:
                item.add_marker(pytest.mark.skip(reason=f"passed already, in {self.file}"))

    def pytest_runtest_logreport(self, report):
        is_result = report.when == "call" or not report.passed
        if self.writes and is_result and not (report.skipped and report.nodeid in self.passed):
            with self.file.open("a") as journal:
                print(
                    report.outcome,
                    f"{report.duration:.0f} s",
                    report.nodeid,
                    sep="\t",
                    file=journal,
                )


def pytest_addoption(parser):
    parser.addoption("--journal", type=Path, help="the results so far, of a run that may resume")


def pytest_configure(config):
    if file := config.getoption("journal"):
        is_worker = hasattr(config, "workerinput")  # xdist's first process hears every result too
        journal = Journal(file.resolve(), code_version(config.rootpath), writes=not is_worker)
        config.pluginmanager.register(journal)
