"""Buckets, recomputation, compiling and the GPU change no loss, gradient or report."""

import pytest
import torch
from functorch.compile import nop
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.testing import CompileCounterWithBackend
from torch.nn import functional as F

from benchmarks import arithmetic
from medcycle.model.data.arrays import PaddedTokens
from medcycle.model.data.streams import Stream
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.training import acceleration
from medcycle.model.training.acceleration import on_device
from medcycle.model.training.loop import adam, train, train_step
from medcycle.model.training.loop_state import LoopState
from tests.plain_medcycle import Plain

CYCLED = {"decoder.trained_on": "cycled", "decoder.local_dropout": 0.6}
BUCKETS = CYCLED | {"network.bucket_rows": 2}
RESNET = {"image.backbone": "resnet18", "image.weights": "unused"}
VOCABULARY = Vocabulary("abcdefghijk")
gpu = pytest.mark.gpu


@pytest.fixture
def shown(monkeypatch, batch):
    """Makes local dropout's draws known."""
    rand = torch.rand

    def seeded(*shape, device="cpu"):
        return rand(*shape, generator=torch.Generator().manual_seed(3)).to(device)

    monkeypatch.setattr(torch, "rand", seeded)
    rows, tokens = batch["reports"].shape
    kept = seeded((rows, 1 + tokens)) >= CYCLED["decoder.local_dropout"]
    kept[:, 0] = True
    return kept


def stepped(net, batch):
    """The losses and gradients of the loop's own step."""
    (stage,), gradients = net.stages(), {}
    names = {parameter: name for name, parameter in net.named_parameters()}

    class Recorder(torch.optim.SGD):
        def step(self):
            gradients.update({names[p]: p.grad.cpu() for p in self.param_groups[0]["params"]})

    optimisers = [Recorder(objective.parameters) for objective in stage.objectives]
    losses = train_step(stage, optimisers, on_device(batch, net.kinds.device))
    return {name: loss.cpu() for name, loss in losses.items()}, gradients


def assert_plain(net, twin, batch, shown, tolerance=2e-4):
    losses, gradients = stepped(net, batch)
    plain = Plain(twin)
    torch.testing.assert_close(losses, plain.losses(batch, shown), rtol=tolerance, atol=0)
    expected = plain.gradients(batch, shown)
    assert gradients.keys() == expected.keys()
    for part in {name.split(".")[0] for name in expected}:
        ours, theirs = (
            torch.cat(
                [
                    found[name].flatten()
                    for name in expected
                    if name.startswith(f"{part}.") or name == part
                ]
            )
            for found in (gradients, expected)
        )
        assert (ours - theirs).norm() < 10 * tolerance * theirs.norm(), part


@pytest.mark.parametrize("changes", [{"decoder.local_dropout": 0.6}, CYCLED, BUCKETS])
def test_the_step_has_the_plain_losses_and_gradients(network, batch, shown, changes):
    assert_plain(network(changes), network(changes), batch, shown)


@pytest.mark.parametrize("unused", ["global", "local"])
def test_buckets_keep_to_what_the_decoder_may_read(network, batch, shown, unused):
    changes = {f"decoder.use_{unused}": False, "loss.expand": 1, "cycle.local_weight": 1}
    whole, cut = (stepped(network(base | changes), batch) for base in (CYCLED, BUCKETS))
    torch.testing.assert_close(cut, whole, rtol=1e-3, atol=1e-4)


def test_buckets_save_arithmetic(network, batch, shown):
    whole, cut = (
        arithmetic.gflop(lambda c=c: stepped(network(c), batch)) for c in (CYCLED, BUCKETS)
    )
    assert cut < whole


def assert_plain_reports(net, twin, batch):
    for one in (net, twin):
        one.patches[0].weight.data *= 300  # else every image gets the same report
    written = net.reports(batch["images"].numpy())
    with torch.no_grad():
        plain = [Plain(twin.eval()).report(image, 3, 12) for image in batch["images"]]
    assert written == list(map(VOCABULARY.decode, plain))
    assert len(set(written)) > 1


@pytest.mark.parametrize("changes", [CYCLED, BUCKETS])
def test_the_reports_are_the_plain_ones(network, batch, changes):
    assert_plain_reports(network(changes), network(changes), batch)


def test_recomputing_keeps_fewer_activations_and_changes_nothing_else(network, batch, shown):
    results = []
    for choice in ("never", "always"):
        net, kept = network(RESNET | {"train.recompute": choice}), []
        acceleration.accelerate(net, net.config)
        keep = lambda x, kept=kept: kept.append(x.nbytes * bool(x.grad_fn)) or x  # noqa: E731
        with torch.autograd.graph.saved_tensors_hooks(keep, lambda x: x):
            net.backbone(batch["images"])
        results.append((sum(kept), stepped(net, batch), dict(net.named_buffers())))
    (all_kept, *plain), (few_kept, *recomputed) = results
    torch.testing.assert_close(recomputed, plain)
    assert few_kept < 0.7 * all_kept


def test_the_memory_estimate_grows_with_the_batch_and_halves_in_bf16(network):
    net = network()

    def activations(size, bf16):
        config = net.config.updated({"train.batch_size": size})
        weights = acceleration.WEIGHT_COPIES * sum(p.nbytes for p in net.parameters())
        return (acceleration.bytes_needed(net, config, bf16) - weights) / acceleration.HEADROOM

    # Each layer keeps its convolution's output and its ReLU's, which is the next one's input.
    by_hand = 2 * 4 * (16 * 16**2 + 32 * 8**2 + 48 * 4**2 + 64 * 2**2)
    assert activations(10, False) == pytest.approx(10 * by_hand) == activations(20, True)


def test_compiling_changes_nothing_and_new_lengths_compile_nothing(network, batch, shown):
    def longer(extra):
        """Torch compiles a size of 1 apart, and real batches have none."""
        texts = {name: batch[name][:4] for name in ("reports", "targets", "pseudo_reports")}
        return batch | {n: F.pad(x, (extra, 0), value=5) for n, x in texts.items()}

    changes = BUCKETS | {"decoder.local_dropout": 0}
    net, counter = network(changes), CompileCounterWithBackend("eager")
    acceleration.compile_network(net, backend=counter)
    assert_plain(net, network(changes), longer(1), torch.ones(4, 11, dtype=torch.bool))
    graphs = counter.frame_count
    for extra in (2, 7):
        stepped(net, longer(extra))
    net.reports(batch["images"].numpy())
    assert 3 <= counter.frame_count == graphs <= 5


@pytest.mark.parametrize("fails", ["fw_compiler", "bw_compiler"])
def test_a_compiler_that_fails_in_either_pass_leaves_the_step_eager(network, batch, shown, fails):
    def refuse(graph, inputs):
        raise RuntimeError("Python.h: No such file or directory")

    net = network(BUCKETS)
    acceleration.compile_network(net, backend=aot_autograd(**{"fw_compiler": nop, fails: refuse}))
    assert_plain(net, network(BUCKETS), batch, shown)
    assert "Python.h" in net.eager_because


@pytest.mark.parametrize(
    ("fault", "waits"),
    [(None, 0), (lambda x: x.sum().item(), 1), (lambda x: torch.ones(1).to(x.device), 1)],
)
def test_a_step_never_waits_for_its_device(network, batch, fault, waits):
    net = network(BUCKETS | {"loss.expand": 1}, random=True).to(arithmetic.META)
    if fault:
        net.patches.register_forward_pre_hook(lambda _, inputs: (fault(inputs[0]), None)[1])
    (stage,) = net.stages()

    def step():
        optimisers = [adam(objective, net.config.train) for objective in stage.objectives]
        train_step(stage, optimisers, on_device(batch, arithmetic.META))

    assert arithmetic.waits_without_a_gpu(step) == waits


@gpu
@pytest.mark.parametrize(
    ("bf16", "compiled", "tolerance"),
    [(False, False, 1e-3), (False, True, 1e-3), (True, False, 0.05), (True, True, 0.05)],
)
def test_the_gpu_has_the_plain_losses_and_gradients(
    network, batch, shown, monkeypatch, bf16, tolerance, compiled
):
    if not bf16:
        monkeypatch.setattr("medcycle.model.networks.devices.uses_bf16", lambda _: False)
        monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    net = network(BUCKETS | {"train.compile": compiled}).cuda()
    acceleration.accelerate(net, net.config)
    assert_plain(net, network(BUCKETS), batch, shown, tolerance)
    assert not net.eager_because


@gpu
def test_the_gpu_in_fp32_writes_the_plain_reports(network, batch, monkeypatch):
    monkeypatch.setattr("medcycle.model.networks.devices.uses_bf16", lambda _: False)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    assert_plain_reports(network(BUCKETS).cuda(), network(BUCKETS), batch)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpu)])
def test_the_loop_learns_with_recomputation_and_goes_on_from_a_checkpoint(
    network, batch, tmp_path, device
):
    changes = {"train.recompute": "always", "train.compile": False, "train.learning_rate": 0.003}
    changes |= BUCKETS | RESNET | {"train.epochs": 6, "train.log_every": 1}
    texts = {n: PaddedTokens(batch[n][:, None].numpy()) for n in ("reports", "pseudo_reports")}
    reports = texts.pop("reports")
    streams = {"reports": Stream({"reports": reports, "targets": reports})}
    streams["images"] = Stream({"images": batch["images"].numpy(), **texts})
    net, state = network(changes).to(device), LoopState()
    steps = train(net, streams, net.config, dict, state)
    first = next(steps)
    state.save(net, tmp_path / "last")
    *_, uninterrupted = steps
    resumed = network(changes)
    state = LoopState.load(resumed, tmp_path / "last")
    *_, last = train(resumed.to(device), streams, net.config, dict, state)
    assert last.step == 6 and last.losses["ae"] < first.losses["ae"]
    assert state.optimisers[-1].defaults["fused"]
    if device == "cpu":
        assert last == uninterrupted
        torch.testing.assert_close(resumed.state_dict(), net.state_dict(), rtol=0, atol=0)
