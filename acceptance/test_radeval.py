"""The bridge against the real radeval, installed as the docs say. Only BLEU needs no weights."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from pycocoevalcap.bleu.bleu import Bleu

import medcycle
from medcycle.errors import InputError
from medcycle.harness.scoring.other_tools import INSTALL, SCORERS

WRITTEN = ["no pleural effusion or pneumothorax .", "", "the heart is mildly enlarged today ."]
TRUE = [
    "no pleural effusion or pneumothorax is seen .",
    "clear lungs .",
    "the heart is mildly enlarged .",
]
# From their source: building a scorer downloads its weights.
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
    folder, path = tmp_path_factory.mktemp("radeval"), Path(sys.executable).parent
    env = os.environ | {"PATH": f"{path}:{os.environ['PATH']}"}
    subprocess.run(INSTALL, shell=True, check=True, cwd=folder, env=env)
    return folder / "DIR/bin/python"


@pytest.mark.parametrize("scorer", sorted(SCORERS.keys() - {"radeval_bleu"}))
def test_a_scorer_starts_and_lacks_only_its_weights(python, scorer, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for name in ("HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    with pytest.raises(InputError, match=r"Cannot download the file|couldn't connect to"):
        medcycle.score(WRITTEN, TRUE, scorer=scorer, radeval=python)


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
