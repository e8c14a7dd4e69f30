"""The study of docs/results.md, from retraining its two winners on IU X-ray. Half an hour."""

import subprocess

from acceptance.test_learning import MEDCYCLE, rows
from acceptance.test_scores import shared
from medcycle.model.scoring.intervals import Resampled
from medcycle.model.scoring.statistics import Statistics
from medcycle.results.recorded.readers import connect
from medcycle.results.recorded.sweeps import all_sweeps
from medcycle.results.tables.measurements import read_statistics


class QuarterMore(Statistics):
    """An arm that is level with this scores 1.25 times as much."""

    def weighted_metrics(self, weights):
        return {name: 1.25 * values for name, values in super().weighted_metrics(weights).items()}


def test_tuned_reads_the_image_and_finds_more_than_the_papers_winner(run, tmp_path):
    flags = ["--space", "study_winners", "--preset", "study", "--data", shared("iu_xray")]
    subprocess.run([MEDCYCLE, "prepare", *flags], cwd=tmp_path, check=True)  # it may download
    run(MEDCYCLE, "sweep", *flags, cwd=tmp_path)
    print((tmp_path / "runs/tables/study_winners.differences.csv").read_text())
    table = rows(tmp_path / "runs/tables/study_winners.csv")
    assert table["tuned"]["findings_lift_low"] > 0
    assert table["tuned"]["findings_f1"] > table["best constant, per metric"]["findings_f1"]

    (sweep,) = all_sweeps(connect(f"sqlite:///{tmp_path}/runs/mlflow.db"))
    tuned, paper = (
        [read_statistics(sweep, trial, "iu_xray") for trial in sweep.tested(arm)]
        for arm in ("tuned", "paper")
    )
    leads = Resampled(tuned).against(Resampled(paper), ["findings_f1", "bleu_4"])
    # The lead in BLEU-4 is borderline (p is about 0.05), so this can fail.
    assert [lead.interval[0] > 0 for lead in leads.values()] == [True, True]
    raised = Resampled([QuarterMore(**vars(seed)) for seed in paper])
    lead = Resampled(tuned).against(raised)["findings_f1"]
    print("findings_f1 minus 1.25 times the paper's winner's:", lead)
    assert lead.difference > 0
