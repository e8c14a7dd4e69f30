"""What a model says of its own limits, and what its classifier adds."""

import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from mlflow import MlflowClient
from sklearn.metrics import roc_auc_score

import medcycle
from medcycle.harness.tracking.descriptions import DESCRIPTION
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.labels.schema import FINDINGS


def test_compose_gives_probabilities_auroc_maps_and_its_blind_spots(sweep, cli):
    done, sweeps = sweep("arms: {a: {method: compose}}")
    cases = medcycle.cases("mine")
    has_it = (cases["found"] + cases["missed"]).str.contains("Cardiomegaly")
    generated = cli("generate", "mine", *cases["image"], "--any-image")
    rows = pl.read_csv(io.StringIO(generated.stdout))
    scores = sweeps["mine"]["a-seed0"].data.metrics
    auroc = roc_auc_score(has_it, rows["p_cardiomegaly"])
    assert scores["test/iu_xray/cardiomegaly_auroc"] == pytest.approx(auroc)
    assert medcycle.load("mine").probabilities(cases["image"])["p_edema"].equals(rows["p_edema"])
    assert Path("runs/tables/figures/mine.calibration.iu_xray.png").exists()

    found = " ".join(medcycle.cases("mine", test_set="validation")["found"])
    never = [name for name in FINDINGS if name not in found]
    assert medcycle.load("mine").undetected == never != []
    (model,) = MlflowClient(f"sqlite:///{Path.cwd()}/runs/mlflow.db").search_logged_models(["1"])
    for text in (done.stdout, generated.stderr, model.tags[DESCRIPTION]):
        assert f"never detected {never[0].lower()}," in " ".join(text.split())
    assert "medcycle generate mine/a-seed0" in model.tags[DESCRIPTION]
    assert {m.key: m.value for m in model.metrics}.items() <= scores.items() and model.metrics

    assert cli("generate", "mine", cases["image"][0], "--attention", "maps").returncode == 0
    assert len(list(Path("maps").glob("*.png"))) == 1
    printed = cli("cases", "mine", "--missed", "any").stdout
    assert (
        pl.read_csv(io.StringIO(printed))["id"]
        .cast(str)
        .equals(cases.filter(pl.col("missed") != "")["id"])
    )


@pytest.mark.usefixtures("no_tables")
def test_every_classifier_is_scored_and_a_linear_ones_map_adds_up_to_its_logit(sweep):
    space = """
    arms:
      linear: {text.cues: true, cues.classifier: linear}
      label: {loss.label: 1}
      kgae: {method: kgae}
      medrat: {method: medrat}
      plain: {}
    """
    runs = sweep(space)[1]["mine"]
    names = ["linear", "label", "kgae", "medrat", "plain"]
    scored = ["test/iu_xray/auroc" in runs[f"{name}-seed0"].data.metrics for name in names]
    assert scored == [True] * 4 + [False]
    image = medcycle.cases("mine/plain-seed0")["image"][0]
    for name in names[:4]:
        model = medcycle.load(f"mine/{name}-seed0")
        pixels = model.read(image)
        (answer,) = model.answers([pixels], any_image=True)
        maps = [
            x for title, x in model.attended(pixels, answer.written)[1] if "Classifier" in title
        ]
        assert len(maps) == 3 and np.isfinite(maps).all() and np.max(maps) > 0
    with pytest.raises(medcycle.InputError, match="no classifier"):
        medcycle.load("mine/plain-seed0").probabilities([image])

    linear = Checkpoint.load(Path("runs/sweeps/mine/trials/0000/checkpoint"))
    classifier = linear.network.finding_classifier()
    column = FINDINGS.index("Cardiomegaly")
    images = np.array(
        [model.read(path) for path in medcycle.cases("mine/plain-seed0")["image"][:2]]
    )
    p = classifier.probabilities([images])[:, column].astype(float)
    sums = [classifier.evidence(one, linear.typical, column).sum() for one in images]
    assert np.diff(sums) == pytest.approx(np.diff(np.log(p / (1 - p))), abs=1e-3)
