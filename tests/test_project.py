import re
import shlex
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import yaml
from typer.main import get_command

from medcycle.harness.cli import app
from medcycle.harness.disk.source import Source
from medcycle.model.methods import build_config, method_names
from medcycle.results.store import parameter_text

ROOT = Path(__file__).parents[1]


def settings_rows(method):
    return [
        f"| `{name}` | {f'`{parameter_text(value)}`' * (value != '')} | {field.metadata['doc']} |"
        for name, field, value in build_config({"method": method}).walk()
    ]


def test_the_tables_of_settings_are_what_the_code_declares():
    shared = settings_rows("medcycle")
    own = ([row for row in settings_rows(name) if row not in shared] for name in method_names())
    for rows in (shared, *own):
        table = "\n".join(rows)
        assert table in (ROOT / "docs/settings.md").read_text(), f"docs/settings.md needs:\n{table}"


def test_the_manuals_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            text = (page.parent / (file or page)).read_text(errors="replace")  # or a picture
            headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert anchor in ("", *anchors), f"{page.name} links to {file}#{anchor}"


def test_the_kuberay_jobs_entrypoint_is_a_command_that_we_accept():
    job = yaml.safe_load((ROOT / "deploy/kuberay.yaml").read_text())["spec"]
    program, name, *flags = shlex.split(job["entrypoint"])
    given = get_command(app).commands[name].make_context(name, flags).params
    assert (program, given["resume"], given["address"]) == ("medcycle", True, "auto")
    assert job["rayClusterSpec"]["rayVersion"] == version("ray")
    assert job["rayClusterSpec"]["authOptions"] == {"mode": "token"}


def test_one_word_names_one_type():
    names = Counter(
        name
        for top in ("harness", "medcycle", "model", "results")
        for file in (ROOT / top).rglob("*.py")
        for name in re.findall(r"^class ([A-Z]\w*)", file.read_text(), re.MULTILINE)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_only_what_decides_a_checkpoint_changes_the_reuse_key():
    source = Source.running()

    def changes(file, old, new):
        assert old in source.files[file]
        edited = Source({**source.files, file: source.files[file].replace(old, new)})
        return edited.code_digest != source.code_digest

    assert not changes("harness/commands/options.py", b"Training reports.", b"Reports.")
    assert not changes("model/config/trial.py", b"Adam's learning rate", b"The step size")
    assert not changes("model/medcycle/losses.py", b"Eq. 1", b"Equation 1")
    assert changes("model/medcycle/losses.py", b") / 2", b") / 3")
    assert changes("model/data/pseudo_reports.yaml", b"effusion", b"fluid")
    assert changes("harness/trial/run.py", b"manual_seed(config.seed)", b"manual_seed(0)")


def test_the_manual_shows_the_examples_as_they_are():
    for file in ROOT.glob("examples/*.py"):
        assert file.read_text().split('"""\n\n', 1)[1] in (ROOT / "docs/plugins.md").read_text()
