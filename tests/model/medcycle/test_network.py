import pytest
import torch

from medcycle.model.networks.buckets import Vectors
from medcycle.model.training.loop import adam, train_step

IMAGE = {"backbone", "patches", "image_encoder", "pooling"}
REPORT = {"words", "report_encoder", "pooling"}
MAPPINGS = {"i2r", "r2i"}
DECODER = {"decoder", "kinds"}


def only(loss):
    return {f"loss.{name}": int(name == loss) for name in ("cm", "cyc", "adv", "ae")}


def step(net, batch):
    (stage,) = net.stages()
    return train_step(stage, [adam(goal, net.config.train) for goal in stage.objectives], batch)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (only("cm"), IMAGE | REPORT | MAPPINGS),
        (only("cm") | {"contrast.train_report_encoder": False}, IMAGE | MAPPINGS),
        (only("cyc"), IMAGE | REPORT | MAPPINGS),
        (only("adv"), IMAGE | REPORT | MAPPINGS | {"discriminator"}),
        (only("ae"), REPORT | DECODER),
        (only("ae") | {"decoder.trained_on": "cycled"}, REPORT | DECODER | MAPPINGS),
        ({"loss.ae": 0, "loss.adv": 0}, IMAGE | REPORT | MAPPINGS),
    ],
)
def test_a_loss_moves_only_the_parameters_it_should(network, batch, changes, expected):
    net = network(changes)
    before = {name: parameter.clone() for name, parameter in net.named_parameters()}
    step(net, batch)
    moved = {name.split(".")[0] for name, p in net.named_parameters() if not p.equal(before[name])}
    assert moved == expected


def test_each_optimiser_follows_its_own_losses_alone(network, batch):
    """With plain SGD the step is the gradient: Eq. 5 for the model, Eq. 3 for the discriminator."""
    reference, net = network(), network()
    values = reference.stages()[0].losses(batch)
    model_loss = 3 * values["cm"] + values["cyc"] + 0.25 * values["adv"] + 1.5 * values["ae"]
    (stage,) = net.stages()
    train_step(stage, [torch.optim.SGD(goal.parameters) for goal in stage.objectives], batch, 100)
    for (name, old), new in zip(reference.named_parameters(), net.parameters(), strict=True):
        loss, rate = (values["disc"], 2e-2) if "discriminator" in name else (model_loss, 1e-2)
        (gradient,) = torch.autograd.grad(loss, old, retain_graph=True)
        torch.testing.assert_close(new, old - rate * gradient, msg=name)


@pytest.mark.parametrize(
    ("changes", "losses", "calls"),
    [
        ({}, {"cm", "cyc", "adv", "ae", "disc"}, (1, 2, 1, 1)),
        ({"loss.cm": 0}, {"cyc", "adv", "ae", "disc"}, (1, 1, 1, 1)),
        ({"loss.adv": 0}, {"cm", "cyc", "ae"}, (1, 2, 0, 1)),
        ({"loss.ae": 0}, {"cm", "cyc", "adv", "disc"}, (1, 2, 1, 0)),
        (only("ae"), {"ae"}, (0, 1, 0, 1)),
    ],
)
def test_a_loss_with_weight_0_is_not_computed(network, batch, changes, losses, calls):
    net, seen = network(changes), []
    parts = (net.backbone, net.report_encoder, net.discriminator, net.decoder)
    for part in parts:
        part.register_forward_hook(lambda module, *_: seen.append(module))
    assert set(step(net, batch)) == losses
    assert tuple(map(seen.count, parts)) == calls


@pytest.mark.parametrize("bucket_rows", [8, 200])
def test_dropout_hides_locals_alone_and_only_in_training(network, bucket_rows):
    net = network({"decoder.local_dropout": 0.9, "network.bucket_rows": bucket_rows})
    z = Vectors(torch.randn(200, 51, 16), torch.ones(200, 51, dtype=torch.bool))
    mask = net.decoder_input(z).mask
    assert mask[:, 0].all()
    assert int(mask[:, 1:].sum()) / (200 * 50) == pytest.approx(0.1, abs=0.02)
    assert net.eval().decoder_input(z).mask.all()


@pytest.mark.parametrize(("unused", "read"), [("global", slice(1, None)), ("local", slice(1))])
def test_the_decoder_reads_only_the_chosen_representation(network, unused, read):
    z = Vectors(torch.randn(2, 5, 16), torch.ones(2, 5, dtype=torch.bool))
    part = network({f"decoder.use_{unused}": False}).eval().decoder_input(z)
    torch.testing.assert_close(part.values, network().eval().decoder_input(z).values[:, read])


def test_a_report_that_loses_every_vector_gives_no_nan_and_leaks_nothing(network, batch):
    net = network({"decoder.use_global": False, "decoder.local_dropout": 1})
    assert not net.decoder_input(net.encode_reports(batch["reports"])).values.any()
    assert all(value.isfinite() for value in step(net, batch).values())
    assert all(parameter.isfinite().all() for parameter in net.parameters())


def test_rescaling_evens_the_lengths_and_noise_is_for_training_alone(network):
    net = network({"decoder.rescale": True, "decoder.noise": 0.5})
    z = Vectors(7 * torch.randn(300, 2, 16), torch.ones(300, 2, dtype=torch.bool))
    noisy, clean = net.decoder_input(z).values, net.eval().decoder_input(z).values
    torch.testing.assert_close((clean - net.kinds).norm(dim=-1), torch.full((300, 2), 4.0))
    assert (noisy - clean).std().item() == pytest.approx(0.5, abs=0.02)


def test_an_image_is_reported_on_through_i2r(network, batch):
    net = network().eval()
    expected = net.i2r(net.encode_images(batch["images"])).values + net.kinds[[0, 1, 1, 1, 1]]
    torch.testing.assert_close(net.memory(batch["images"]).values, expected)
