"""Roles, leaks, and what one configuration sees of a corpus."""

import gzip
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from medcycle.errors import InputError
from medcycle.harness.plan.data_flags import Sources, read_corpus
from medcycle.harness.plan.plan import make_plan
from medcycle.harness.plan.request import Request
from medcycle.model.data.arrays import Needs
from medcycle.model.data.corpus import identity
from medcycle.model.data.corpus.selection import missing_data
from medcycle.model.data.images import pixel_cache
from medcycle.model.data.images.decode import decode
from medcycle.model.data.prepare import fill_image_caches, first_rows, prepare
from medcycle.model.data.readers import index
from medcycle.model.data.text import tokens
from medcycle.model.labels.builtin import BuiltinLabeller
from medcycle.model.networks.tokens import END, PAD
from medcycle.model.scoring.cleaning import clean_report
from tests.prepared import Setup


@pytest.fixture
def seen(tiny_config):
    def build(corpus, **changes):
        named = {name.replace("_", ".", 1): value for name, value in changes.items()}
        return Setup(corpus, tiny_config({"text.max_tokens": 60} | named))

    return build


def fill(setup):
    """Fills the image caches, and returns the lines for the user."""
    evaluated = (setup.corpus.val, *setup.corpus.tests)
    return fill_image_caches(setup.selection, evaluated, setup.config.image)[1]


def pseudo_tokens(setup):
    return setup.data(pseudo_reports=True).images.pseudo_reports.tokens


def test_the_papers_set_up(sets, corpus, seen, tmp_path):
    found = pickle.loads(pickle.dumps(corpus(test=(sets.jpg, sets.kaggle))))
    assert found.sizes.startswith("18 images and 16 reports to train on; 6 validation and 10 + 12")
    assert [(t.name, t.zero_shot) for t in found.tests] == [("mimic_cxr", False), ("iu_xray", True)]
    trained = [sets.mimic_text(number) for number in range(20) if number % 5]
    assert found.main_reports.texts == trained
    assert set(seen(found).vocabulary.words) == set(clean_report(" ".join(trained)).split())
    assert seen(found).selection.origin == {"images": "chexpert", "reports": "mimic_cxr"}
    both = seen(found, data_reports="all")
    assert {s.name: s.schema for s in both.selection.reports} == {
        "mimic_cxr": "chexpert",
        "iu_xray": "mesh",
    }
    few = prepare(first_rows(both.selection, 2, tmp_path), both.config, Needs())
    assert few.vocabulary.words == both.vocabulary.words
    assert few.reports.sources == ["mimic_cxr"] * 2 + ["iu_xray"] * 2
    assert set(both.selection.reports[1].table["study"]) == {
        f"CXR{n}" for n in (*range(1, 41), 63, 64)
    }


def test_a_set_that_chooses_the_checkpoint_is_not_zero_shot(sets, corpus):
    assert not corpus(val=sets.kaggle, test=(sets.jpg, sets.kaggle)).tests[1].zero_shot


def test_the_zero_shot_settings_change_iu_x_ray_alone(sets, copy, corpus, seen):
    iu = copy(sets.kaggle)
    views = iu / "indiana_projections.csv"
    swapped = views.read_text().replace("Frontal", "x").replace("Lateral", "Frontal")
    views.write_text(swapped.replace(",x", ",Lateral"))
    plain = corpus(test=(sets.jpg, iu))
    authors = corpus({"iu_image": "first", "iu_contrast": 1.5}, test=(sets.jpg, iu))
    assert plain.tests[0] == authors.tests[0]
    assert ["-2001" in c.tests[1].cases[0].path.name for c in (plain, authors)] == [True, False]
    usual = decode(authors.tests[1].cases[0].path, 32).pixels
    assert seen(authors).images_of(authors.tests[1])[0].std() > 1.2 * usual.std()
    assert "iu_image=first, iu_contrast=1.5" in authors.description


def test_pairs_are_the_report_sources_own_and_are_not_read_unless_used(sets, corpus, seen, copy):
    found = corpus()
    fill(seen(found))
    hashed = len(list(found.cache.glob("digests*/*")))
    paired = seen(found, pairs_share=0.5)
    pairs = paired.data().pairs
    assert (len(pairs.texts), len(pairs.inputs)) == (8, 8)
    assert len(list(found.cache.glob("digests*/*"))) == hashed + 1
    studies = paired.selection.all_pairs.table.select("study", "path")[:8].rows()
    for (study, path), text, pixels in zip(studies, pairs.texts, pairs.inputs, strict=True):
        assert (text, Path(path).parent.name) == (sets.mimic_text(int(study[-2:])), study)
        np.testing.assert_array_equal(pixels, decode(Path(path), 32).pixels)
    jpg = copy(sets.jpg)
    for patient in list(jpg.rglob("p1000000?")):
        shutil.rmtree(patient)
    assert "needs pairs" in missing_data(corpus(test=(jpg,)), paired.config)


def test_a_fingerprint_covers_what_decides_the_checkpoint_and_no_more(
    sets, corpus, seen, copy, tmp_path
):
    alone, full = (
        corpus(),
        corpus(images=(sets.padchest, copy(sets.chexpert)), test=(sets.kaggle, sets.jpg)),
    )
    assert (
        seen(alone).selection.fingerprint
        == seen(full, data_images="chexpert").selection.fingerprint
    )
    (tmp_path / "mine.yaml").write_text("other: ['{name}']")
    others = [
        seen(alone),
        seen(alone, pairs_share=1),
        seen(alone, data_pseudo_reports="sentences"),
        seen(alone, data_phrases=str(tmp_path / "mine.yaml")),
        seen(full, data_images="padchest"),
        seen(full, data_images="chexpert", data_reports="all"),
        seen(corpus({"mimic_text": "authors_code"})),
        seen(corpus({"mimic_cases": "studies"})),
    ]
    assert len({other.selection.fingerprint for other in others}) == len(others)


@pytest.mark.parametrize(
    ("changes", "line"),
    [
        ({}, "choose with --set data.images"),
        ({"data_images": "nih"}, "needs the nih images .* pass --images DIR"),
        ({"data_images": "chexpert", "data_reports": "iu_xray"}, "needs the iu_xray reports"),
        ({"data_images": "padchest", "data_pseudo_reports": "translations"}, "data translate"),
        ({"data_images": "chexpert", "data_pseudo_reports": "translations"}, "chexpert has none"),
    ],
)
def test_absent_data_is_named_with_how_to_give_it(sets, corpus, seen, changes, line):
    with pytest.raises(InputError, match=line):
        fill(seen(corpus(images=(sets.chexpert, sets.padchest)), **changes))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"test": ("kaggle",)}, "without mimic-cxr-2.0.0-split.csv.gz"),
        ({"reports": "jpg"}, "--reports needs reports.*not in MIMIC-CXR-JPG"),
        ({"reports": "padchest"}, "give it as --images"),
        ({"images": ("r2gen",)}, "--images needs labels"),
        ({"images": ("jpg",)}, "same study is in both the training images.*--data cuts"),
        ({"images": ("kaggle", "open_i")}, "two data sets named iu_xray"),
        ({"test": ("jpg", "nih")}, "--test needs reports"),
        ({"images": ()}, "--reports needs --images"),
        ({"data": "r2gen"}, "--data needs labelled images"),
        ({"data": "kaggle", "images": ("nih",)}, "--data gives both"),
        ({"data": "kaggle", "val": "kaggle"}, "--val goes with"),
        ({"data": None, "test": ("kaggle",)}, "--test needs data to train on"),
    ],
)
def test_wrong_combinations_are_refused(sets, corpus, flags, message):
    def place(names):
        return (
            tuple(map(place, names)) if isinstance(names, tuple) else names and getattr(sets, names)
        )

    with pytest.raises(InputError, match=message):
        corpus(**{flag: place(names) for flag, names in flags.items()})


def test_a_patient_in_training_and_test_stops_the_run(sets, corpus, copy):
    jpg = copy(sets.jpg)
    split = next(jpg.rglob("*split*"))
    text = gzip.decompress(split.read_bytes()).replace(b"10000016,test", b"10000001,test")
    split.write_bytes(gzip.compress(text))
    with pytest.raises(
        InputError, match=r"same patient is in both the training reports.*p10000001"
    ):
        corpus(test=(jpg,))


@pytest.mark.parametrize("large", [10, 1000])
def test_a_test_picture_among_the_training_images_stops_the_run(
    sets, corpus, copy, monkeypatch, large
):
    monkeypatch.setattr(identity, "LARGE", large)
    images = copy(sets.chexpert)
    shutil.copy(
        corpus().tests[0].cases[0].path, images / "train/patient00003/study1/view1_frontal.jpg"
    )
    with pytest.raises(InputError, match=r"same image is in both.*patient00003"):
        corpus(images=(images,))


@pytest.mark.parametrize(("name", "lost"), [("reports", "s50000031.txt"), ("jpg", "0000001f*")])
def test_a_test_study_without_its_file_is_an_error(sets, corpus, copy, name, lost):
    folder = copy(getattr(sets, name))
    next(folder.rglob(lost)).unlink()
    with pytest.raises(InputError, match=r"Test studies of MIMIC-CXR lack .*s50000031"):
        corpus(**{"reports": folder} if name == "reports" else {"test": (folder,)})


@pytest.fixture
def own(sets, tmp_path):
    rows = [["image", "patient", "labels", "report"]]
    for number in range(40):
        sets.picture(tmp_path / f"own/{number}.png")
        rows.append([f"{number}.png", number // 2, ["Covid", ""][number % 2], f"Report {number}."])
    return sets.table(tmp_path / "own/ward.csv", rows)


def test_own_pairs_are_split_and_halved_by_patient(own, corpus, seen):
    found = corpus(data=own)
    parts = [part.table["study"] for part in (seen(found).selection.images, found.main_reports)]
    parts += [[case.id for case in part.cases] for part in (found.val, *found.tests)]
    patients = [{int(name.removesuffix(".png")) // 2 for name in part} for part in parts]
    assert ([*map(len, patients)], len(set().union(*patients))) == ([7, 7, 2, 4], 20)


def test_an_own_table_without_splits_takes_one_role(sets, own, corpus):
    assert len(corpus(test=(sets.jpg, own)).tests[1].cases) == 40
    assert len(corpus(reports=own, val=sets.kaggle, test=(sets.kaggle,)).main_reports.texts) == 40
    with pytest.raises(InputError, match="has no column 'split'"):
        corpus(reports=own, test=(sets.kaggle,))
    with pytest.raises(InputError, match="same patient is in both"):
        corpus(images=(own,), reports=own, val=sets.kaggle, test=(sets.kaggle,))


def test_corrupt_training_images_are_skipped_row_for_row(sets, corpus, seen, copy, monkeypatch):
    images = copy(sets.chexpert)
    (images / "train/patient00002/study1/view1_frontal.jpg").write_bytes(b"")
    with pytest.raises(InputError, match=r"(?s)Over 1% .*patient00002"):
        fill(seen(corpus(images=(images,))))
    setup = seen(corpus(images=(images,)))
    few = first_rows(setup.selection, 4, setup.corpus.cache)
    assert len(prepare(few, setup.config, Needs()).images.inputs) == 3
    monkeypatch.setattr(pixel_cache, "CORRUPT_SHARE", 0.1)
    count, fault = fill(seen(corpus(images=(images,))))
    assert (count[:10], "patient00002" in fault) == ("Skipped: 1", True)

    worker = seen(corpus(images=(images,)))
    rows = worker.selection.images.table.filter(
        ~pl.col("path").str.contains("patient00002/study1/view1")
    )
    expected = [decode(Path(path), 32).pixels for path in rows["path"]]
    monkeypatch.setattr(identity, "file_digest", pytest.fail)
    monkeypatch.setattr(
        pixel_cache,
        "decode",
        lambda p, *r: pytest.fail(str(p)) if p.stat().st_size else decode(p, *r),
    )
    assert fill(seen(corpus(images=(images,)))) == [count, fault]
    np.testing.assert_array_equal(worker.data().images.inputs, expected)
    tokenizer = tokens.Tokenizer(worker.vocabulary, worker.config.text, worker.corpus.cache)
    worded = tokenizer.pseudo_reports(rows, worker.selection.phrases)
    np.testing.assert_array_equal(pseudo_tokens(worker), worded)


def test_a_corrupt_test_image_is_always_an_error(sets, corpus, seen, copy, monkeypatch):
    monkeypatch.setattr(pixel_cache, "CORRUPT_SHARE", 1)
    jpg = copy(sets.jpg)
    next(jpg.rglob("0000001f*")).write_bytes(b"\xff\xd8")
    with pytest.raises(InputError, match=r"(?s)never skipped.*0000001f"):
        fill(seen(corpus(test=(jpg,))))


def test_texts_are_encoded_once(corpus, seen, monkeypatch):
    fresh = pseudo_tokens(seen(corpus(), text_pseudo_wordings=2))
    assert pseudo_tokens(seen(corpus())).shape[1] == 1
    monkeypatch.setattr(tokens, "pseudo_report", lambda *_: pytest.fail("worded again"))
    cached = pseudo_tokens(seen(corpus(), text_pseudo_wordings=2))
    np.testing.assert_array_equal(cached, fresh)


def test_translations_are_the_pseudo_reports_of_their_own_images(sets, corpus, seen, tmp_path):
    found = corpus(images=(sets.padchest,))
    table = found.image_sources["padchest"].table
    rows = [["ImageID", "translation"]]
    for number, (path, foreign) in enumerate(table.select("path", "foreign").rows()):
        rows += [[path.rpartition("/")[2], "no " * (number + 1)]] if foreign else []
    changes = {"data_pseudo_reports": "translations", "data_translations": str(tmp_path / "t.csv")}
    sets.table(tmp_path / "t.csv", [rows[0], *rows[:0:-1]])
    translated = seen(found, **changes)
    words = [[t for t in row if t not in (PAD, END)] for row in pseudo_tokens(translated)[:, 0]]
    assert [translated.vocabulary.decode(row) for row in words[:2]] == ["no .", "no no ."]
    labelled = pseudo_tokens(seen(found))  # for image 4, which has no report
    np.testing.assert_array_equal(pseudo_tokens(translated)[4], labelled[4])
    assert translated.selection.origin["translator"] == "file t.csv"
    assert translated.selection.fingerprint != seen(found).selection.fingerprint
    sets.table(tmp_path / "t.csv", rows[:-1])
    with pytest.raises(InputError, match="lacks the translation"):
        fill(seen(found, **changes))


@pytest.mark.parametrize(
    ("lost", "message"),
    [("0000001c-00000002*", "lack an image: s50000028"), ("*metadata*", "needs .*metadata")],
)
def test_a_lateral_never_stands_in_for_a_studys_frontal_image(sets, corpus, copy, lost, message):
    jpg = copy(sets.jpg)
    next(jpg.rglob(lost)).unlink()
    with pytest.raises(InputError, match=message):
        corpus({"mimic_cases": "studies"}, test=(jpg,))


def test_two_folders_of_mimic_may_share_an_image_but_not_differ_in_it(sets, corpus, copy):
    jpg = copy(sets.jpg)
    assert corpus(val=sets.jpg, test=(jpg,)).fingerprint == corpus().fingerprint
    next(jpg.rglob("0000001f*")).write_bytes(b"resized")
    with pytest.raises(InputError, match="Two files are the image 0000001f"):
        corpus(val=sets.jpg, test=(jpg,))


@pytest.mark.parametrize(("trained", "tested"), [("007", "7"), ("P7", "p7"), ("1,207", "1207")])
def test_a_patient_spelled_another_way_is_still_a_leak(sets, corpus, tmp_path, trained, tested):
    rows = [["patient", "report"], [trained, "Clear."], ["8", "Well."]]
    reports = sets.table(tmp_path / "own/a.csv", rows)
    rows = [[name, "Clear.", sets.picture(tmp_path / f"own/{name}.png")] for name in (tested, "9")]
    test = sets.table(tmp_path / "own/b.csv", [["patient", "report", "image"], *rows])
    with pytest.raises(InputError, match=f"same patient is in both.*{trained}"):
        corpus(reports=reports, val=sets.kaggle, test=(test,))


def test_mimics_training_images_are_looked_for_only_if_they_matter(sets, corpus, tmp_path):
    paper = Sources(images=(sets.chexpert,), reports=sets.reports, test=(sets.jpg,))
    lean, whole = read_corpus(paper, tmp_path, pairs=False), corpus()
    assert (len(lean.pair_rows), len(whole.pair_rows)) == (0, 16)
    assert lean.fingerprint.split("-")[:2] == whole.fingerprint.split("-")[:2]
    for changes, count in (([], 0), (["medcycle.pairs.share=0.5"], 16)):
        flags = {**vars(paper), "preset": "smoke", "set": changes, "cache": tmp_path}
        assert len(make_plan(Request(**flags)).corpus.pair_rows) == count
    rows = [["image", "labels"], *([path, "Edema"] for path in whole.pair_rows["path"][:2])]
    copies = replace(paper, images=(sets.table(tmp_path / "own/copies.csv", rows),))
    with pytest.raises(InputError, match="same image is in both"):
        read_corpus(copies, tmp_path, pairs=False)


def test_large_sets_read_side_by_side_give_the_same_corpus_and_errors(
    sets, corpus, copy, monkeypatch
):
    expected, images = corpus().fingerprint, copy(sets.chexpert)
    monkeypatch.setattr(index, "LARGE_TABLES", 0)
    assert corpus(images=(images,)).fingerprint == expected
    (images / "train.csv").write_text("Path,Frontal/Lateral\n")
    with pytest.raises(InputError, match="has no column"):
        corpus(images=(images,))


def test_reports_are_labelled_once_for_all_trials(corpus, seen, monkeypatch):
    first = seen(corpus()).data(report_labels=True).reports.labels
    monkeypatch.setattr(BuiltinLabeller, "label", lambda *_: pytest.fail("labelled again"))
    assert (
        first.any()
        and (seen(corpus(), train_epochs=3).data(report_labels=True).reports.labels == first).all()
    )


def test_a_renamed_copy_is_a_leak_between_large_sets_too(own, corpus, monkeypatch):
    monkeypatch.setattr(identity, "LARGE", 1)
    found = corpus(data=own)
    shutil.copy(found.tests[0].cases[0].path, found.image_sources["ward"].table["path"][0])
    with pytest.raises(InputError, match="same image is in both"):
        corpus(data=own)


@pytest.mark.parametrize("foreign", [40, 4])
def test_reports_in_another_language_are_refused(own, corpus, cli, foreign):
    own.write_text(own.read_text().replace("Report ", "Derrame pleural izquierdo ", foreign))
    with pytest.raises(InputError, match=f"{foreign} of 40 reports in ward.csv are not in English"):
        corpus(data=own)
    assert cli("data", "check", own).returncode == 2


def test_only_the_arrays_that_a_method_asks_for_are_made(corpus, seen, monkeypatch):
    setup = seen(corpus())
    monkeypatch.setattr(BuiltinLabeller, "label", lambda *_: pytest.fail("labelled"))
    monkeypatch.setattr(tokens, "cached_array", lambda *_: pytest.fail("encoded"))
    data = setup.data()
    assert (len(data.images.inputs), len(data.reports.texts)) == (18, 16)
    assert data.images.labels is data.reports.tokens is data.pairs is None
