"""Every method learns the phantom set. Each check judges means over several seeds."""

import pytest
import yaml

from acceptance.common import MEDCYCLE, rows


@pytest.fixture
def mean_scores(run, tmp_path):
    """Trains each arm at preset `demo`, and returns its test scores as means over the seeds."""

    def sweep(arms, *flags, seeds):
        space = yaml.safe_dump({"arms": arms, "seeds": seeds}, sort_keys=False)
        (tmp_path / "arms.yaml").write_text(space)
        run(MEDCYCLE, "sweep", "--space", "arms.yaml", "--preset", "demo", *flags, cwd=tmp_path)
        table = rows(tmp_path / "runs/tables/arms.csv")
        assert [table[arm]["n"] for arm in arms] == [seeds] * len(arms)
        return table

    return sweep


def test_medcycle_reads_the_image_and_needs_its_cross_modal_and_decoder_losses(mean_scores):
    table = mean_scores({"full": {}, "no_cm": {"loss.cm": 0}, "no_ae": {"loss.ae": 0}}, seeds=3)
    assert table["full"]["findings_lift"] >= 0.35  # seeds vary by 0.07 about 0.47
    assert table["no_cm"]["findings_lift"] <= table["full"]["findings_lift"] / 2
    assert table["no_ae"]["bleu_4"] < 0.01


def test_a_long_run_reads_most_findings(mean_scores):
    table = mean_scores({"model": {}}, "--recipe", "phantom_long", seeds=2)
    assert table["model"]["findings_f1"] >= 0.80


def test_kgae_reads_the_image_and_pairs_raise_its_lift(mean_scores):
    arms = {
        "unpaired": {},
        "fifth": {"pairs.share": 0.2, "start_from": "unpaired"},
        "all": {"pairs.share": 1, "start_from": "unpaired"},
    }
    table = mean_scores(arms, "--set", "method=kgae", seeds=4)
    unpaired, fifth, every = (table[arm]["findings_lift"] for arm in arms)
    assert unpaired >= 0.25
    assert min(fifth, every) > unpaired


@pytest.mark.parametrize(
    ("flag", "least"),
    [
        ("--set=method=medrat", 0.25),
        ("--set=method=r2gen_cmn", 0.25),
        ("--set=method=compose", 0.5),
        ("--recipe=grounded", 0.5),
    ],
)
def test_it_reads_the_image(mean_scores, flag, least):
    assert mean_scores({"model": {}}, flag, seeds=4)["model"]["findings_lift"] >= least
