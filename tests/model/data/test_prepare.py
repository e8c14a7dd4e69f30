"""What a method is taught of each image: the right row, and nothing that is not known."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

from medcycle.harness.plan.data_flags import Sources, read_corpus
from medcycle.model import files as model_files
from medcycle.model import methods
from medcycle.model.data.arrays import Needs
from medcycle.model.data.corpus import identity
from medcycle.model.data.corpus.phrases import phrases_for
from medcycle.model.data.findings import unpack_column
from medcycle.model.data.images import pixel_cache
from medcycle.model.data.images.decode import decode
from medcycle.model.data.images.features import cached_features
from medcycle.model.data.prepare import fill_image_caches, prepare, without_unreadable
from medcycle.model.data.streams import epoch_batches
from medcycle.model.data.text.observations import sampling_probabilities
from medcycle.model.data.text.pseudo_reports import SentenceBank
from medcycle.model.labels.schema import FINDINGS, OBSERVATIONS
from tests.prepared import Setup

TUNED = {"loss.label": 1, "text.cues": True, "sampling.images": 0.5}
KGAE = {"method": "kgae", "image.backbone": "small", "image.weights": "none", "bank.size": 2}
KGAE |= {"image.resize": 32, "image.crop": 32, "network.width": 8, "network.heads": 2}


@pytest.fixture
def damaged(iu_copy, tmp_path, monkeypatch):
    """Reads a set whose first training image is cut short, and gives what mends it."""
    monkeypatch.setattr(pixel_cache, "CORRUPT_SHARE", 0.1)
    monkeypatch.setattr(identity, "LARGE", 0)

    def read():
        return read_corpus(Sources(data=iu_copy), tmp_path / "cache")

    corpus = read()
    paths = corpus.image_sources["iu_xray"].table["path"]
    file = Path(next(path for path in paths if path in corpus.pair_rows["path"]))
    whole = file.read_bytes()
    file.write_bytes(bytes(len(whole)))
    return read(), file, lambda: file.write_bytes(whole)


@pytest.mark.parametrize("method", ["kgae", "medcycle"])
def test_a_cold_cache_gives_the_rows_of_a_warm_one(damaged, tiny_config, method):
    corpus, file, _ = damaged
    config = methods.build_config(KGAE) if method == "kgae" else tiny_config({"loss.label": 1})
    config = config.updated({"pairs.share": 1})
    cold, warm = (Setup(corpus, config).started()[1] for _ in range(2))
    for name, stream in warm.items():
        for column, values in stream.columns.items():
            rows, first = np.arange(len(stream)), cold[name].columns[column]
            assert len(first) == len(values) == len(rows)
            np.testing.assert_array_equal(first[rows], values[rows])
    paths = without_unreadable(Setup(corpus, config).selection, config.image).images.readable[
        "path"
    ]
    assert str(file) not in paths
    expected = [decode(Path(path), 32).pixels for path in paths]
    np.testing.assert_array_equal(cold["images"].columns["images"], expected)


def test_an_unreadable_image_takes_its_labels_and_its_pair_with_it(damaged, tiny_config):
    corpus, file, _ = damaged
    setup = Setup(corpus, tiny_config({"pairs.share": 1}))
    listed, data = setup.selection, setup.data()
    images = listed.images.table.filter(pl.col("path") != str(file))
    pairs = listed.all_pairs.table.filter(pl.col("path") != str(file))
    assert data.images.findings == unpack_column(images["labels"])
    assert data.pairs.texts == pairs["report"].to_list()
    np.testing.assert_array_equal(
        data.pairs.inputs, [decode(Path(p), 32).pixels for p in pairs["path"]]
    )
    assert listed.images.unreadable is None  # preparing changes nothing that it was given


def test_a_dry_run_decodes_only_the_few_that_it_times(cli, invented_iu, monkeypatch):
    decoded, decode = set(), pixel_cache.decode
    monkeypatch.setattr(pixel_cache, "decode", lambda p, *r: decoded.add(p) or decode(p, *r))
    changes = ("--set", "pairs.share=0.5", "--set", "train.batch_size=2")
    flags = ("--data", invented_iu, "--preset", "smoke", "--cache", "cold", *changes)
    assert cli("sweep", "--space", "ablation_losses", "--dry-run", *flags).returncode == 0
    assert 0 < len(decoded) <= 6


def test_a_mended_image_returns_but_not_under_a_running_sweep(damaged, tiny_config):
    corpus, file, mend = damaged
    config = tiny_config()
    selection = Setup(corpus, config).selection
    paths = [Path(path) for path in selection.images.table["path"]]
    unreadable, lines = fill_image_caches(selection, [], config.image)
    assert str(file) in lines[1]
    running = selection.without(json.loads(json.dumps(unreadable)))  # as a sweep stores them
    before = prepare(running, config, Needs()).images.inputs
    mend()
    assert fill_image_caches(selection, [], config.image)[1] == []
    fresh = prepare(selection, config, Needs()).images.inputs
    np.testing.assert_array_equal(fresh, [decode(path, 32).pixels for path in paths])
    assert fresh.filename != before.filename  # which keys the features
    for size in (32, 40):  # a search may come to a size that no cache holds yet
        trial = prepare(running, tiny_config({"image.resize": size}), Needs())
        expected = [decode(path, size).pixels for path in paths if path != file]
        np.testing.assert_array_equal(trial.images.inputs, expected)


def test_training_names_a_flat_image_at_every_start(iu_copy, tmp_path, tiny_config):
    corpus = read_corpus(Sources(data=iu_copy), tmp_path)
    flat = [corpus.tests[0].cases[0].path, corpus.image_sources["iu_xray"].table["path"][0]]
    for grey, path in enumerate(flat):
        Image.new("L", (40, 40), grey).save(path)
    for _ in range(2):
        setup = Setup(read_corpus(Sources(data=iu_copy), tmp_path), tiny_config())
        _, (_, *lines) = fill_image_caches(setup.selection, setup.corpus.tests, setup.config.image)
        assert [f"{p}: it is nearly flat" in s for p, s in zip(flat, lines, strict=True)] == [1, 1]


@pytest.mark.parametrize(
    ("module", "pixels_change"),
    [("decode", True), ("dicom", True), ("backbone", False), ("hub_backbones", False)],
)
def test_other_code_fills_other_caches(
    sets, tmp_path, tiny_config, monkeypatch, module, pixels_change
):
    paths, digest = [str(sets.picture(tmp_path / "a.png"))], model_files.file_digest
    (weights := tmp_path / "weights").touch()
    monkeypatch.setattr(
        "medcycle.model.networks.backbone.Backbone.load_pretrained", lambda *_: None
    )

    frozen = tiny_config(
        {"image.frozen": True, "image.backbone": "resnet18", "image.weights": "x"}
    ).image

    def files():
        pixels = pixel_cache.PixelCache(paths, ["a"], 32, tmp_path).array()
        features = cached_features(pixels, frozen, weights, tmp_path)
        model_files.code_digest.cache_clear()
        return pixels.filename, features.filename

    before = files()
    monkeypatch.setattr(
        model_files, "file_digest", lambda p: digest(p) + "edited" * (p.stem == module)
    )
    assert [a != b for a, b in zip(before, files(), strict=True)] == [pixels_change, True]


@pytest.fixture
def own_images(sets, corpus, tiny_config, tmp_path):
    def build(header, rows, changes):
        names = [sets.picture(tmp_path / f"own/{n}.png").name for n in range(len(rows))]
        table = [["image", *header], *([name, *row] for name, row in zip(names, rows, strict=True))]
        found = corpus(images=(sets.table(tmp_path / "own/ward.csv", table),))
        return Setup(found, tiny_config(changes))

    return build


def test_images_without_labels_are_not_taught_as_normal(own_images, sets, tmp_path):
    texts = [["report", "translation"], *([f"informe {n}", "Edema."] for n in range(4))]
    changes = {"data.translations": str(sets.table(tmp_path / "english.csv", texts))}
    changes |= TUNED | {"data.pseudo_reports": "translations"}
    inputs = own_images(["foreign_report"], [row[:1] for row in texts[1:]], changes)
    network, streams = inputs.started()
    images = streams["images"]
    assert np.isnan(images.columns["image_labels"]).all()
    assert (len({*images.columns["label_sets"]}), images.probabilities) == (4, None)
    loss = network.stages()[0].losses(next(epoch_batches(streams, inputs.config, 0)))["label"]
    loss.backward()
    assert 0 < loss < 10
    assert not network.patches[0].weight.grad.any()
    assert "has no labels" in fill_image_caches(inputs.selection, [], inputs.config.image)[1][0]


def test_findings_that_a_data_set_never_records_are_unknown(own_images, sets, corpus, tiny_config):
    def unknown(inputs):
        labels = np.isnan(inputs.started()[1]["images"].columns["image_labels"])
        return {name for name, column in zip(FINDINGS, labels.T, strict=True) if column.any()}

    six = ["Cardiomegaly", "Edema", "Consolidation", "Atelectasis", "Pleural Effusion"]
    six.append("Pneumothorax")
    assert unknown(own_images(six, np.eye(7, 6, dtype=int), TUNED)) == {*FINDINGS} - {*six}
    nih, chexpert = (corpus(images=(folder,)) for folder in (sets.nih, sets.chexpert))
    of_nih = unknown(Setup(nih, tiny_config(TUNED)))
    assert {"Fracture", "Support Devices"} <= of_nih and "Pleural Effusion" not in of_nih
    assert not unknown(Setup(chexpert, tiny_config(TUNED)))


def test_real_sentences_never_deny_what_is_unknown():
    bank = SentenceBank(["No fracture. No edema."], phrases_for("chexpert", None))
    labels = np.where(np.array(OBSERVATIONS) == "Fracture", np.nan, 0)
    assert bank.say(labels, "") == "No edema."


def test_an_unlabelled_row_keeps_its_even_chance_and_is_not_counted_as_normal():
    labels = np.zeros((8, 14), np.float32)
    labels[0, 1], labels[5:] = 1, np.nan
    np.testing.assert_allclose(
        sampling_probabilities(labels, 1), [5 / 16] + [5 / 64] * 4 + [1 / 8] * 3
    )
