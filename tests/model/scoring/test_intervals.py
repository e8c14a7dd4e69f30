from dataclasses import replace

import numpy as np
import pytest

from medcycle.errors import InputError
from medcycle.model.scoring.intervals import Resampled, intervals, paired_test
from medcycle.model.scoring.scorer import Conventions, Scorer
from medcycle.model.scoring.statistics import Statistics


@pytest.fixture(scope="module")
def run(scorer: Scorer, predictions: list[str], references: list[str]) -> Statistics:
    return scorer.statistics(predictions, references)


def compare_arms(a, b, **options):
    return Resampled(a, **options).against(Resampled(b, **options))


def shifted(run: Statistics, amount: float) -> Statistics:
    assert run.rouge_l is not None
    return replace(run, rouge_l=run.rouge_l + amount)


def test_intervals_are_seeded_and_surround_the_score(run: Statistics) -> None:
    bounds, metrics = intervals(run), run.metrics()
    assert bounds == intervals(run) != intervals(run, seed=1)
    counts = {name for name in metrics if name.endswith(("_support", "_predicted"))}
    assert bounds.keys() == metrics.keys() - counts - {"distinct_share"}
    assert all(low <= metrics[name] <= high for name, (low, high) in bounds.items())


def test_the_interval_of_a_mean_has_the_textbook_width(run: Statistics) -> None:
    assert run.rouge_l is not None
    low, high = intervals(run, resamples=4000)["rouge_l"]
    assert high - low == pytest.approx(2 * 1.96 * run.rouge_l.std() / np.sqrt(40), rel=0.05)


def test_repeating_a_patients_reports_does_not_narrow_the_interval(
    scorer: Scorer, run: Statistics, predictions: list[str], references: list[str]
) -> None:
    patients = [str(row) for row in range(40)] * 4
    grouped = intervals(scorer.statistics(predictions * 4, references * 4, groups=patients))
    ungrouped = intervals(scorer.statistics(predictions * 4, references * 4))
    for name in ("bleu_4", "findings_f1"):
        assert grouped[name] == pytest.approx(intervals(run)[name])
        assert np.ptp(ungrouped[name]) < 0.65 * np.ptp(grouped[name])


def test_one_patient_gives_no_interval(run: Statistics) -> None:
    alone = replace(run, groups=np.zeros(40, dtype=np.int64))
    assert intervals(alone) == {}
    with pytest.raises(InputError, match="at least two patients"):
        paired_test(alone, alone)


def test_a_run_does_not_differ_from_itself(run: Statistics) -> None:
    results = {(c.difference, c.interval, c.p) for c in paired_test(run, run).values()}
    assert results == {(0, (0, 0), 1)}


def test_pairing_finds_a_gain_far_smaller_than_the_intervals(run: Statistics) -> None:
    gain = paired_test(shifted(run, 0.001), run)["rouge_l"]
    assert (gain.difference, *gain.interval) == pytest.approx((0.001, 0.001, 0.001))
    assert gain.p == 2 / 1001
    assert paired_test(run, shifted(run, 0.001))["rouge_l"].difference == -gain.difference


def test_a_metric_that_one_run_lacks_is_left_out(run: Statistics) -> None:
    assert "cider" not in paired_test(run, replace(run, cider=None))
    assert "cider" not in compare_arms([run, replace(run, cider=None)], [run, run])


def test_seed_variance_alone_gives_welchs_test(run: Statistics) -> None:
    a, b = ([shifted(run, x) for x in arm] for arm in ((0.0, 0.1, 0.2), (-0.1, 0.0, 0.1)))
    result = compare_arms(a, b, resamples=10_000)["rouge_l"]
    margin = 2.776 * np.sqrt(0.02 / 3)  # Student's t with 4 degrees of freedom
    assert result.difference == pytest.approx(0.1)
    assert result.interval == pytest.approx((0.1 - margin, 0.1 + margin), abs=0.015)
    assert result.p == pytest.approx(0.288, abs=0.02)


def test_equal_seeds_give_the_paired_test(
    scorer: Scorer, run: Statistics, references: list[str]
) -> None:
    other = scorer.statistics(references[::-1], references)
    assert compare_arms([run] * 2, [other] * 2) == paired_test(run, other)


def test_unlike_runs_are_refused(
    scorer: Scorer, run: Statistics, predictions: list[str], references: list[str]
) -> None:
    lenient = Scorer(Conventions(uncertain="positive"), meteor=False)
    for other, message in (
        (scorer.statistics(predictions, references[::-1]), "same references"),
        (lenient.statistics(predictions, references), "different conventions"),
        (replace(run, groups=run.groups // 2), "group the reports"),
    ):
        with pytest.raises(InputError, match=message):
            paired_test(run, other)
    with pytest.raises(InputError, match="two finished seeds"):
        compare_arms([run], [run, run])
    with pytest.raises(InputError, match="at least 1"):
        intervals(run, resamples=0)


@pytest.mark.parametrize("seeds", [1, 2, 3])
def test_swapping_two_arms_mirrors_their_comparison(run, seeds):
    rng = np.random.default_rng(seeds)

    def arm():
        noise = rng.normal(rng.normal(0, 0.02, (seeds, 1)), 0.1, (seeds, len(run)))
        return Resampled([shifted(run, amounts) for amounts in noise], resamples=200)

    for a, b in ((arm(), arm()) for _ in range(5)):
        there, back = a.against(b)["rouge_l"], b.against(a)["rouge_l"]
        assert there.p == back.p
        assert there.interval == pytest.approx((-back.interval[1], -back.interval[0]), abs=1e-12)
