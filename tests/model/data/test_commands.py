"""The commands, from the invented data sets to what a user reads."""

import json
import shutil
import sys
from pathlib import Path

import polars as pl
import pytest
from mlflow import MlflowClient

from medcycle.errors import InputError
from medcycle.harness.sweep.driver import Driver
from medcycle.model.data.corpus import translations
from medcycle.model.data.corpus.translations import load_translator
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import FINDINGS, OBSERVATIONS, POSITIVE
from medcycle.results import store

TABLES_1_AND_2 = [
    *("bleu_1", "bleu_2", "bleu_3", "bleu_4", "rouge_l", "ce_precision", "ce_recall", "ce_f1")
]


def table(done):
    assert done.returncode == 0, done.stderr
    return pl.read_csv(done.stdout.encode(), infer_schema=False)


def test_check_counts_and_lists(sets, copy, cli):
    found = json.loads(cli("data", "check", sets.reports, sets.jpg, "--json").stdout)
    assert (found["images"], found["reports"], found["problems"]) == (51, 27, [])
    assert found["splits"]["train"]["views"] == {"frontal": 19, "lateral": 10, "unknown": 1}
    assert "split file" in cli("data", "check", sets.zip).stdout

    root = copy(sets.chexpert)
    (root / "train/patient00001/study1/view1_frontal.jpg").unlink()
    (root / "train/patient00003/study1/view1_frontal.jpg").write_text("<html>")
    done = cli("data", "check", root)
    for line in ("33.3%  cardiomegaly", "Missing images: 1\n  patient00001", "Corrupt images: 1"):
        assert line in done.stdout
    assert (done.returncode, "1 of 14 training images" in done.stderr) == (2, True)


def test_references_are_the_cases_that_a_sweep_scores(sets, corpus, cli):
    flags = ["--set", "data.mimic_text=authors_code"]
    exported = table(cli("data", "references", sets.reports, sets.jpg, *flags))
    cases = corpus({"mimic_text": "authors_code"}).tests[0].cases
    assert exported.rows() == [(c.id, c.reference, c.patient, str(c.path)) for c in cases]


def test_references_are_never_a_part_of_the_test_split(sets, copy, cli):
    reports = copy(sets.reports)
    next(reports.rglob("s50000031.txt")).unlink()
    done = cli("data", "references", reports, sets.jpg)
    assert (done.returncode, "lack a report: s50000031" in done.stderr) == (2, True)


def test_each_chexpert_label_is_read_back_from_its_pseudo_reports(sets, cli):
    rows = [
        [f"{name} {n}", *(int(name == f) for f in FINDINGS)] for name in FINDINGS for n in range(9)
    ]
    sets.table(Path("own/a.csv"), [["image", *FINDINGS], *rows])
    said = table(cli("data", "pseudo-reports", "own", "--count", 0))
    assert len(said) == len(rows)
    for (_, label, text), read in zip(
        said.rows(), load_labeller().label(said["pseudo_report"]), strict=True
    ):
        found = {
            o.lower() for o, value in zip(OBSERVATIONS, read, strict=True) if value == POSITIVE
        }
        assert found - {"no finding"} == {label}, text


def test_padchest_is_said_with_places_and_never_denies_its_own_finding(sets, cli):
    said = table(cli("data", "pseudo-reports", sets.padchest, "--count", 0))
    for _, labels, text in said.fill_null("").rows():
        assert text.lower().count("effusion") + text.count("fluid") <= 1
        assert ("left upper lobe" in text.lower()) == ("nodule" in labels)
        assert ("right" in text.lower(), "left left" in text.lower()) == ("right" in labels, False)


def test_an_own_schema_denies_only_what_it_records_in_the_users_phrases(sets, cli):
    rows = ([n, int(n == 0), int(n == 1)] for n in range(20))
    sets.table(Path("own/a.csv"), [["image", "COVID_19", "Effusion"], *rows])
    said = " ".join(table(cli("data", "pseudo-reports", "own", "--count", 0))["pseudo_report"])
    assert ["covid 19" in said.lower(), "No effusion" in said, "pneumothorax" in said] == [1, 1, 0]
    mine = ["data", "pseudo-reports", "own", "--count", 1, "--set", "data.phrases=mine.yaml"]
    Path("mine.yaml").write_text("present: {Covid_19: ['viral pneumonia {where}']}")
    assert table(cli(*mine))["pseudo_report"].to_list() == ["Viral pneumonia."]
    for text, fault in [
        ("other: ['{nome}']", "only the slots"),
        ("a: [", "line 1: expected"),
        ("b: 1", "b: "),
    ]:
        Path("mine.yaml").write_text(text)
        assert fault in cli(*mine).stderr


@pytest.fixture
def translator(monkeypatch):
    """Writes in capitals, and lists its batches. It is interrupted once it has done `limit`."""

    def translate(sentences):
        if len(translate.batches) == translate.limit:
            raise KeyboardInterrupt
        translate.batches.append(sentences)
        return [f"{sentence.upper()}." for sentence in sentences]

    translate.batches, translate.limit = [], None
    monkeypatch.setattr(translations, "load_translator", lambda *_: translate)
    return translate


def test_translating_continues_and_repeats_no_sentence(sets, cli, translator):
    command = ["data", "translate", sets.padchest, "--batch-size", 2, "--cache", "c"]
    translator.limit = 2
    assert cli(*command).returncode == 1
    with next(Path("c").rglob("*.jsonl")).open("a") as journal:
        journal.write('{"torn')
    translator.limit = None
    assert cli(*command).returncode == cli(*command).returncode == 0
    assert [len(batch) for batch in translator.batches] == [2, 2, 2]
    preview = ["data", "pseudo-reports", sets.padchest, "--set", "data.pseudo_reports=translations"]
    said = table(cli(*preview, "--cache", "c"))
    assert said["pseudo_report"][1] == "DERRAM PLEURAL DERECH. CARDIOMEGALI."

    said.select(ImageID="image", translation="pseudo_report").write_csv("given.csv")
    assert cli(*command[:3], "--from", "given.csv", "--cache", "d").returncode == 0
    assert table(cli(*preview, "--cache", "d")).equals(said)


def test_reports_that_differ_in_case_alone_share_a_translation(sets, cli, monkeypatch):
    monkeypatch.setattr(translations, "load_translator", lambda *_: list)
    sets.table(Path("own/a.csv"), [["image", "foreign_report"], ["a", "normal."], ["b", "Normal."]])
    assert cli("data", "translate", "own", "--cache", "c").returncode == 0
    flags = ["--set", "data.pseudo_reports=translations", "--cache", "c"]
    said = table(cli("data", "pseudo-reports", "own", *flags))
    assert said["pseudo_report"].to_list() == ["Normal."] * 2


def test_translations_are_not_matched_by_a_name_that_two_images_share(sets, cli):
    rows = [["image", "foreign_report"], ["a/0.png", "Uno."], ["b/0.png", "Dos."]]
    command = ["data", "translate", sets.table(Path("own/a.csv"), rows), "--cache", "c", "--from"]
    by_image = sets.table(Path("by_image.csv"), [["image", "translation"], ["a/0.png", "One."]])
    assert "share a name" in cli(*command, by_image).stderr
    rows = [["report", "translation"], ["dos.", "Two."], ["uno.", "One."]]
    assert cli(*command, sets.table(Path("by_text.csv"), rows)).returncode == 0
    flags = ["--set", "data.pseudo_reports=translations", "--cache", "c"]
    said = table(cli("data", "pseudo-reports", "own", *flags))
    assert said["pseudo_report"].to_list() == ["One.", "Two."]


def test_the_paper_comparison_runs_from_the_downloads(sets, cli, translator, monkeypatch):
    monkeypatch.setattr(Driver, "run_on_ray", Driver.run_here)
    sweep = ["sweep", "--space", "paper_comparison", "--preset", "smoke", "--seeds", 1]
    sweep += ["--images", sets.padchest, "--reports", sets.reports, "--test", sets.jpg]
    sweep += ["--cache", "c"]
    assert cli("data", "translate", sets.padchest, "--cache", "c").returncode == 0
    iu = shutil.copytree(sets.kaggle, Path("iu"))
    done = cli(*sweep, "--images", sets.chexpert, "--test", iu)
    assert done.returncode == 0, done.stdout + done.stderr

    def trials(name):
        runs = store.find_runs(MlflowClient(f"sqlite:///{Path.cwd()}/runs/mlflow.db"), "")
        tagged = (r.data for r in runs if r.data.tags[store.SWEEP] == name)
        return {data.tags[store.ARM]: data for data in tagged if store.ARM in data.tags}

    arms = trials("paper_comparison")
    described = (store.IMAGES_FROM, store.zero_shot_tag("iu_xray"), store.TRANSLATOR)
    assert {arm: tuple(map(data.tags.get, described)) for arm, data in arms.items()} == {
        "medcycle_chexpert": ("chexpert", "true", None),
        "medcycle_padchest": ("padchest", "true", None),
        "medcycle_padchest_xlate": ("padchest", "true", "Helsinki-NLP/opus-mt-es-en"),
        "kgae": ("chexpert", "false", None),  # as in its paper, it trains on IU X-ray's reports
        "r2gen_cmn": ("chexpert", "true", None),
    }
    names = [f"test/{s}/{metric}" for s in ("mimic_cxr", "iu_xray") for metric in TABLES_1_AND_2]
    assert all(0 <= data.metrics[name] <= 1 for data in arms.values() for name in names)

    again = ["evaluate", "paper_comparison/kgae-seed0", "--cache", "c", "--name", "again", "--test"]
    unsplit = shutil.copytree(sets.kaggle, "unsplit", ignore=lambda *_: ["annotation.json"])
    assert "in both the training reports (IU X-ray) and test" in cli(*again, unsplit).stderr
    assert cli(*again, sets.kaggle).returncode == 0
    evaluated = trials("again")["kgae"]
    assert all(evaluated.metrics[name] == arms["kgae"].metrics[name] for name in names[8:])
    assert evaluated.tags[described[1]] == "false"
    (iu / "annotation.json").unlink()
    assert "may have been trained on" in cli(*again[:4], "--test", iu).stderr


def test_translating_without_sacremoses_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sacremoses", None)
    with pytest.raises(InputError, match=r"pip install .*sacremoses"):
        load_translator("unused", "")
