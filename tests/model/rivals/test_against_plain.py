"""MedRAT and R2Gen-CMN have the losses, gradients, reports and steps of a plain loop."""

from copy import deepcopy
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from medcycle.errors import InputError
from medcycle.model.data.arrays import PaddedTokens
from medcycle.model.data.streams import Stream, epoch_batches
from medcycle.model.data.text.vocabulary import Vocabulary, padded
from medcycle.model.methods import build_config, build_network
from medcycle.model.training import loop
from medcycle.model.training.loop import train, train_step
from tests.conftest import NO_RANDOMNESS, TINY
from tests.plain_rivals import PlainMedRat, PlainR2Gen

PLAIN = {"medrat": PlainMedRat, "r2gen_cmn": PlainR2Gen}
VOCABULARY = Vocabulary("abcdefghijk")
HIDDEN = 0.6
each_method = pytest.mark.parametrize("method", PLAIN)


def built(method, **changes):
    own = build_config({"method": method}).flat()
    values = TINY | NO_RANDOMNESS | {"memory.size": 12, "memory.top": 3} | changes
    values["decoder.local_dropout"] = HIDDEN
    config = build_config({"method": method} | {k: v for k, v in values.items() if k in own})
    torch.manual_seed(0)
    network = build_network(config, VOCABULARY)
    network.shared.matrix.data.normal_()  # as it starts, its answers are lost in the rounding
    return network


@pytest.fixture
def streams():
    generator = np.random.default_rng(1)

    def texts():
        rows = (generator.integers(4, 15, size).tolist() for size in (6, 1, 4, 8))
        return PaddedTokens(padded(rows, 4, 10)[:, None])

    pixels = generator.integers(256, size=(4, 32, 32), dtype=np.uint8)
    images, reports = (generator.random((2, 4, 14)) < 0.12).astype(np.float32)
    images[0], images[1, 3], reports[2] = np.nan, np.nan, 0
    tokens = texts()
    columns = {"reports": tokens, "targets": tokens, "shuffled": texts()}
    return {
        "images": Stream({"images": pixels, "image_labels": images}),
        "reports": Stream({**columns, "report_labels": reports}),
        "pairs": Stream({"paired_images": pixels, "paired_reports": texts()}),
    }


@pytest.fixture
def shown(monkeypatch):
    """Makes local dropout's draws known."""
    drawn = torch.rand((4, 10), generator=torch.Generator().manual_seed(3))
    monkeypatch.setattr(
        torch, "rand", lambda *size, **_: drawn if size == ((4, 10),) else torch.zeros(*size)
    )
    return (drawn >= HIDDEN).index_fill(1, torch.tensor(0), True)


@each_method
@pytest.mark.parametrize("bucket_rows", [64, 2])
def test_the_losses_and_gradients(method, bucket_rows, streams, shown):
    network = built(method, **{"network.bucket_rows": bucket_rows})
    plain, (stage,) = PLAIN[method](deepcopy(network)), network.stages()
    batch = next(epoch_batches(streams, network.config, 1))
    unmoving = [Mock(param_groups=[{}]) for _ in stage.objectives]
    losses = train_step(stage, unmoving, batch)
    torch.testing.assert_close(losses, plain.losses(batch, shown), rtol=2e-4, atol=0)
    gradients = {name: x.grad for name, x in network.named_parameters()}
    torch.testing.assert_close(gradients, plain.gradients(batch, shown), rtol=2e-3, atol=2e-5)


@each_method
def test_the_reports(method, streams):
    network = built(method).eval()
    pixels = streams["images"].columns["images"]
    with torch.no_grad():
        plain = [PLAIN[method](network).report(torch.tensor(x), 3, 12) for x in pixels[:2]]
    assert [one.tokens for one in network.write(pixels[:2])] == plain
    assert all(plain)


@each_method
def test_the_steps_have_two_rates_that_decay(method, streams, shown):
    """With a large epsilon, Adam does not magnify rounding."""
    changes = {"train.epochs": 3, "train.epsilon": 1, "train.learning_rate": 0.05}
    changes |= {"rates.decay": 0.5, "rates.decay_steps": 2, "rates.decay_epochs": 2}
    network = built(method, **changes)
    plain = PLAIN[method](twin := deepcopy(network))
    list(train(network, streams, network.config, dict))

    backbone = list(twin.backbone.parameters())
    rest = [x for x in twin.parameters() if not any(x is other for other in backbone)]
    groups = [{"params": backbone, "lr": 0.01}, {"params": rest, "lr": 0.05}]
    adam = torch.optim.Adam(groups, betas=(0.9, 0.98), eps=1, weight_decay=5e-5, amsgrad=True)
    schedule = torch.optim.lr_scheduler.StepLR(adam, 2, 0.5)
    for epoch in (1, 2, 3):
        gradients = plain.gradients(next(epoch_batches(streams, twin.config, epoch)), shown)
        for name, x in twin.named_parameters():
            x.grad = gradients[name]
        adam.step()
        schedule.step()
    ours, theirs = (dict(net.named_parameters()) for net in (network, twin))
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=2e-5)


@pytest.mark.parametrize(("method", "halved_after"), [("medrat", 2), ("r2gen_cmn", 4)])
def test_medrat_decays_by_steps_and_r2gen_by_epochs(method, halved_after, streams, monkeypatch):
    changes = {"train.epochs": 3, "train.batch_size": 2, "rates.decay": 0.5}
    network = built(method, **changes, **{"rates.decay_steps": 2, "rates.decay_epochs": 2})
    monkeypatch.setattr(loop, "train_step", step := Mock(wraps=train_step))
    list(train(network, streams, network.config, dict))
    rates = [call.args[-1] for call in step.call_args_list]
    assert rates == [0.5 ** (done // halved_after) for done in range(6)]


@each_method
def test_the_memory_estimate_counts_each_pass_of_the_backbone(method, streams):
    network, passes = built(method, **{"train.epochs": 1}), []
    network.backbone.register_forward_hook(lambda _, given, __: passes.append(len(given[0])))
    list(train(network, streams, network.config, dict))
    assert sum(passes) == network.backbone_passes * network.config.train.batch_size


@each_method
def test_the_memory_is_projected_once_a_step_and_once_a_batch_of_reports(method, streams):
    network, calls = built(method, **{"network.bucket_rows": 2, "train.epochs": 3}), []
    network.shared.key.register_forward_hook(lambda *_: calls.append(1))
    list(train(network, streams, network.config, dict))
    assert len(calls) == 3
    network.write(streams["images"].columns["images"])
    assert len(calls) == 4


def test_each_of_medrats_vectors_draws_on_the_patches(streams):
    shares = built("medrat").eval().patch_shares(torch.tensor(streams["images"].columns["images"]))
    assert shares.shape == (4, 5, 4)
    torch.testing.assert_close(shares.sum(dim=2), torch.ones(4, 5))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"method": "r2gen_cmn", "pairs.share": 0}, "from pairs alone"),
        ({"method": "medrat", "memory.size": 8}, "memory.top"),
    ],
)
def test_settings_that_cannot_train_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        build_config(changes)
