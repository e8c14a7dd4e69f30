"""Each of the paper's equations, against a reading of it in plain loops."""

import math

import pytest
import torch
from torch.testing import assert_close

from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.layers import with_positions
from medcycle.model.networks.tokens import PAD, START


@pytest.fixture
def net(prepared):
    """With no parameter left at 0 or 1, where it could hide a slip."""

    def build(changes=()):
        network = prepared(changes)[0].eval().requires_grad_(False)
        for parameter in network.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
        return network

    return build


def softmax(scores):
    return scores.softmax(dim=0)


def attention_weights(layer, x, y):
    """[heads, len(x), len(y)]: softmax(x W_q (y W_k)^T / sqrt(d)) in each head."""
    heads = zip(*(z.chunk(layer.heads, dim=1) for z in (layer.query(x), layer.key(y))), strict=True)
    return [torch.stack([softmax(k @ row / math.sqrt(len(row))) for row in q]) for q, k in heads]


def attention(layer, x, y):
    values = layer.value(y).chunk(layer.heads, dim=1)
    heads = [w @ v for w, v in zip(attention_weights(layer, x, y), values, strict=True)]
    return layer.output(torch.cat(heads, dim=1))


def f(mapping, x):
    return mapping[2](mapping[0](x).clamp(min=0))


def with_bank(g, bank):
    return torch.stack([torch.cat([row, softmax(bank @ row) @ bank]) for row in g])


def next_word_probabilities(net, previous, g):
    """Eq. 5 and 7 for the last position, with a pre-norm Transformer's residuals."""
    decoder, (layer,) = net.decoder, net.decoder.layers
    x = with_positions(decoder.words(previous)[None])[0]
    normed = layer.self_norm(x)
    h = x[-1:] + attention(layer.self_attention, normed[-1:], normed)
    h = h + attention(layer.memory_attention, layer.memory_norm(h), with_bank(g, net.bank.vectors))
    return softmax(decoder.output(decoder.norm(h + layer.feed_forward(h)))[0])


def mean_negative_log_likelihood(net, reports, knowledge):
    terms = []
    for report, g in zip(reports, knowledge, strict=True):
        tokens = torch.tensor([START, *report[report != PAD]])
        for t in range(1, len(tokens)):
            terms.append(-next_word_probabilities(net, tokens[:t], g)[tokens[t]].log())
    return sum(terms) / len(terms)


@pytest.mark.parametrize("embedding", ["free", "words"])
def test_eq_2_the_graph_convolution(net, inputs, embedding):
    network = net({"graph.embedding": embedding})
    graph, w_v = network.nodes.graph, network.nodes.convolution.weight
    v = list(network.nodes.vectors)
    for i, node in enumerate(graph.nodes if embedding == "words" else ()):
        tokens = [4 + inputs().vocabulary.words.index(word) for word in node.phrase.split()]
        v[i] = v[i] + network.words(torch.tensor(tokens)).sum(dim=0) / math.sqrt(len(tokens))
    for i, found in enumerate(network.nodes(network.words)):
        e = graph.together[i] / graph.together[i].sum()
        assert_close(found, v[i] + sum(e[j] * (w_v @ v[j]) for j in range(9)).clamp(min=0))


def test_eq_3_and_4_each_modality_has_its_own_attention_and_both_have_one_f(net, batch):
    network = net()
    nodes, (shared,) = network.nodes(network.words), network.mappings
    images, reports = network.embed_images(batch["images"]), network.embed_reports(batch["reports"])
    assert images.shape == reports.shape == (4, 4, 8)
    for x, g in zip(images, network.image_knowledge(images), strict=True):
        assert_close(g, f(shared, attention(network.image_attention, x, nodes)))
    for x, g in zip(reports, network.report_knowledge(reports), strict=True):
        assert_close(g, f(shared, attention(network.report_attention, x, nodes)))
    assert not network.image_attention.query.weight.equal(network.report_attention.query.weight)


def test_eq_4_without_f_or_with_one_each(net):
    x, bare = torch.randn(1, 3, 8), net({"encoder.mapping": False})
    expected = attention(bare.image_attention, x[0], bare.nodes(bare.words))
    assert_close(bare.image_knowledge(x)[0], expected)
    apart = net({"encoder.share_mapping": False})
    attended = attention(apart.report_attention, x[0], apart.nodes(apart.words))
    assert_close(apart.report_knowledge(x)[0], f(apart.mappings[1], attended))
    assert not apart.mappings[0][0].weight.equal(apart.mappings[1][0].weight)


def test_a_report_is_pooled_as_lin_et_al_do_and_padding_is_not(net):
    pooling, h = net().pooling, torch.randn(6, 8)
    w_1, w_2 = pooling.scores[0].weight, pooling.scores[2].weight
    expected = torch.stack([softmax(row) @ h[:4] for row in w_2 @ (w_1 @ h[:4].T).tanh()])
    assert_close(pooling(Vectors(h[None], torch.arange(6)[None] < 4))[0], expected)


def test_eq_6_and_7_the_bank_distils_each_vector_and_is_joined_to_it(net):
    bank, g = net().bank, torch.randn(2, 3, 8)
    assert_close(bank(g), torch.stack([with_bank(row, bank.vectors) for row in g]))
    assert_close(net({"bank.size": 0}).bank(g), torch.cat([g, 0 * g], dim=-1))


def test_eq_1_and_5_an_image_gives_the_next_word_through_g_i(net, batch):
    network, previous = net(), torch.tensor([START, 5, 9, 6])
    g_i = network.image_knowledge(network.embed_images(batch["images"][:1]))[0]
    logits = network.decoder(
        previous[None], network.decoder.start(network.memory(batch["images"][:1]))
    )
    assert network.decoder.words.embedding_dim == 2 * 8
    for t, found in enumerate(logits[0].softmax(dim=-1), 1):
        assert_close(found, next_word_probabilities(network, previous[:t], g_i))


def test_eq_8_a_report_is_rebuilt_from_g_r(net, batch):
    network, reports = net(), batch["reports"].clone()
    reports[0, 5:] = PAD
    g_r = network.report_knowledge(network.embed_reports(reports))
    found = network.decoder_losses(batch | {"reports": reports, "targets": reports})
    assert_close(found, {"ce": mean_negative_log_likelihood(network, reports, g_r)})


@pytest.mark.parametrize("visual", [True, False])
def test_eq_8_with_pairs_the_decoder_reads_g_i_plus_the_image(net, batch, visual):
    network = net({"pairs.share": 0.5, "encoder.add_visual": visual})
    embedded = network.embed_images(batch["paired_images"])
    g = network.image_knowledge(embedded) + visual * embedded
    expected = mean_negative_log_likelihood(network, batch["paired_reports"], g)
    assert_close(network.stages()[-1].losses(batch), {"pairs": expected})


@pytest.mark.parametrize(("balance", "read_from"), [(0, "mean"), (0.5, "mean"), (0, "each")])
def test_one_classifier_gives_both_binary_cross_entropies(net, prepared, batch, balance, read_from):
    network, streams = (
        net({"labels.balance": balance, "labels.read_from": read_from}),
        prepared()[1],
    )
    knowledge = {
        "image": network.image_knowledge(network.embed_images(batch["images"])),
        "report": network.report_knowledge(network.embed_reports(batch["reports"])),
    }
    found = network.encoder_losses(batch)
    for side, g in knowledge.items():
        name = f"{side}_labels"
        every = torch.from_numpy(streams[f"{side}s"].columns[name])
        weight = ((1 - every).sum(dim=0) / every.sum(dim=0).clamp(min=1)) ** balance
        read = g.unbind(dim=1) if read_from == "each" else [g.mean(dim=1)]
        p, y = torch.stack([network.classifier(x).sigmoid() for x in read]), batch[name]
        assert p.shape[1:] == (4, 14)
        assert_close(found[name], -(weight * y * p.log() + (1 - y) * (1 - p).log()).mean())


def test_figure_3_shows_the_four_nodes_with_the_most_attention(net, batch):
    network = net()
    phrases, nodes = [n.phrase for n in network.nodes.graph.nodes], network.nodes(network.words)
    shown = network.attended(batch["images"].numpy())
    for x, line in zip(network.embed_images(batch["images"]), shown, strict=True):
        totals = sum(attention_weights(network.image_attention, x, nodes)).sum(dim=0)
        assert line.split("; ") == [phrases[i] for i in totals.argsort(descending=True)[:4]]
