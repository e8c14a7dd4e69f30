"""The controls are work beside the trials, not after them."""

from threading import Event

from medcycle.harness.sweep import controls
from medcycle.harness.sweep.driver import Driver
from medcycle.harness.trial import run
from medcycle.harness.trial.run import run_trial

ARMS = "arms: {a: {}, b: {loss.cm: 1}}"
LINEAR = "control/iu_xray/linear/bleu_4"


def test_they_begin_while_trials_run(sweep, monkeypatch):
    begun, blind, handed = Event(), controls.score_blind_controls, []
    monkeypatch.setattr(controls, "score_blind_controls", lambda *a: begun.set() or blind(*a))

    def three_workers(driver):
        handed.extend(iter(driver.next_trial, None))
        assert begun.wait(60)
        for trial in handed:
            for message in run_trial(trial, driver.plan.corpus, {}):
                driver.receive(trial, message)

    monkeypatch.setattr(Driver, "run_on_ray", three_workers)
    done, sweeps = sweep(ARMS, "--preset", "smoke")
    assert [trial.name for trial in handed] == ["a-seed0", "b-seed0", "controls"]
    assert done.returncode == 0 and LINEAR in sweeps["mine"]["mine"].data.metrics


def test_a_fault_in_them_costs_no_table_and_resume_makes_it_good(sweep, monkeypatch):
    def stale(*_):
        raise OSError("Stale file handle")

    with monkeypatch.context() as patch:
        patch.setattr(run, "write_image_controls", stale)
        done, sweeps = sweep("arms: {a: {}}", "--preset", "smoke")
    scores = sweeps["mine"]["mine"].data.metrics
    assert (done.returncode, "Stale file handle" in done.stderr) == (0, True)
    assert LINEAR not in scores and "control/iu_xray/constant/bleu_4" in scores
    assert (
        LINEAR
        in sweep("arms: {a: {}}", "--preset", "smoke", "--resume")[1]["mine"]["mine"].data.metrics
    )
