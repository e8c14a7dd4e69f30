"""Users' own backbones, losses with weights and methods, and a pretrained decoder, in sweeps."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from mlflow import pyfunc
from PIL import Image

import medcycle
from medcycle.harness import plugins
from medcycle.harness.plan.settings import Layers
from medcycle.model.checkpoints import read_weights
from medcycle.model.training.loop import train
from medcycle.results import store
from tests.language_models import save_language_model

EXAMPLES = Path(__file__).parents[2] / "examples"
BACKBONE, HEAD, STEPWISE = (EXAMPLES / f"{n}.py" for n in ("backbone", "head_loss", "stepwise"))
STEPS = "set: {train.batch_size: 8, train.epochs: 2, train.log_every: 1}\n"


def saved(code):
    Path("mine.py").write_text("import medcycle, numpy, torch\n" + code)
    return "mine.py"


def weights(trial=0, out="runs"):
    return read_weights(Path(out, f"sweeps/mine/trials/{trial:04}/checkpoint"))


def written(run):
    return pl.read_csv(next(Path("runs").rglob(f"{run.info.run_id}/*/test/*/reports.csv")))


@pytest.mark.usefixtures("no_tables")
@pytest.mark.parametrize(
    ("arm", "plugin"),
    [
        ("image.backbone: patches, image.patches.size: 8", BACKBONE),
        ("loss.head: 1, loss.head.hidden: 5", HEAD),
        ("method: classify", STEPWISE),
        ("decoder.weights: lm, text.max_tokens: 8", HEAD),
    ],
)
def test_an_interrupted_trial_resumes_to_the_same_weights(sweep, steps, monkeypatch, arm, plugin):
    def watched(network, streams, config, validate, state):
        for progress in train(network, streams, config, validate, state):
            if validate is not dict:  # as in the trial on a few rows
                steps.note(config.seed, progress.step)
            yield progress

    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr("medcycle.model.interface.plugged_in.train", watched)
    save_language_model("lm")
    given = (STEPS + f"arms: {{a: {{{arm}}}}}", "--plugin", plugin, "--checkpoint-seconds", 0)
    _, whole = sweep(*given, out="whole")
    steps.before(len(steps) + 3, interrupt)
    assert sweep(*given)[0].returncode == 1
    steps.clear()
    done, resumed = sweep(*given, "--resume")
    assert (done.returncode, steps[0]) == (0, (0, 3))
    torch.testing.assert_close(weights(), weights(out="whole"), rtol=0, atol=0)
    one, other = (runs["mine"]["a-seed0"].data.metrics for runs in (whole, resumed))
    same = [name for name in one if name.startswith(("loss/", "test/"))]
    assert [one[name] for name in same] == [other[name] for name in same]
    model = medcycle.load("mine/a-seed0", plugin=plugin)
    table = written(resumed["mine"]["a-seed0"])
    assert model.reports(table["image"], any_image=True) == table["report"].to_list()


@pytest.mark.usefixtures("no_tables")
def test_one_loss_with_a_head_serves_every_method_and_so_does_a_pretrained_decoder(sweep):
    save_language_model("lm", "llama")
    methods = ("medcycle", "kgae", "medrat", "r2gen_cmn")
    space = "set: {loss.head: 1, loss.head.hidden: 5, decoder.weights: lm, text.max_tokens: 6}\n"
    done, sweeps = sweep(space + f"grid: {{method: [{', '.join(methods)}]}}", "--plugin", HEAD)
    assert done.returncode == 0, done.stdout
    for number, method in enumerate(methods):
        assert sweeps["mine"][f"method={method}-seed0"].data.metrics["loss/head"] > 0
        tensors = weights(number)
        assert tensors["loss_head.layers.0.weight"].shape == (5, 16)
        assert any(x.any() for name, x in tensors.items() if "lora_B" in name), "it starts at 0"
        medcycle.load(f"mine/method={method}-seed0")  # without the plug-in


@pytest.mark.usefixtures("no_tables")
def test_a_losss_head_is_trained_and_its_labels_are_those_of_its_rows(sweep, invented_iu):
    code = """
@medcycle.loss(weight=1)
class Check(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.x = torch.nn.Parameter(torch.zeros(()))
    def forward(self, step):
        rows = step.batch["targets"].tolist()
        texts = [step.network.decoder.text(t for t in row if t > 3) for row in rows]
        stated = medcycle.label(texts).select(step.observations).fill_null(0).to_numpy() == 1
        assert (stated == step.report_labels.numpy()).all() and stated[:, 1:].any()
        assert step.image_labels.shape[1] == 14
        return (self.x - 1) ** 2
"""
    space = "set: {text.min_count: 1, text.max_tokens: 60}\narms: {a: {}, b: {method: kgae}}"
    done, sweeps = sweep(space, "--plugin", saved(code))
    assert done.returncode == 0, done.stdout + done.stderr
    assert weights()["loss_check.x"] > 0
    assert "loss/check" not in sweeps["mine"]["b-seed0"].data.metrics, "a default is MedCycle's"


def test_a_frozen_backbone_is_cached_served_and_needs_its_plug_in(sweep, cli):
    space = "set: {image.backbone: patches, image.frozen: true}\nseeds: 2\n"
    done, sweeps = sweep(space + "grid: {image.patches.size: [8, 16]}", "--plugin", BACKBONE)
    assert done.returncode == 0, done.stdout + done.stderr
    name = "backbone.layers.cut.weight"
    assert [weights(n)[name].shape[-1] for n in range(4)] == [8, 16, 8, 16]
    assert torch.equal(weights(0)[name], weights(2)[name]), "both seeds read one cache"
    runs = sweeps["mine"]
    best = runs[runs["mine"].data.tags[store.BEST_TRIAL_NAME]]
    image, report = written(best).select("image", "report").row(0)
    for command in (["generate", "mine", image], ["evaluate", "mine"]):
        assert f"--plugin {BACKBONE}" in cli(*command).stderr
    served = pyfunc.load_model(next(Path("runs").rglob(f"{best.info.run_id}/*/model")))
    rows = pl.DataFrame({"image": [Path(image).read_bytes()]}).to_pandas()
    assert served.predict(rows, {"any_image": True})["report"][0] == (report or None)


@pytest.mark.usefixtures("no_tables")
def test_a_stepwise_method_is_stopped_early(sweep):
    space = (
        "set: {method: classify, train.epochs: 3}\nsearch: {options.hidden: {low: 1, high: 99}}\n"
    )
    space += "sampler: random\ntrials: 5\nfinalists: 0\nasha: true\nobjective: bleu_4"
    _, sweeps = sweep(space, "--plugin", STEPWISE)
    trials = [run for name, run in sweeps["mine"].items() if name != "mine"]
    assert any(store.STOPPED in run.data.tags for run in trials)
    assert all("loss/labels" in run.data.metrics for run in trials)


@pytest.mark.usefixtures("no_tables")
def test_a_method_that_learns_nothing_sees_whole_images_and_stores_no_weights(sweep, cli):
    code = """
@medcycle.method(learns=False)
class Size:
    def __init__(self): self.model = torch.nn.Linear(99, 99)
    def write(self, images): return [f"{one.mode} {one.width} by {one.height}" for one in images]
"""
    flags = ("--plugin", saved(code))
    done, sweeps = sweep("arms: {a: {method: size}}", *flags)
    table = written(sweeps["mine"]["a-seed0"])
    size = Image.open(table["image"][0]).size
    assert (done.returncode, table["report"][0], weights()) == (0, "RGB {} by {}".format(*size), {})
    noise = [np.random.default_rng(0).integers(256, size=(90, n), dtype=np.uint8) for n in (70, 50)]
    model = medcycle.load("mine/a-seed0", plugin="mine.py")
    assert model.reports(noise) == ["RGB 70 by 90", "RGB 50 by 90"]


MODULE = (
    "@medcycle.{}\nclass X(torch.nn.Module):\n def __init__(self{}):\n  super().__init__()\n  {}\n"
)


@pytest.mark.parametrize(
    ("code", "flag", "cause"),
    [
        ("@medcycle.backbone\ndef small(): pass", "", "backbone small, which medcycle uses"),
        ("@medcycle.backbone\ndef x(): return 1", "image.backbone=x", "must be a torch module"),
        ("@medcycle.backbone\ndef x(n): pass", "", "argument n needs a number"),
        ("@medcycle.backbone\ndef x(): pass", "image.backbone=y", "Unknown backbone"),
        (
            "@medcycle.backbone\ndef x(): return torch.nn.Flatten()",
            "image.backbone=x",
            "square grid without a class token",
        ),
        (
            "@medcycle.backbone\ndef x(): return torch.nn.Conv2d(3, 4, 8)",
            "image.backbone=x",
            "does not take 32 pixels",
        ),
        (MODULE.format("loss", "", "self.a = torch.nn.LazyLinear(1)"), "loss.x=1", "lazy layer"),
        (
            MODULE.format("method", "", "self.a = torch.nn.Linear(1, 1)")
            + " def losses(self, b): return self.a.weight\n def write(self, x): pass",
            "method=x",
            "a tensor of one number",
        ),
        (
            MODULE.format("backbone", "", "self.k = torch.randn(4, 1, 8, 8)")
            + " def forward(self, x): return torch.conv2d(x, self.k, stride=8)",
            "image.backbone=x",
            "other features once it is saved",
        ),
        (STEPWISE.read_text(), "pairs.share=1", "batch.paired_reports"),
        ("@medcycle.metric\ndef m(p, r): return [1] * len(p)", "decoder.weights=no/such", "folder"),
    ],
)
def test_a_wrong_part_is_refused_before_any_training(cli, invented_iu, steps, code, flag, cause):
    flags = ["--data", invented_iu, "--preset", "smoke", "--set", flag or "seed=0", "--dry-run"]
    flags += ["--set", "method=classify"] if "Classify" in code else []
    done = cli("train", "--plugin", saved(code), *flags)
    assert (done.returncode, steps) == (2, [])
    assert cause in done.stderr


def test_only_a_presets_weights_give_way_to_a_plug_ins_backbone():
    preset = {"image.backbone": "resnet18", "image.weights": "the/presets"}
    with plugins.named([str(BACKBONE)]):
        for flags, expected in [({}, "none"), ({"image.weights": "mine.pt"}, "mine.pt")]:
            config = Layers([preset, {}, {}, flags]).config({"image.backbone": "patches"})
            assert config.image.weights == expected
