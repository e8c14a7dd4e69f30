"""Scores and intervals on real reports, against published figures and known truths."""

import csv
import json
import shutil

import numpy as np
import pytest

from acceptance.common import shared
from benchmarks.intervals import coverage, simulated_population
from medcycle.model.scoring.controls import random_reports, score_controls
from medcycle.model.scoring.scorer import Conventions, ReferenceCut, Scorer

# CvT2DistilGPT2 on IU X-ray, as printed by its authors (Nicolson et al., 2023).
PUBLISHED = {
    "bleu_1": 0.473413,
    "bleu_2": 0.303623,
    "bleu_3": 0.223991,
    "bleu_4": 0.175243,
    "meteor": 0.199906,
    "rouge_l": 0.376114,
    "cider": 0.694108,
}


def read_rows(name: str) -> list[dict[str, str]]:
    with shared(name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def splits() -> dict[str, dict[str, str]]:
    """Each split's reports, by study."""
    annotation = json.loads(shared("iu_xray/annotation.json").read_text(encoding="utf-8"))
    return {name: {row["id"]: row["report"] for row in rows} for name, rows in annotation.items()}


def test_published_figures_from_raw_reports(splits: dict[str, dict[str, str]]) -> None:
    rows = read_rows("checks/cvt2distilgpt2_generated.csv")
    references = [splits["test"][row["dicom_id"]] for row in rows]
    cut = ReferenceCut.from_training(list(splits["train"].values()), min_count=3, max_tokens=59)
    with Scorer(Conventions(references=cut)) as scorer:
        scores = scorer.score([row["report"] for row in rows], references)
    exact = {r["id"]: r["reference"] for r in read_rows("checks/cvt2distilgpt2_scored_pairs.csv")}
    assert scorer.scored_references(references) == [exact[row["dicom_id"]] for row in rows]
    wanted = {k: v for k, v in PUBLISHED.items() if k != "meteor" or shutil.which("java")}
    found = {name: scores.metrics[name] for name in wanted}
    print(scores.signature, found, sep="\n")
    assert found == pytest.approx(wanted, abs=1e-6)


def test_controls_on_the_test_split(splits: dict[str, dict[str, str]]) -> None:
    training, validation, test = (list(splits[name].values()) for name in ("train", "val", "test"))
    with Scorer() as scorer:
        controls = score_controls(scorer, training, validation, test)
    print(controls.signature)
    for name in (*controls.constant_reports, "findings_lift"):
        print(f"{name}: {controls.constant.metrics[name]:.3f} {controls.random.metrics[name]:.3f}")
    assert controls.constant.metrics["bleu_4"] > 0.143  # MedCycle's best published figure
    assert controls.constant.metrics["findings_f1"] > controls.random.metrics["findings_f1"] > 0
    low, high = controls.random.intervals["findings_lift"]
    assert low < 0 < high


def assert_covered(shares: dict[str, float]) -> None:
    print(shares)
    assert 0.93 <= shares["bleu_4"] <= 0.97
    assert 0.93 <= shares["findings_f1"] <= 0.97


def test_intervals_cover_the_truth_on_simulated_reports() -> None:
    assert_covered(coverage(simulated_population()))


def test_intervals_cover_the_truth_on_real_reports(splits: dict[str, dict[str, str]]) -> None:
    """The model writes the right report for one study in five, and else a random one."""
    references = [report for split in splits.values() for report in split.values()]
    right = np.random.default_rng(1).random(len(references)) < 0.2
    predictions = np.where(right, references, random_reports(references, len(references))).tolist()
    assert_covered(coverage(Scorer().statistics(predictions, references, slow=())))
