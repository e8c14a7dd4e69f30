"""The releases of medcycle, taken from git, and data for them to train on."""

import io
import json
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pytest
from PIL import Image

from medcycle.model.data.phantom import describe, draw, phantom_findings
from tests.invented import write_rows
from tests.isolation import as_a_user, only_loopback

ROOT = Path(__file__).parents[1]
RELEASES = ("b58e412", "0403d00")


@dataclass(frozen=True)
class Version:
    """One version's source, run from a folder as a user would run it."""

    source: Path
    cwd: Path

    def start(self, *arguments, **options):
        environment = as_a_user() | {"PYTHONPATH": str(self.source)}
        command = [*only_loopback(), sys.executable, "-P", *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.cwd, env=environment, text=True, **options)

    def python(self, *arguments, status=0):
        process = self.start(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        printed, errors = process.communicate()
        assert process.returncode == status, printed + errors
        return subprocess.CompletedProcess(arguments, status, printed, errors)

    def __call__(self, *arguments, status=0):
        return self.python("-m", "medcycle", *arguments, status=status)


def released(commit, folder, cwd):
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs a clone whose history holds {commit}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return Version(folder, cwd)


def write_own_table(folder):
    """With lateral views and reports in bullets, which a later reader may take otherwise."""
    folder.mkdir()
    rows = [["image", "report", "patient", "study", "view", "split", "labels"]]
    for study in range(36):
        findings = phantom_findings(f"own {study}")
        report = "- " + describe(findings, str(study)).rstrip(".").replace(". ", "\n- ")
        split = "train" if study < 24 else "val" if study < 28 else "test"
        labels = "; ".join(finding.name for finding in findings) or "normal"
        for view in ("PA", "lateral"):
            name = f"{study}-{view}.png"
            Image.fromarray(draw(findings, name)).save(folder / name)
            rows.append([name, report, f"p{study}", f"s{study}", view, split, labels])
    return write_rows(folder / "table.csv", rows)


def figures(file):
    """A table's CSV file, as far as it holds rows' names and numbers."""
    table = pl.read_csv(file)
    return table.select("row", pl.selectors.numeric()).to_dicts()


def language_scores(file):
    """The measured rows' scores that no change to the labeller moves."""
    table = pl.read_csv(file).filter(kind="measured")
    return table.select("row", "n", "bleu_1", "bleu_4", "distinct_share").rows()


def assert_holds(new, old, where="the result"):
    """Everything in the old data is in the new, which may have more keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{where} lacks {key}"
            assert_holds(new[key], value, f"{where}: {key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for number, (ours, theirs) in enumerate(zip(new, old, strict=True)):
            assert_holds(ours, theirs, f"{where}: {number}")
    else:
        assert new == old, where


def status(version, out):
    return json.loads(version("status", "--json", "--out", out).stdout)
