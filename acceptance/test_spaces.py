"""Every shipped space runs at preset `smoke`, and writes its table."""

import subprocess
from pathlib import Path

import pytest
import yaml

from acceptance.test_learning import MEDCYCLE
from tests.invented import write_iu
from tests.model.data.conftest import make_chexpert, make_mimic

SPACES = sorted(Path(__file__).parents[1].glob("search_spaces/*.yaml"))


@pytest.mark.parametrize("file", SPACES, ids=lambda file: file.stem)
def test_the_space_runs(run, tmp_path, file):
    budget = ["--trials", "2"] if "search" in yaml.safe_load(file.read_text()) else []
    iu, reports, jpg = write_iu(tmp_path / "iu"), tmp_path / "mimic", tmp_path / "jpg"
    data = ["--data", iu]
    if file.stem in ("paper_comparison", "kgae_graph"):  # their arms name data sets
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
