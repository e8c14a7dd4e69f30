"""Each loss against its equation, read one sample at a time, with no padding and no batch maths."""

import math

import pytest
import torch

from medcycle.model.medcycle import losses
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.tokens import PAD, START

AUTHORS = {"contrast.symmetric": True, "cycle.local_weight": 0.7, "decoder.trained_on": "cycled"}


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def images(net, batch):
    return [net.encode_images(image[None]) for image in batch["images"]]


def texts(net, tokens):
    return [net.encode_reports(row[row != PAD][None]) for row in tokens]


def contrast(anchor, positive, negatives, temperature):
    def weight(other):
        a, b = anchor.values[0, 0], other.values[0, 0]
        return math.exp(float(a @ b / (a.norm() * b.norm())) / temperature)

    return -math.log(weight(positive) / (weight(positive) + sum(map(weight, negatives))))


def mean_contrast(anchors, candidates, temperature=0.1, groups=None):
    groups = groups or range(len(anchors))
    terms = []
    for i, anchor in enumerate(anchors):
        negatives = [z for j, z in enumerate(candidates) if groups[j] != groups[i]]
        terms.append(contrast(anchor, candidates[i], negatives, temperature))
    return sum(terms) / len(terms)


def measured(name, net, batch):
    return pytest.approx(float(getattr(losses, name)(net.step(batch))), rel=1e-4)


@pytest.mark.parametrize("masked", [False, True])
def test_cm_is_equation_1(network, batch, masked):
    net = network(
        {"contrast.identical": "masked" if masked else "negative", "contrast.temperature": 0.2}
    ).eval()
    z_i, z_phi = images(net, batch), texts(net, batch["pseudo_reports"])
    groups = batch["label_sets"].tolist() if masked else None
    d_rs = mean_contrast([net.i2r(z) for z in z_i], z_phi, 0.2, groups)
    d_is = mean_contrast(z_i, [net.r2i(z) for z in z_phi], 0.2, groups)
    assert (d_rs + d_is) / 2 == measured("cm", net, batch)


def test_identical_pseudo_reports_as_positives_share_the_right_answer(network, batch):
    net, groups = network({"contrast.identical": "positive"}).eval(), batch["label_sets"].tolist()
    z_i, z_phi = images(net, batch), texts(net, batch["pseudo_reports"])
    terms = [
        contrast(anchors[i], others[j], others[:j] + others[j + 1 :], 0.1) / groups.count(groups[i])
        for anchors, others in (([*map(net.i2r, z_i)], z_phi), (z_i, [*map(net.r2i, z_phi)]))
        for i in range(4)
        for j in range(4)
        if groups[i] == groups[j]
    ]
    assert sum(terms) / 8 == measured("cm", net, batch)


@pytest.mark.parametrize("trained_on", ["encoded", "cycled"])
def test_label_is_one_classifier_on_both_modalities(network, batch, trained_on):
    net, expected = network({"loss.label": 1, "decoder.trained_on": trained_on}).eval(), 0
    batch |= {"image_labels": torch.eye(4, 13), "report_labels": 1 - torch.eye(5, 13)}
    z_r = texts(net, batch["reports"])
    z_r = [net.i2r(net.r2i(z)) for z in z_r] if trained_on == "cycled" else z_r
    for name, zs in (("image_labels", map(net.i2r, images(net, batch))), ("report_labels", z_r)):
        for z, labels in zip(zs, batch[name], strict=True):
            p = net.classifier(4 * z.values[0, 0] / z.values[0, 0].norm()).sigmoid()
            expected -= float(torch.where(labels == 1, p, 1 - p).log().mean()) / len(batch[name])
    assert expected == measured("label", net, batch)


def test_the_symmetric_cm_sums_four_terms(network, batch):
    net = network(AUTHORS).eval()
    z_i, z_phi = images(net, batch), texts(net, batch["pseudo_reports"])
    pairs = [([net.i2r(z) for z in z_i], z_phi), (z_i, [net.r2i(z) for z in z_phi])]
    expected = sum(mean_contrast(a, b) + mean_contrast(b, a) for a, b in pairs)
    assert expected == measured("cm", net, batch)


def cycles(net, batch):
    z_i, z_r = images(net, batch), texts(net, batch["reports"])
    return [(z_i, [net.r2i(net.i2r(z)) for z in z_i]), (z_r, [net.i2r(net.r2i(z)) for z in z_r])]


def test_cyc_is_equation_2(network, batch):
    net = network().eval()
    expected = sum(mean_contrast(z, back) for z, back in cycles(net, batch))
    assert expected == measured("cyc", net, batch)


def test_the_authors_cyc_adds_the_distance_to_the_nearest_local(network, batch):
    net, expected = network(AUTHORS).eval(), 0
    for originals, cycled in cycles(net, batch):
        nearest = [
            min(float((vector - other).norm()) for other in z.values[0, 1:])
            for z, back in zip(originals, cycled, strict=True)
            for vector in back.values[0, 1:]
        ]
        expected += mean_contrast(originals, cycled) + mean_contrast(cycled, originals)
        expected += 0.7 * sum(nearest) / len(nearest)
    assert expected == measured("cyc", net, batch)


@pytest.mark.parametrize(
    ("name", "smoothing", "original", "mapped"),
    [("disc", 0, 0, 1), ("disc", 0.1, 0.1, 0.9), ("adv", 0, 1, 0), ("adv", 0.1, 1, 0)],
)
def test_disc_is_equation_3_and_adv_swaps_it(network, batch, name, smoothing, original, mapped):
    net = network({"discriminator.smoothing": smoothing}).eval()
    z_i, z_r = images(net, batch), texts(net, batch["reports"])

    def term(representations, target):
        vectors = [vector for z in representations for vector in z.values[0]]
        probabilities = [float(net.discriminator(vector[None]).sigmoid()) for vector in vectors]
        logs = [target * math.log(p) + (1 - target) * math.log(1 - p) for p in probabilities]
        return -sum(logs) / len(logs)

    report_space = term(z_r, original) + term([net.i2r(z) for z in z_i], mapped)
    image_space = term(z_i, original) + term([net.r2i(z) for z in z_r], mapped)
    assert report_space + image_space == measured(name, net, batch)


@pytest.mark.parametrize("trained_on", ["encoded", "cycled"])
@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize(("name", "source"), [("ae", "reports"), ("expand", "summaries")])
def test_ae_is_equation_4_and_expand_reads_the_summary_instead(
    network, batch, trained_on, reduction, name, source
):
    net = network({"decoder.trained_on": trained_on, "decoder.reduction": reduction}).eval()
    terms = []
    for row, z in zip(batch["reports"], texts(net, batch[source]), strict=True):
        memory = net.decoder_input(net.i2r(net.r2i(z)) if trained_on == "cycled" else z)
        words = row[row != PAD].tolist()
        for t, word in enumerate(words):
            logits = net.decoder(torch.tensor([[START, *words[:t]]]), net.decoder.start(memory))
            terms.append(-math.log(logits[0, -1].softmax(0)[word]))
    count = len(terms) if reduction == "mean" else len(batch["reports"])
    assert sum(terms) / count == measured(name, net, batch)


def test_the_global_vector_is_a_unit_weighted_sum_of_the_locals(network):
    net, local = network(), torch.randn(1, 3, 16)
    z = net.pooling(Vectors(local, torch.tensor([[True, True, False]])))
    weights = [math.exp(net.pooling.importance(vector)) for vector in local[0, :2]]
    total = weights[0] * local[0, 0] + weights[1] * local[0, 1]
    torch.testing.assert_close(z.values[0], torch.cat([(total / total.norm())[None], local[0]]))


@pytest.mark.parametrize("changes", [{}, AUTHORS, {"decoder.use_global": False}])
def test_padding_changes_no_loss_and_no_gradient(network, batch, changes):
    def run(inputs):
        net = network(changes)  # in training mode, where batch norm would see any padding
        with torch.enable_grad():
            values = net.stages()[0].losses(inputs)
            sum(values.values()).backward()
        return values, [p.grad for p in net.parameters() if p.grad is not None]

    padded = {
        name: torch.nn.functional.pad(x, (0, 5), value=PAD)
        if name.endswith(("reports", "targets"))
        else x
        for name, x in batch.items()
    }
    torch.testing.assert_close(run(batch), run(padded), rtol=1e-3, atol=1e-4)
