"""Searches that build on earlier sweeps. A fake trial scores its `loss.cm` plus its seed."""

import shutil

import optuna
import pytest

pytestmark = pytest.mark.usefixtures("fake_trials")
EARLIER = "sampler: grid\nfinalists: 0\nsearch: {loss.cm: {choices: [1, 2, 3, 4, 5, 9]}}"
WIDER = """
prior: mine
finalists: 0
trials: 5
search: {loss.cm: {low: 0.5, high: 8}, loss.ae: {low: 1, high: 2}}
"""


def trials(name):
    storage = f"sqlite:///runs/sweeps/{name}/study.db"
    return optuna.load_study(study_name=None, storage=storage).trials


@pytest.mark.parametrize("sampler", ["tpe", "gp"])
def test_trials_of_the_same_model_are_observations_even_after_an_interruption(
    sweep, steps, sampler
):
    def interrupt():
        raise KeyboardInterrupt

    sweep(EARLIER)
    steps.clear()
    steps.before(2, interrupt)
    space = f"{WIDER}sampler: {sampler}"
    assert sweep(space, "--name", "wider")[0].returncode == 1
    shutil.rmtree("runs/sweeps/mine")
    assert sweep(space, "--name", "wider", "--resume")[0].returncode == 0
    found = trials("wider")
    observed = [(t.params["loss.cm"], t.params["loss.ae"], t.value) for t in found if t.user_attrs]
    assert observed == [(x, 1.5, x) for x in range(1, 6)], "9 lies outside the new range"
    own = [trial.params["loss.cm"] for trial in found if not trial.user_attrs]
    assert (own[:3], len(own)) == ([5, 4, 3], 5)
    assert len(steps) == 2, "the earlier best are reused, and not trained again"


def test_another_presets_sweep_gives_only_its_best_settings(sweep):
    sweep(EARLIER, "--set", "network.width=8")
    done, _ = sweep(WIDER, "--name", "wider")
    assert "0 trials as observations" in done.stdout
    assert [trial.params["loss.cm"] for trial in trials("wider")][:3] == [5, 4, 3]


def test_a_prior_that_is_of_no_use_is_refused_before_any_training(sweep, steps):
    assert "Unknown sweep in 'prior' 'mine'" in sweep(WIDER)[0].stderr
    assert "would do nothing" in sweep(f"{EARLIER}\nprior: x")[0].stderr
    assert not steps
    sweep(EARLIER)
    assert (
        "no finished trial with a validation bleu_1" in sweep(f"{WIDER}objective: bleu_1")[0].stderr
    )
