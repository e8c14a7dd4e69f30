"""How often the 95% intervals cover the truth, and how long they take.

    python -m benchmarks.intervals

A simulated model writes reports for a large population, whose scores are the truth. Test sets are
drawn from it, and each gets its intervals from the code that users run.
"""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medcycle.model.scoring.corpus import METEOR_COUNTS
from medcycle.model.scoring.intervals import intervals
from medcycle.model.scoring.scorer import Scorer
from medcycle.model.scoring.statistics import Statistics

POPULATION, TEST_SETS, STUDIES = 10_000, 1000, 590
METRICS = ("bleu_4", "findings_f1", "findings_lift", "ce_f1")
# A sentence and its prevalence: about 0.36 findings a study, as in IU X-ray's test split.
FINDINGS = {
    "There is a patchy opacity in the right lower lobe.": 0.12,
    "Mild cardiomegaly is present.": 0.08,
    "There is atelectasis at the left base.": 0.05,
    "A catheter ends in the superior vena cava.": 0.04,
    "There is a small left pleural effusion.": 0.03,
    "There is an old rib fracture.": 0.02,
    "There is mild pulmonary edema.": 0.01,
    "There is a small apical pneumothorax.": 0.01,
}
# Each report words each topic in one way, or skips it.
NORMAL_SENTENCES = (
    ("The mediastinum is within normal limits.", "Mediastinal contours are unremarkable.", ""),
    ("No focal consolidation is seen.", "There is no evidence of pneumonia.", "No pneumonia.", ""),
    ("Pulmonary vascularity is normal.", "The hila and vessels are within normal limits.", ""),
    ("No acute bony abnormality.", "There are mild degenerative changes of the spine.", ""),
    ("The trachea is midline.", "The upper abdomen and soft tissues are unremarkable.", ""),
)


def simulated_population(size: int = POPULATION, seed: int = 0) -> Statistics:
    """Returns the per-report statistics of a simulated weak model on a large population.

    The model finds 3 findings in 10, and claims about twice as many falsely.
    """
    rng = np.random.default_rng(seed)
    prevalence = np.array(list(FINDINGS.values()))
    # Findings cluster in the ill, which makes a study's errors depend on each other.
    illness = rng.choice([0.25, 2.75], p=[0.7, 0.3], size=(size, 1))
    present = rng.random((size, len(FINDINGS))) < illness * prevalence
    claimed = rng.random(present.shape) < np.where(present, 0.3, 0.6 * prevalence)

    def report(findings: NDArray[np.bool_]) -> str:
        sentences = [text for text, stated in zip(FINDINGS, findings, strict=True) if stated]
        return " ".join(sentences + [ways[rng.integers(len(ways))] for ways in NORMAL_SENTENCES])

    with Scorer() as scorer:
        return scorer.statistics([*map(report, claimed)], [*map(report, present)], slow=())


def drawn(population: Statistics, size: int, rng: np.random.Generator) -> Statistics:
    """Draws a test set from the population, with replacement. Each report is its own group."""
    rows = rng.integers(len(population), size=size)
    columns: dict[str, Any] = {
        k: v[rows] for k, v in vars(population).items() if isinstance(v, np.ndarray)
    }
    columns["groups"] = np.arange(size)
    return replace(population, **columns)


def coverage(population: Statistics, test_sets: int = TEST_SETS, seed: int = 0) -> dict[str, float]:
    """Returns, by metric, the share of test sets whose interval holds the population's score."""
    truth = population.metrics()
    rng = np.random.default_rng(seed)
    covered = dict.fromkeys(METRICS, 0)
    for number in range(test_sets):
        bounds = intervals(drawn(population, STUDIES, rng), seed=number)
        for name in METRICS:
            covered[name] += bounds[name][0] <= truth[name] <= bounds[name][1]
    return {name: count / test_sets for name, count in covered.items()}


def seconds_for_intervals(population: Statistics, reports: int = 5000) -> float:
    """Returns how long the intervals of every metric take on a test set of this size."""
    rng = np.random.default_rng(0)
    sample = drawn(population, reports, rng)
    # The time depends only on the shapes, so the slow metrics get stand-ins.
    sample = replace(
        sample,
        meteor=rng.random((reports, METEOR_COUNTS)),
        rouge_l=rng.random(reports),
        cider=rng.random(reports),
        sacrebleu=sample.bleu,
    )
    start = time.perf_counter()
    intervals(sample)
    return time.perf_counter() - start


def main() -> None:
    population = simulated_population()
    print(f"1,000 resamples of 5,000 reports: {seconds_for_intervals(population):.2f} s")
    truth = population.metrics()
    for name, share in coverage(population).items():
        print(f"{name} ({truth[name]:.3f}): covered in {share:.1%} of {TEST_SETS:,} test sets")


if __name__ == "__main__":
    main()
