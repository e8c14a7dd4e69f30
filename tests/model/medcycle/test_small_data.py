"""Recipe `small_data`: its stage on reports alone, its streams, and the matching of spread."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from medcycle.harness.plan.plan import make_plan
from medcycle.harness.plan.request import Request
from medcycle.model.data.streams import epoch_batches, steps_per_epoch
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import POSITIVE
from medcycle.model.medcycle.config import RecombinationSettings
from medcycle.model.medcycle.spread import Spread
from medcycle.model.networks.tokens import END
from medcycle.model.training.loop_state import LoopState
from tests.prepared import Setup


@pytest.fixture
def setup(invented_iu):
    def build(*changes):
        changes = ["train.batch_size=4", "recombination.reports=40", *changes]
        plan = make_plan(
            Request(data=invented_iu, preset="smoke", recipe="small_data", set=changes)
        )
        return Setup(plan.corpus, plan.base)

    return build


@pytest.mark.parametrize("removed", ["cm", "cyc", "adv", "ae"])
def test_an_arm_without_a_loss_never_trains_with_it(setup, removed):
    network, streams = setup(f"loss.{removed}=0").started()
    seen = {}
    for progress in network.learn(streams, dict, LoopState()):
        seen[progress.stage] = set(progress.losses) - {"disc"}
    expected = {"reports": {"ae"} - {removed}, "unpaired": {"cm", "cyc", "adv", "ae"} - {removed}}
    assert seen == {stage: losses for stage, losses in expected.items() if losses}


@pytest.mark.parametrize("stage", ["reports", "unpaired"])
def test_training_resumes_within_either_stage_to_the_same_weights(setup, tmp_path, stage):
    one = setup("train.log_every=1", "train.epochs=2")
    whole, streams = one.started()
    state = LoopState()
    for progress in whole.learn(streams, dict, state):
        if progress.stage == stage and progress.step % 3 == 0 and not any(tmp_path.iterdir()):
            state.save(whole, tmp_path / "last")
    resumed, streams = one.started()
    assert list(resumed.learn(streams, dict, LoopState.load(resumed, tmp_path / "last")))
    assert all(map(torch.equal, whole.state_dict().values(), resumed.state_dict().values()))


def test_recombining_does_not_lengthen_the_unpaired_epochs(setup):
    def steps(streams, *names):
        return steps_per_epoch({name: streams[name] for name in names}, 4)

    _, plain = setup("recombination.enabled=false").started()
    _, streams = setup("recombination.reports=200").started()
    assert steps(streams, "images", "reports") == steps(plain, "images", "reports") < 50
    assert steps(streams, "recombined") == 50


@pytest.mark.parametrize(("real", "count"), [(10, 640), (1_320, 76_800), (200_000, 200_000)])
def test_how_many_are_made(real, count):
    assert RecombinationSettings(enabled=True).count(real) == count
    assert RecombinationSettings().count(real) == 0


def test_labels_and_summaries_belong_to_the_recombined_report(setup):
    one = setup("loss.label=1", "loss.expand=1", "text.min_count=1", "text.max_tokens=60")
    network, streams = one.started()
    batch = next(epoch_batches({"r": streams["reports"]}, one.config.updated({"seed": 1}), 0))

    def stated(tokens):
        texts = [network.vocabulary.decode(row[: row.index(END)]) for row in tokens.tolist()]
        return load_labeller().label(texts)[:, 1:] == POSITIVE

    assert batch["report_labels"].any()
    assert np.array_equal(stated(batch["targets"]), batch["report_labels"])
    assert not torch.equal(batch["reports"], batch["targets"])


@pytest.mark.parametrize(
    "changes",
    [
        ["text.cues=true", "loss.label=10"],
        ["decoder.trained_on=cycled", "sampling.reports=0.5", "text.plain=true"],
        ["decoder.use_global=false", "decoder.language_epochs=1"],
        ["pairs.share=1"],
    ],
)
def test_it_trains_and_writes_with_the_other_switches(setup, changes):
    one = setup(*changes)
    network, streams = one.started()
    *_, last = network.learn(streams, dict, LoopState())
    assert last.step == last.total_steps
    assert len(network.reports(one.images_of(one.corpus.val))) == len(one.corpus.val.cases)
    assert bool(network.spread.report_mean.any()) == (changes != ["pairs.share=1"])


def test_matched_images_lie_as_reports_do_and_vary_only_where_pseudo_reports_do():
    generator = torch.Generator().manual_seed(0)
    images, pseudo_reports, reports = torch.randn(3, 500, 6, generator=generator)
    images, reports = 5 * images + 9, F.normalize(reports + 1, dim=-1)
    pseudo_reports[:, 2:] = 0
    spread = Spread(6)
    spread.measure(images, pseudo_reports, reports)
    matched = spread(images)
    assert torch.allclose(matched.mean(dim=0), reports.mean(dim=0), atol=1e-5)
    assert torch.isclose(matched.var(dim=0).sum(), reports.var(dim=0).sum(), rtol=1e-4)
    assert matched[:, 2:].std(dim=0).max() < 1e-5


def test_vectors_that_are_all_alike_are_matched_to_the_reports_mean():
    spread = Spread(2)
    spread.measure(torch.ones(3, 2), torch.ones(1, 2), torch.eye(2))
    assert torch.allclose(spread(torch.ones(1, 2)), torch.full((1, 2), 0.5))
