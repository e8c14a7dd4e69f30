"""Shared code does not ask which method it serves."""

import ast
import re
from pathlib import Path

import pytest

from medcycle.model.config.decoding import DecoderConfig
from medcycle.model.methods import BUILT_IN, build_config

ROOT = Path(__file__).parents[2]
METHODS = "|".join(BUILT_IN)
# A method's own code, the list of methods, and the command for KGAE's graph.
NOT_SHARED = re.compile(rf"model/({METHODS})(/|\.py)|model/methods\.py|harness/.*graphs?\.py")
# The linear control is built from compose, whichever method it is compared with.
METHODS_MODULE = re.compile(rf"medcycle\.model\.({METHODS})\b(?!\.controls)")
OWN_SETTINGS = {name for method in BUILT_IN for name in build_config({"method": method}).flat()}
OWN_SETTINGS -= DecoderConfig().flat().keys()


def mentions(source):
    """Lists where code imports a method, or names a method or one of a method's own settings.

    `medcycle` is the program's name too, so it counts only in a statement about a method.
    """
    found = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            modules = [f"{node.module}.{alias.name}" for alias in node.names]
            found += filter(METHODS_MODULE.match, modules)
        elif isinstance(node, ast.Constant):
            if node.value in OWN_SETTINGS | {*BUILT_IN} - {"medcycle"}:
                found.append(node.value)
        elif isinstance(node, ast.Attribute):
            _, read_from_config, name = ast.unparse(node).rpartition("config.")
            if read_from_config and name in OWN_SETTINGS:
                found.append(name)
        elif isinstance(node, ast.Compare | ast.Assign | ast.AnnAssign):
            code = ast.unparse(node)
            if "'medcycle'" in code and "method" in code.lower():
                found.append(code)
    return found


def test_shared_code_names_no_method():
    files = [file for top in ("harness", "model") for file in (ROOT / top).rglob("*.py")]
    names = [file.relative_to(ROOT).as_posix() for file in files]
    found = {n: mentions((ROOT / n).read_text()) for n in names if not NOT_SHARED.match(n)}
    assert len(found) > 50
    assert {name: own for name, own in found.items() if own} == {}


@pytest.mark.parametrize(
    "code",
    [
        "idle = settings['method'] == 'compose'",
        "if self.method != 'medcycle': pass",
        "method: str = setting('medcycle', 'The method to train')",
        "config.flat().get('decoder.language_epochs')",
        "FILES = ('image.weights', 'graph.file')",
        "if trial.config.text.cues: pass",
        "from medcycle.model.kgae.graph import Graph",
        "from medcycle.model import medrat",
    ],
)
def test_each_way_of_naming_a_method_is_noticed(code):
    assert mentions(code)
