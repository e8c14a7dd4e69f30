import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file

from medcycle.errors import InputError
from medcycle.harness.plan.data_flags import Sources, read_corpus
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.compose.controls import ImageControls
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import POSITIVE
from medcycle.model.methods import build_config, build_network
from medcycle.model.reporter import Reporter
from tests.invented import write_rows
from tests.prepared import Setup

SMALL = {"image.backbone": "small", "image.weights": "none", "image.resize": 36, "image.crop": 32}


@pytest.fixture(scope="module")
def inputs(invented_iu, tmp_path_factory):
    cache = tmp_path_factory.mktemp("compose")
    corpus = read_corpus(Sources(data=invented_iu), cache)
    base = SMALL | {"method": "compose", "text.min_count": 1, "classifier.normal_recall": 0}
    return lambda changes=(): Setup(corpus, build_config(base | dict(changes)))


def trained(given):
    network = build_network(given.config, Vocabulary([]))
    if network.backbone:
        network.load_pretrained(given.corpus.cache / "weights.safetensors")
    network.fit(given.data(image_labels=True))
    return network


def saved(network, given, folder):
    start = {"stage": "learn", "epoch": 1, "step": 1}
    Checkpoint(network=network, config=given.config, vocabulary=given.vocabulary, **start).save(
        folder
    )
    return folder


def test_a_checkpoint_writes_the_same_from_files_whether_or_not_the_backbone_is_frozen(
    inputs, tmp_path
):
    torch.manual_seed(0)
    weights = inputs().corpus.cache / "weights.safetensors"
    save_file(torchvision.models.resnet18().state_dict(), weights)
    written = []
    for frozen in (True, False):
        given = inputs(
            {"image.backbone": "resnet18", "image.weights": str(weights), "image.frozen": frozen}
        )
        network, val = trained(given), given.corpus.val
        written.append(network.reports(given.images_of(val)))
        model = Reporter(Checkpoint.load(saved(network, given, tmp_path / str(frozen))))
        written.append([model.report(case.path) for case in val.cases])
    assert len(set(written[0])) > 1 and written == [written[0]] * 4


def test_it_writes_without_scikit_learn(inputs, tmp_path):
    given = inputs()
    network, val = trained(given), given.corpus.val
    script = (
        "import sys, pathlib; sys.modules['sklearn'] = sys.modules['scipy'] = None\n"
        "from medcycle.model.reporter import Checkpoint, Reporter\n"
        "print(Reporter(Checkpoint.load(pathlib.Path(sys.argv[1]))).report(sys.argv[2]))"
    )
    command = [sys.executable, "-c", script, saved(network, given, tmp_path), val.cases[0].path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.strip() == network.reports(given.images_of(val))[0], done.stderr


def test_it_learns_nothing_from_pairs_or_from_validation(inputs):
    given = inputs()
    blind = replace(
        given.corpus, pair_rows=pl.DataFrame(), val=replace(given.corpus.val, cases=()), tests=()
    )
    one, other = trained(given), trained(replace(given, corpus=blind))
    assert one.composer == other.composer and np.array_equal(one.weights, other.weights)
    with pytest.raises(InputError, match=r"pairs\.share must be 0"):
        inputs({"pairs.share": 0.5}).check()


def test_a_training_images_nearest_neighbour_gives_the_training_report_closest_to_its_labels(
    inputs,
):
    given = inputs()
    data = given.data(image_labels=True)
    rivals = ImageControls(data, given.config.image, given.corpus.cache)
    copied = rivals.reports(data.images.inputs)["nearest"]
    texts = data.reports.texts
    stated = load_labeller().label(texts)[:, 1:] == POSITIVE
    assert len(set(copied)) > 3
    for report, labels in zip(copied, data.images.labels[:, 1:] == 1, strict=True):
        distances = (stated != labels).sum(axis=1)
        assert distances[texts.index(report)] == distances.min()


def test_cross_validation_gains_nothing_from_recognising_a_patient(invented_iu, tmp_path):
    """Each patient is one pattern of noise with one label, so no image tells of another patient."""
    generator, rows = np.random.default_rng(0), [["image", "patient", "study", "labels"]]
    for patient in range(40):
        pattern = generator.integers(240, size=(36, 36))
        for study in range(6):
            name = f"{patient}-{study}.png"
            greys = pattern + generator.integers(16, size=pattern.shape)
            Image.fromarray(greys.astype(np.uint8)).save(tmp_path / name)
            rows.append([name, f"p{patient}", name, "cardiomegaly" if patient % 2 else "normal"])
    sources = Sources(images=(write_rows(tmp_path / "own.csv", rows),), reports=invented_iu)
    config = build_config(SMALL | {"method": "compose", "text.min_count": 1})
    given = Setup(read_corpus(sources, tmp_path / "cache"), config)
    data = given.data(image_labels=True)
    assert build_network(config, Vocabulary([])).fit(data).chosen["cross_validated_f1"] < 0.8
    assert ImageControls(data, config.image, given.corpus.cache).chosen["cross_validated_f1"] < 0.8
