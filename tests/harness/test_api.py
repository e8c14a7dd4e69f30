"""The package's functions give what the commands do."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from PIL import Image
from typer.main import get_command

import medcycle
from medcycle.harness.cli import app
from medcycle.harness.plan.request import SWEEP_ONLY, Request
from medcycle.model.data.images.decode import decode, decode_in_memory

ROOT = Path(__file__).parents[2]
WRITTEN = ["No effusion.", "Cardiomegaly. Possible edema.", "Small effusion.", "Clear lungs."]
EXPECTED = ["Small effusion.", "The heart is enlarged.", "Small left effusion.", "Lungs are clear."]


def test_score_and_label_equal_their_commands(cli, write_rows):
    ids, patients = ["d", "b", "a", "c"], [1, 1, 2, 3]
    write_rows(Path("p.csv"), [["id", "report"], *zip(ids, WRITTEN, strict=True)])
    write_rows(
        Path("r.csv"), [["id", "report", "patient"], *zip(ids, EXPECTED, patients, strict=True)]
    )
    done = cli(
        "score",
        "--predictions",
        "p.csv",
        "--references",
        "r.csv",
        "--uncertain",
        "positive",
        "--json",
    )
    found = medcycle.score(
        WRITTEN, pl.Series(EXPECTED), ids=ids, patients=patients, uncertain="positive"
    )
    assert (found, found["resampled_groups"]) == (json.loads(done.stdout), 3)
    labels = pl.read_csv(cli("label", "p.csv").stdout.encode()).drop("id")
    assert (medcycle.label(WRITTEN).rows(), labels["Edema"][1]) == (labels.rows(), -1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: medcycle.score("one", "one"), "list of strings"),
        (lambda: medcycle.score(WRITTEN[:1], EXPECTED), "1 predictions for 4"),
        (lambda: medcycle.score(WRITTEN, EXPECTED, protocol="Paper"), "Did you mean 'paper'"),
        (lambda: medcycle.label([None]), "list of strings"),
        (lambda: medcycle.runs("nowhere"), "no runs"),
        (lambda: medcycle.train(presets="smoke"), "Did you mean 'preset'"),
        (lambda: medcycle.train(data=["a", "b"]), "takes one value"),
        (lambda: medcycle.train(seeds=2), "Unknown keyword 'seeds'"),
        (lambda: medcycle.train(protocol="Paper"), "--protocol"),
        (lambda: medcycle.sweep(None), "needs a search space"),
        (lambda: medcycle.sweep("ablation_losses", seeds=0), "--seeds"),
        (lambda: medcycle.sweep("ablation_losses", hours="soon"), "--hours"),
        (lambda: medcycle.sweep({"arm": {}}), "The space: Unknown key 'arm'"),
    ],
)
def test_bad_input_raises_input_error(cli, call, cause):
    with pytest.raises(medcycle.InputError, match=cause):
        call()


def test_the_keywords_are_the_flags_and_have_their_defaults():
    commands = get_command(app).commands
    for name, absent in {"sweep": (), "train": SWEEP_ONLY}.items():
        flags = {flag.opts[0][2:].replace("-", "_"): flag.default for flag in commands[name].params}
        assert flags.keys() == Request.model_fields.keys() - absent
        assert Request.of(flags | {"space": None}) == Request()


def test_a_keyword_takes_any_value_whose_text_the_flag_would_take():
    given = {"seeds": np.int64(2), "hours": "1.5", "name": 7, "data": ["d"], "images": Path("i")}
    given |= {"test": ("a", "b"), "resume": 1, "out": None, "set": "loss.cm=2"}
    assert Request.of(given).model_dump(exclude_defaults=True) == {
        **{"seeds": 2, "hours": 1.5, "name": "7", "data": Path("d"), "images": [Path("i")]},
        **{"test": [Path("a"), Path("b")], "resume": True, "set": ["loss.cm=2"]},
    }


def test_train_and_sweep_give_their_trials_and_any_metric_can_be_searched_for(
    sweep, invented_iu, no_tables, poison, steps
):
    flags = {"data": invented_iu, "preset": "smoke"}
    one = medcycle.train(set={"loss": {"cm": 2}, "train.amsgrad": False}, **flags)
    assert one.select("sweep", "status", "loss.cm", "train.amsgrad", "seed").rows() == [
        ("train", "finished", 2.0, False, 0)
    ]
    poison(lambda config: config.loss["cm"] == 3)
    space = {"search": {"loss.cm": {"choices": np.arange(1, 4)}}, "sampler": "grid", "finalists": 0}
    space |= {"objective": ["rouge_l", "cardiomegaly_recall"], "set": {"train.amsgrad": False}}
    found = medcycle.sweep(space, name="mine", **flags)
    assert found["status"].to_list() == ["finished", "finished", "failed"]
    assert len(steps) == 2, "the second reuses a trial that was validated without these"
    assert found["val/rouge_l"].null_count() == found["val/cardiomegaly_recall"].null_count() == 1
    everything = medcycle.runs()
    assert everything["sweep"].to_list() == ["train", *["mine"] * 3]
    assert everything["test/iu_xray/bleu_1"].is_null().to_list() == [False, True, True, True]
    with pytest.raises(medcycle.InputError, match="no reference there states"):
        medcycle.sweep(space | {"objective": "fracture_f1"}, **flags)


@pytest.mark.parametrize(
    "held",
    [
        lambda file: file.read_bytes(),
        Image.open,
        lambda file: Image.open(file).convert("RGBA"),
        lambda file: np.asarray(Image.open(file)),
        lambda file: np.asarray(Image.open(file)).astype(np.int64),
        lambda file: np.asarray(Image.open(file)).astype(np.uint16) * 257,
        lambda file: np.asarray(Image.open(file)) / 255,
        lambda file: np.asarray(Image.open(file).convert("RGB")) / 255,
        lambda file: torch.tensor(np.asarray(Image.open(file)))[None],
    ],
)
def test_an_image_in_memory_reads_as_its_file(invented_iu, held):
    file = min(invented_iu.glob("images/*"))
    np.testing.assert_array_equal(decode_in_memory(held(file), 32).pixels, decode(file, 32).pixels)


@pytest.mark.parametrize(
    "given", [b"text", np.zeros(5), np.zeros((2, 9, 9)), None, np.full((9, 9), -1.5)]
)
def test_what_is_no_image_is_refused(given):
    with pytest.raises(medcycle.InputError):
        decode_in_memory(given, 32)


def test_importing_loads_no_library_and_the_version_is_printed(cli):
    script = "import sys, medcycle; print({'numpy', 'polars', 'torch', 'typer'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "set()\n"
    assert cli("--version").stdout == f"medcycle {medcycle.__version__}\n"
