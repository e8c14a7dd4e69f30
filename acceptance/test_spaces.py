"""Every shipped space runs at preset `smoke`, and writes its table."""

import subprocess

import pytest
import yaml

from acceptance.common import MEDCYCLE, ROOT
from tests.invented import write_iu
from tests.model.data.conftest import make_chexpert, make_mimic

SPACES = sorted(ROOT.glob("search_spaces/*.yaml"))
STUDY = [file for file in SPACES if file.stem.startswith("study_")]


@pytest.mark.parametrize("file", [f for f in SPACES if f not in STUDY], ids=lambda file: file.stem)
def test_the_space_runs(run, tmp_path, file):
    assert_it_runs(run, tmp_path, file)


@pytest.mark.parametrize("file", STUDY, ids=lambda file: file.stem)
def test_the_study_space_runs(run, tmp_path, file):
    assert_it_runs(run, tmp_path, file)


def assert_it_runs(run, tmp_path, file):
    budget = ["--trials", "2"] if "search" in yaml.safe_load(file.read_text()) else []
    iu = write_iu(tmp_path / "iu")
    data = ["--data", iu]
    if file.stem in ("paper_comparison", "kgae_graph"):  # their arms name data sets
        reports, jpg = tmp_path / "mimic", tmp_path / "jpg"
        make_mimic(reports, jpg)
        data = ["--images", make_chexpert(tmp_path / "chexpert"), "--reports", reports]
        data += ["--test", jpg, "--test", iu]
    flags = ["--space", file.stem, "--preset", "smoke", *data]
    if file.stem == "study_tuned":  # its arms are changes to that recipe
        flags += ["--recipe", "tuned"]
    if file.stem == "study_ideas":  # it downloads weights, and the sweep has no network
        subprocess.run([MEDCYCLE, "prepare", *flags], cwd=tmp_path, check=True)
    run(MEDCYCLE, "sweep", *flags, "--seeds", "1", *budget, cwd=tmp_path)
    assert len(list(tmp_path.glob(f"runs/tables/{file.stem}*.tex"))) >= max(1, data.count("--test"))
