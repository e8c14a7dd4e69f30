"""Going on from a trained model."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
import torch

from medcycle.errors import InputError
from medcycle.model.checkpoints import FILE, Checkpoint, read_weights
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.methods import build_network
from medcycle.model.training.tensor_files import read_header, write_tensors
from medcycle.results import store

PARENT = "arms: {a: {network.width: 24, loss.cm: 2, decoder.language_epochs: 1}}"
STILL = ("--set", "train.learning_rate=1e-12")


def checkpoint(sweep, trial=0):
    return Path(f"runs/sweeps/{sweep}/trials/{trial:04}/checkpoint")


@pytest.fixture
def go_on(sweep, cli, invented_iu, runs_in):
    """Trains `mine/a-seed0`, and gives a function that runs `train` from a model."""
    assert sweep(PARENT)[0].returncode == 0

    def run(*flags, model="mine/a-seed0", data=("--data", invented_iu)):
        flags = (*flags, "--set", "score.linear_control=false")
        done = cli("train", "--start-from", model, *data, *flags)
        runs = runs_in(Path("runs"))[1]
        return done, runs[max(runs)].get("model-seed0")

    return run


@pytest.fixture
def own_table(invented_iu, tmp_path):
    """Writes a user's table of IU X-ray's images, with a split that `split_of` gives each uid."""

    def write(split_of, words=""):
        reports = pl.read_csv(next(invented_iu.rglob("indiana_reports.csv")))
        images = {file.name.partition("_")[0]: file for file in invented_iu.rglob("*1001*")}
        folder = tmp_path / "hospital"
        folder.mkdir()
        rows = []
        for uid, text in reports.select("uid", "findings").drop_nulls().rows():
            if (split := split_of(uid)) and str(uid) in images:
                shutil.copy(images[str(uid)], folder / f"{uid}.png")
                labels = "Cardiomegaly" if uid % 2 else "normal"
                rows.append(
                    {
                        "image": f"{uid}.png",
                        "report": words + text,
                        "labels": labels,
                        "split": split,
                    }
                )
        pl.DataFrame(rows).write_csv(folder / "table.csv")
        return folder

    return write


@pytest.mark.usefixtures("no_tables")
def test_training_goes_on_with_the_models_weights_and_settings(go_on, steps):
    steps.clear()
    done, run = go_on(
        *STILL, "--set", "train.epochs=2", "--set", "loss.label=1", "--set", "kgae.network.width=8"
    )
    assert done.returncode == 0, done.stderr
    assert [run.data.params[k] for k in ("network.width", "loss.cm", "train.epochs")] == [
        "24",
        "2.0",
        "2",
    ]
    assert "loss/language" not in run.data.metrics, "a trained decoder needs no warming up"
    before, after = read_weights(checkpoint("mine")), read_weights(checkpoint("train"))
    assert after.keys() - before.keys() == {"classifier.weight", "classifier.bias"}
    torch.testing.assert_close(after["words.weight"], before["words.weight"])
    tags = run.data.tags
    assert (tags[store.STARTED_FROM], tags[store.INHERITED_DATA]) == ("mine/a-seed0", "iu_xray")
    assert len(tags[store.PARENT_RUN]) == 32 and "network.width=24" in tags[store.CHANGES]
    assert not list(Path("runs").rglob("parent-*/*/*")), "the workers' copy is gone"
    steps.clear()
    for flag, cause in [
        ("network.width=16", "network.width was 24"),
        ("network.heads=4", "network.heads must stay 2"),
        ("network.decoder_layers=2", "another shape"),
        ("decoder.tied=true", "decoder.tied must stay"),
        ("decoder.language_epochs=3", "must stay 1"),
        ("medcycle.start_from=x", "cannot be set for one method"),
        ("method=kgae", "method must stay medcycle"),
    ]:
        done, _ = go_on("--set", flag)
        assert (done.returncode, cause in done.stderr, steps) == (2, True, []), done.stderr


@pytest.mark.usefixtures("no_tables")
def test_an_arm_starts_from_an_arm_before_any_model_of_that_name(sweep):
    sweep(PARENT)
    space = """
    arms:
      mine: {loss.cyc: 3}
      longer: {start_from: mine, train.learning_rate: 1e-12}
      other: {start_from: mine/a-seed0, train.learning_rate: 1e-12}
    """
    done, sweeps = sweep(space, "--set", "seed=1")
    assert done.returncode == 0, done.stderr
    words = [read_weights(checkpoint("mine-2", n))["words.weight"] for n in range(3)]
    torch.testing.assert_close(words[1], words[0])
    assert sweeps["mine-2"]["longer-seed1"].data.params["loss.cyc"] == "3.0"
    assert "another shape" in sweep(space, "--set", "network.width=16")[0].stderr


@pytest.mark.parametrize(
    "changes", [{"text.cues": True, "loss.label": 1}, {"decoder.tied": True}, {"method": "kgae"}]
)
def test_new_words_come_between_the_old_ones_and_the_cues(tiny_config, changes):
    old, new = (
        build_network(tiny_config(changes, random=True), Vocabulary(w)) for w in ("abc", "abcde")
    )
    fresh = new.words.weight.detach().clone()
    new.go_on_from(old.state_dict(), 7)
    assert torch.equal(
        new.words.weight, torch.cat([old.words.weight[:7], fresh[7:9], old.words.weight[7:]])
    )
    wider = build_network(
        tiny_config(changes | {"network.feed_forward": 17}, random=True), Vocabulary("abc")
    )
    with pytest.raises(InputError, match="another shape"):
        wider.go_on_from(old.state_dict(), 7)


def test_other_data_extends_the_vocabulary_and_cannot_be_tested_on_what_the_model_saw(
    go_on, own_table, invented_iu, cli, tmp_path
):
    splits = json.loads(next(invented_iu.rglob("annotation.json")).read_text())
    split_of = {
        int(row["id"][3:].partition("_")[0]): name for name in splits for row in splits[name]
    }
    turned = {"train": "test", "test": "train", "val": "val"}
    table = own_table(lambda uid: turned.get(split_of.get(uid)))
    done, _ = go_on(data=("--data", table))
    assert (done.returncode, "It was trained on test cases" in done.stderr) == (2, True), (
        done.stderr
    )

    kept = table.rename(tmp_path / "turned")
    table = own_table(split_of.get, "Zebra. ")
    done, run = go_on(data=("--data", table, "--test", invented_iu))
    assert done.returncode == 0, done.stderr
    before, after = (Checkpoint.load(checkpoint(name)) for name in ("mine", "train"))
    assert after.vocabulary.words[: len(before.vocabulary.words)] == before.vocabulary.words
    assert "zebra" in after.vocabulary.words and after.seen.families == {"iu_xray", "own"}
    assert run.data.tags[store.zero_shot_tag("iu_xray")] == "false"
    assert "Goes on from the model mine/a-seed0" in Path("runs/tables/train.tex").read_text()
    assert cli("evaluate", "train", "--test", kept).returncode == 2


def test_a_model_without_a_record_of_its_data_is_looked_up_or_else_marked(go_on):
    for file in Path("runs").rglob(FILE):
        write_tensors(file, read_weights(file.parent), read_header(file) | {"format": 1})
    assert go_on()[1].data.tags[store.INHERITED_DATA] == "iu_xray"
    done, run = go_on(model=checkpoint("mine"))
    assert run.data.tags[store.INHERITED_DATA] == store.UNKNOWN_DATA
    assert "leaks could not be checked" in " ".join(done.stdout.split())


@pytest.mark.usefixtures("no_tables", "remote_store")
def test_a_model_that_read_real_reports_sends_no_text_even_on_synthetic_data(go_on):
    done, run = go_on("--set", "train.batch_size=1000", data=())
    assert done.returncode == 0, done.stderr
    assert store.WITHHELD in run.data.tags
    assert not list(Path("runs/artifacts").rglob("reports.*"))
