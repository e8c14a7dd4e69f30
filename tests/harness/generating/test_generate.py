"""A trained model in use: the command, the Python API and the MLflow model."""

import io
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pydicom
import pytest
import torch
from PIL import Image

import medcycle
from medcycle.harness.generating import RexrankSet
from medcycle.harness.serving import _load_pyfunc
from medcycle.model.checkpoints import FILE, Checkpoint
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.decoding.decoder import Written

SPACE = """
set: {train.epochs: 50, train.validate_every: 50, train.batch_size: 8, train.learning_rate: 0.01,
  text.min_count: 1, image.dropout: 0, network.dropout: 0, decoder.local_dropout: 0}
arms: {blind: {loss.ae: 0, train.epochs: 1}, full: {}}
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory, invented_iu, run_for_a_module, runs_in):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "two.yaml").write_text(SPACE)
    flags = ["--space", folder / "two.yaml", "--data", invented_iu, "--out", folder]
    run_for_a_module("sweep", "--preset", "smoke", "--protocol", "paper", *flags)
    client, sweeps = runs_in(folder)
    run = sweeps["two"]["full-seed0"]
    file = Path(client.download_artifacts(run.info.run_id, "test/iu_xray/reports.csv"))
    images, reports = pl.read_csv(file).select("image", "report")
    assert reports.n_unique() > 1
    return SimpleNamespace(
        folder=folder,
        client=client,
        runs=sweeps["two"],
        uri=f"runs:/{run.info.run_id}/model",
        checkpoint=folder / "sweeps/two/trials/0001/checkpoint",
        images=images.to_list(),
        reports=reports.to_list(),
    )


def test_every_name_of_the_model_gives_the_evaluations_reports(trained, cli):
    for model in (
        trained.checkpoint,
        trained.checkpoint.parent,
        trained.uri,
        "two",
        "two/full-seed0",
    ):
        done = cli("generate", model, *trained.images, "--runs", trained.folder)
        assert pl.read_csv(io.StringIO(done.stdout))["report"].to_list() == trained.reports
        assert (done.returncode, "not for diagnosis" in done.stderr) == (0, True)
    model = medcycle.load(trained.checkpoint)
    assert [model.report(image) for image in trained.images] == trained.reports
    assert model.reports(map(Path, trained.images)) == trained.reports


def test_the_mlflow_model_runs_its_own_code_on_images_bytes(trained, tmp_path):
    script = f"""
import json, pathlib, mlflow, pandas
mlflow.set_tracking_uri("sqlite:///{trained.folder}/mlflow.db")
model = mlflow.pyfunc.load_model({trained.uri!r})
images = [pathlib.Path(image).read_bytes() for image in {trained.images!r}]
import medcycle
try:
    model.predict(pandas.DataFrame({{"image": [images[0], {trained.images[0]!r}.encode()]}}))
except medcycle.InputError as error:
    reports = model.predict(pandas.DataFrame({{"image": images}}))["report"].to_list()
    print(json.dumps([medcycle.__file__, str(error), reports]))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    code, error, reports = json.loads(done.stdout or pytest.fail(done.stderr))
    assert code.endswith("code/medcycle/__init__.py")
    assert error.startswith("Cannot read the image in row 1")
    assert reports == trained.reports


def test_a_folder_of_pictures_and_dicom_with_one_bad_file(trained, cli):
    Path("ward/a").mkdir(parents=True)
    grey = Image.open(trained.images[0])
    grey.save("ward/a/=1.PNG")
    grey.save("ward/scan.tif")
    Image.new("L", (40, 40), 9).save("ward/white.bmp")
    dicom = pydicom.Dataset()
    dicom.set_pixel_data(255 - np.asarray(grey), "MONOCHROME1", 8)
    dicom.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dicom.save_as("ward/IM0001", enforce_file_format=True)
    for other in ("broken.jpg", "notes.txt", "._hidden.png"):
        Path("ward", other).write_text("not an image")
    done = cli("generate", trained.checkpoint, "ward", "--out", "r.jsonl", "--attention", "drawn")
    rows = [json.loads(line) for line in Path("r.jsonl").read_text().splitlines()]
    assert [(row["image"], row["report"]) for row in rows[:4]] == [
        ("ward/IM0001", trained.reports[0]),
        ("ward/a/=1.PNG", trained.reports[0]),
        ("ward/broken.jpg", None),
        ("ward/scan.tif", trained.reports[0]),
    ]
    said = " ".join(done.stderr.split())
    assert "not pictures or DICOM images: ward/notes.txt." in said
    assert "ward/white.bmp: it is nearly flat" in said
    assert (done.returncode, "2 of 5 images" in done.stderr) == (2, True)
    assert "broken.jpg" in rows[2]["error"]
    assert sorted(path.name for path in Path("drawn").iterdir())[:2] == ["1-IM0001.png", "2-=1.png"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("MODEL absent.png", "not a file or a folder"),
        ("MODEL .", "holds no picture"),
        ("absent IMAGE", "no folder absent"),
        (". IMAGE", "no medcycle checkpoint"),
        ("tow IMAGE --runs RUNS", "two"),
        ("runs:/0123/model IMAGE --runs RUNS", "Cannot fetch"),
        ("MODEL IMAGE --out IMAGE", "would overwrite"),
        ("MODEL IMAGE --out no/such/file.csv", "Cannot write"),
    ],
)
def test_bad_input_is_refused_before_any_report(trained, cli, arguments, message):
    known = {"MODEL": trained.checkpoint, "IMAGE": trained.images[0], "RUNS": trained.folder}
    done = cli("generate", *(known.get(word, word) for word in arguments.split()))
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr
    assert "diagnosis" not in done.stderr


def test_a_sentences_attention_follows_the_patch_that_i2r_reads(trained, monkeypatch):
    checkpoint, report = Checkpoint.load(trained.checkpoint), trained.reports[0]
    network, image = checkpoint.network, torch.zeros(36, 36, dtype=torch.uint8)
    written = Written(report, network.decoder.tokenize(report))
    maps = network.attention_maps(image, written)
    assert " ".join(sentence for sentence, _ in maps) == report
    assert [weights.sum() for _, weights in maps] == pytest.approx([1] * len(maps), abs=1e-5)
    second_patch = torch.eye(5)[2].expand(1, 2, 5, 5)
    monkeypatch.setattr(network.i2r.attention, "weights", lambda *_: second_patch)
    for _, weights in network.attention_maps(image, written):
        np.testing.assert_allclose(weights, [[0, 1], [0, 0]], atol=1e-5)


def test_the_linear_control_is_in_the_table_and_each_arm_is_tested_against_it(trained):
    table = pl.read_csv(trained.folder / "tables/two.csv")
    f1 = dict(table.select("row", "findings_f1").rows())
    differences = pl.read_csv(trained.folder / "tables/two.differences.csv")
    found = {row[:2]: row[3] for row in differences.filter(metric="findings_f1").rows()}
    assert 0 <= f1["nearest neighbour"] <= 1
    for control in ("linear classifier", "best constant, per metric"):
        assert found["full", control] == pytest.approx(f1["full"] - f1[control])


def test_a_cued_model_gives_the_evaluations_reports(cli, invented_iu, runs_in, no_tables):
    settings = ["text.cues=true", "loss.label=5", "text.min_count=1", "generate.threshold=0"]
    flags = [part for setting in settings for part in ("--set", setting)]
    assert cli("train", "--preset", "smoke", "--data", invented_iu, *flags).returncode == 0
    client, sweeps = runs_in(Path("runs"))
    file = Path(
        client.download_artifacts(
            sweeps["train"]["model-seed0"].info.run_id, "test/iu_xray/reports.csv"
        )
    )
    images, reports = pl.read_csv(file).select("image", "report")
    assert medcycle.load("train").reports(images) == reports.to_list()


def test_a_rexrank_file_goes_through_generate_and_score(trained, cli):
    root = Path(trained.images[0]).parents[1]
    studies = {
        f"s{n}": {
            "key_image_path": str(Path(image).relative_to(root)),
            "section_findings": f"There are {n} nodules.",
            "section_impression": None,
            "context": {"age": 61.0},
        }
        for n, image in enumerate(trained.images)
    }
    Path("test.json").write_text(json.dumps(studies))
    command = ["generate", trained.checkpoint, "test.json", "--out"]
    assert "--image-root" in cli(*command, "mine.json").stderr
    assert "overwrite" in cli(*command, "test.json", "--image-root", root).stderr
    assert cli(*command, "mine.json", "--image-root", root).returncode == 0
    answered = zip(studies.items(), trained.reports, strict=True)
    expected = {key: study | {"model_prediction": report} for (key, study), report in answered}
    assert json.loads(Path("mine.json").read_text()) == expected
    done = cli("score", "--predictions", "mine.json", "--references", "mine.json", "--json")
    assert json.loads(done.stdout)["reports"] == len(studies)


@pytest.fixture
def noise(tmp_path):
    greys = np.random.default_rng(0).integers(256, size=(96, 96), dtype=np.uint8)
    Image.fromarray(greys).save(tmp_path / "noise.png")
    return tmp_path / "noise.png"


def test_an_image_unlike_the_training_images_gets_a_report_only_on_request(trained, cli, noise):
    command = ["generate", trained.checkpoint, noise, trained.images[0], "--format", "jsonl"]
    done = cli(*command)
    refused, sound = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, refused["report"], sound["report"]) == (2, None, trained.reports[0])
    assert "--any-image" in refused["error"]
    done = cli(*command, "--any-image")
    forced = json.loads(done.stdout.splitlines()[0])["report"]
    assert done.returncode == 0 and forced

    model = medcycle.load(trained.checkpoint)
    with pytest.raises(medcycle.InputError, match=r"image at index 1 is unlike.*any_image=True"):
        model.reports([trained.images[0], noise.read_bytes()])
    assert model.report(noise, any_image=True) == forced

    served, rows = _load_pyfunc(trained.checkpoint / FILE), {"image": [noise.read_bytes()]}
    (answer,) = served.predict(pd.DataFrame(rows)).to_dict("records")
    assert answer["report"] is None and "in row 0 is unlike" in answer["error"]
    (answer,) = served.predict(pd.DataFrame(rows), {"any_image": True}).to_dict("records")
    assert (answer["report"], answer["error"]) == (forced, None)


def test_an_empty_report_is_an_error(trained, cli, monkeypatch):
    monkeypatch.setattr(Vocabulary, "decode", lambda *_: "")
    done = cli("generate", trained.checkpoint, trained.images[0], "--format", "jsonl")
    assert done.returncode == 2 and "empty report" in json.loads(done.stdout)["error"]


def test_every_rexrank_study_has_a_prediction_and_a_failure_is_named(trained, cli, noise):
    Path("bad.png").write_text("No picture.")
    paths = {"1": "bad.png", "2": str(noise), "3": trained.images[0], "4": trained.images[0]}
    earlier = {"model_prediction": "Old.", "model_error": "Old."}
    Path("test.json").write_text(
        json.dumps({study: {"key_image_path": path} | earlier for study, path in paths.items()})
    )
    done = cli("generate", trained.checkpoint, "test.json")
    studies = json.loads(done.stdout).values()
    expected = ["Unreported."] * 2 + trained.reports[:1] * 2
    assert [study["model_prediction"] for study in studies] == expected
    unread, refused, *sound = (study.get("model_error") for study in studies)
    assert "Cannot read" in unread and "unlike" in refused and sound == [None, None]
    assert (done.returncode, "2 of 3 images" in done.stderr) == (2, True)


def test_an_interrupted_submission_says_which_studies_it_did_not_reach():
    studies = RexrankSet({"1": {}, "2": {}}, {"1": Path("a.png"), "2": Path("b.png")})
    first, second = json.loads(
        studies.submission([{"image": "a.png", "report": "Clear.", "error": None}])
    ).values()
    assert first == {"model_prediction": "Clear."}
    assert second["model_prediction"] and "stopped" in second["model_error"]
