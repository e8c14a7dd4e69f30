from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from medcycle.errors import InputError
from medcycle.model.scoring.corpus import METEOR_COUNTS
from medcycle.model.scoring.scorer import Scorer
from medcycle.model.scoring.statistics import Statistics


@pytest.mark.parametrize("with_meteor", [False, True])
def test_a_saved_file_gives_the_same_metrics_and_holds_no_text(
    scorer: Scorer, predictions: list[str], references: list[str], tmp_path: Path, with_meteor: bool
) -> None:
    groups = [f"patient{row // 3}" for row in range(40)]
    saved = scorer.statistics(predictions, references, groups=groups, training_reports=references)
    if with_meteor:
        saved = replace(saved, meteor=np.random.default_rng(0).random((40, METEOR_COUNTS)))
    saved.save(tmp_path / "statistics")
    loaded = Statistics.load(tmp_path / "statistics")
    assert loaded.metrics() == saved.metrics()
    assert ("meteor" in loaded.metrics()) == with_meteor
    assert loaded.signature == scorer.signature
    assert loaded.groups.tolist() == [row // 3 for row in range(40)]
    with np.load(tmp_path / "statistics") as archive:
        texts = {name for name in archive if archive[name].dtype.kind not in "bif"}
    assert texts == {"signature", "references_digest"}


def test_weights_act_like_repeating_reports(
    scorer: Scorer, predictions: list[str], references: list[str]
) -> None:
    rows = np.random.default_rng(0).integers(40, size=40)
    weights = np.bincount(rows, minlength=40)[None].astype(float)
    weighted = scorer.statistics(predictions, references).weighted_metrics(weights)
    repeated = scorer.score([predictions[r] for r in rows], [references[r] for r in rows]).metrics
    del weighted["cider"]  # its n-gram weights stay those of the whole test set
    for name, [value] in weighted.items():
        assert value == pytest.approx(repeated.get(name, np.nan), nan_ok=True), name


@pytest.mark.parametrize("content", [b"", b"id,report\n", b"PK\x03\x04 cut short"])
def test_other_files_are_refused(tmp_path: Path, content: bytes) -> None:
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match="not a file of"):
        Statistics.load(tmp_path / "file")


def test_missing_newer_and_pickled_files_are_refused(tmp_path: Path) -> None:
    path = tmp_path / "file.npz"
    with pytest.raises(InputError, match="Cannot read"):
        Statistics.load(path)
    np.savez(path, format_version=2)
    with pytest.raises(InputError, match="format 2"):
        Statistics.load(path)
    np.savez(path, format_version=1, groups=np.array([{}]))
    with pytest.raises(InputError, match="not a file of"):
        Statistics.load(path)
