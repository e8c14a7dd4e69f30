"""The bridge against the real radeval, on the one scorer that needs no weights."""

import json
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest
from pycocoevalcap.bleu.bleu import Bleu

import medcycle
from medcycle.harness.rescoring.radeval_bridge import SCORERS

WRITTEN = ["no pleural effusion or pneumothorax .", "", "the heart is mildly enlarged today ."]
TRUE = [
    "no pleural effusion or pneumothorax is seen .",
    "clear lungs .",
    "the heart is mildly enlarged .",
]
# From their source: importing the scorers needs all of radeval's dependencies, and downloads.
KEYS = """
import ast, json, pathlib, sys, radeval
from radeval.metrics._registry import METRIC_REGISTRY

def keys(module, name):
    file = pathlib.Path(radeval.__file__).parents[1] / (module.replace(".", "/") + ".py")
    (adapter,) = (x for x in ast.parse(file.read_text()).body if getattr(x, "name", "") == name)
    (method,) = (x for x in adapter.body if getattr(x, "name", "") == "metric_keys")
    exec(ast.unparse(method), defined := {})
    return defined["metric_keys"](None)

print(json.dumps({name: keys(*METRIC_REGISTRY[name]) for name in sys.argv[1:]}))
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """It borrows our torch, which saves a download of gigabytes."""
    venv.create(folder := tmp_path_factory.mktemp("radeval"), with_pip=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "ours.pth").write_text(sysconfig.get_path("purelib"))
    install = [folder / "bin/pip", "install", "--quiet"]
    subprocess.run([*install, "nltk"], check=True)
    subprocess.run([*install, "--no-deps", "radeval==2.2.1"], check=True)
    return folder / "bin/python"


def test_its_bleu_is_the_mean_of_each_reports(python):
    card = medcycle.score(WRITTEN, TRUE, scorer="radeval_bleu", radeval=Path(python).parents[1])
    sides = (dict(enumerate([text] for text in texts)) for texts in (TRUE, WRITTEN))
    each = Bleu(4).compute_score(*sides)[1][3]
    assert card["metrics"]["radeval_bleu"] == pytest.approx(sum(each) / 3)
    assert "|radeval_bleu:radeval-2.2.1|" in card["signature"]


def test_it_has_every_scorer_under_the_key_that_we_read(python):
    names = [metric.name for metric in SCORERS.values()]
    keys = json.loads(subprocess.check_output([python, "-I", "-c", KEYS, *names]))
    assert [metric for metric in SCORERS.values() if metric.key not in keys[metric.name]] == []
