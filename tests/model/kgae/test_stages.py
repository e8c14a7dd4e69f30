import pytest
import torch

from medcycle.errors import InputError
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.methods import build_config, build_network
from medcycle.model.training.loop import adam, train, train_step

ENCODERS = {
    *("patches", "words", "report_encoder", "pooling", "nodes", "image_attention"),
    *("report_attention", "mappings", "classifier", "backbone"),
}
WRITING = {"bank", "decoder"}
REPORT_SIDE = {"report_encoder", "pooling", "report_attention", "classifier"}


@pytest.mark.parametrize(
    ("changes", "name", "expected"),
    [
        ({}, "backbone", {"backbone", "backbone_classifier"}),
        ({}, "encoder", ENCODERS),
        ({"encoder.train_backbone": False}, "encoder", ENCODERS - {"backbone"}),
        ({}, "decoder", WRITING),
        ({"stages.joint": True}, "decoder", ENCODERS | WRITING),
        ({"stages.adapt_epochs": 1}, "adapt", WRITING),
        ({"pairs.share": 1}, "pairs", ENCODERS - REPORT_SIDE | WRITING),
    ],
)
def test_a_stage_changes_only_what_it_should(prepared, batch, changes, name, expected):
    network = prepared(changes)[0].train()
    before = {key: value.clone() for key, value in network.state_dict().items()}
    (stage,) = [stage for stage in network.stages() if stage.name == name]
    train_step(stage, [adam(goal, network.config.train) for goal in stage.objectives], batch)
    after = network.state_dict()
    assert {key.split(".")[0] for key in after if not after[key].equal(before[key])} == expected


def test_a_frozen_backbone_has_no_stage():
    config = build_config({"method": "kgae", "image.backbone": "resnet18", "image.frozen": True})
    small = config.updated({"network.width": 8, "bank.size": 2})
    assert [stage.name for stage in build_network(small, Vocabulary("abcde")).stages()] == [
        "encoder",
        "decoder",
    ]


def test_the_encoders_must_train_somewhere():
    with pytest.raises(InputError, match="encoder_epochs"):
        build_config({"method": "kgae", "stages.encoder_epochs": 0})


def test_the_defaults_are_the_papers():
    values = build_config({"method": "kgae"}).flat()
    assert (
        values.items()
        >= {
            **{"image.backbone": "resnet50", "network.width": 256, "network.heads": 8},
            **{"network.decoder_layers": 3, "encoder.hidden": 1024, "encoder.report_vectors": 49},
            **{"graph.nodes": 200, "bank.size": 10_000, "labels.classes": 14},
            **{"train.batch_size": 16, "train.learning_rate": 1e-4},
        }.items()
    )


@pytest.mark.parametrize("nodes", [2, 200])  # fewer than are shown, and more than there are
def test_a_trained_checkpoint_is_whole(prepared, inputs, tmp_path, nodes):
    changes = {"pairs.share": 0.5, "stages.adapt_epochs": 1, "graph.nodes": nodes}
    (network, streams), given = prepared(changes), inputs(changes)
    config, vocabulary, images = given.config, given.vocabulary, given.images_of(given.corpus.val)
    seen = [progress.stage for progress in train(network, streams, config, lambda: {"x": 0})]
    assert list(dict.fromkeys(seen)) == ["backbone", "encoder", "decoder", "adapt", "pairs"]

    position = {"stage": "pairs", "epoch": 5, "step": 25}
    Checkpoint(network=network, config=config, vocabulary=vocabulary, **position).save(tmp_path)
    loaded = Checkpoint.load(tmp_path, {"generate.batch_size": "3"}).network
    written = network.reports(images)
    assert loaded.reports(images) == written
    attended = loaded.attended(images)
    assert attended == network.attended(images)
    assert [len(line.split("; ")) for line in attended] == [min(4, nodes)] * len(images)
    pixels = torch.tensor(images[:2])
    assert loaded.memory(pixels).values.equal(network.memory(pixels).values)
