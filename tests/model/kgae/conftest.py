import pytest

from medcycle.harness.plan.data_flags import Sources, read_corpus
from medcycle.model.data.streams import epoch_batches
from medcycle.model.methods import build_config
from tests.prepared import Setup

TINY = {
    **{"method": "kgae", "image.backbone": "small", "image.weights": "none"},
    **{"image.resize": 32, "image.crop": 32, "image.rotation": 0, "image.shear": 0},
    **{"image.jitter": 0, "network.dropout": 0, "network.width": 8, "network.heads": 2},
    **{"network.feed_forward": 8, "network.report_layers": 1, "network.decoder_layers": 1},
    **{"encoder.hidden": 12, "encoder.report_vectors": 4, "bank.size": 5, "graph.nodes": 9},
    **{"text.min_count": 1, "text.max_tokens": 12, "train.batch_size": 4, "train.epochs": 1},
    **{"stages.backbone_epochs": 1, "stages.encoder_epochs": 1, "pairs.epochs": 1},
}


@pytest.fixture(scope="session")
def inputs(invented_iu, tmp_path_factory):
    cache = tmp_path_factory.mktemp("kgae")
    corpus = read_corpus(Sources(data=invented_iu), cache)
    return lambda changes=(): Setup(corpus, build_config(TINY | dict(changes)))


@pytest.fixture(scope="session")
def prepared(inputs):
    """A new network that has taken its graph, and its streams."""
    return lambda changes=(): inputs(changes).started()


@pytest.fixture(scope="session")
def batch(prepared):
    network, streams = prepared({"pairs.share": 1, "train.batch_size": 4})
    return next(epoch_batches(streams, network.config, 1))
