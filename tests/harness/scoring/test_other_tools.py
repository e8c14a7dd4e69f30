"""Other tools' scores. `acceptance/test_radeval.py` has the real radeval; here is a stand-in."""

import json
import venv
from pathlib import Path

import polars as pl
import pytest

import medcycle
from medcycle.errors import InputError

WRITTEN = ["No effusion.", "Left opacity, é.", "No effusion."]
TRUE = ["The lungs are clear.", "Right opacity.", "The lungs are clear."]
STAND_IN = """
KEYS = {"radcliq": "radcliq_v1", "radgraph": "radgraph_partial"}

class RadEval:
    def __init__(self, metrics, per_sample, show_progress):
        from RadEval import KEYS  # by the package's former name, as its RadGraph does
        print("Loading")
        self.key = KEYS[metrics[0]]

    def __call__(self, refs, hyps):
        if "Crash." in hyps:
            raise MemoryError("No room.")
        values = [len(hyp) - 10 * len(ref) for ref, hyp in zip(refs, hyps)]
        return {self.key: values[1:] if "Drop." in hyps else values}
"""


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    venv.create(folder := tmp_path_factory.mktemp("a b"), symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "radeval.py").write_text(STAND_IN)
    (packages / "radeval-9.dist-info").mkdir()
    (packages / "radeval-9.dist-info/METADATA").write_text("Name: radeval\nVersion: 9\n")
    return folder


def test_a_scorer_has_a_mean_an_interval_and_a_signature(environment, no_java):
    card = medcycle.score(WRITTEN, TRUE, scorer=["RadGraph_F1", "radcliq"], radeval=environment)
    assert card["metrics"]["radcliq"] == pytest.approx((40 - 540) / 3)
    assert card["intervals"]["radgraph_f1"] == [12 - 200, 16 - 140]
    assert "|radcliq:radeval-9|radgraph_f1:radeval-9|" in card["signature"]
    assert "radcliq" not in medcycle.score(WRITTEN, TRUE)["metrics"]


@pytest.mark.parametrize(
    ("first", "flags", "message"),
    [
        ("Crash.", {}, "MemoryError: No room"),
        ("Drop.", {}, "2 finite numbers for 3 reports"),
        ("", {"scorer": "green"}, "(?s)status 1.*KeyError"),
        ("", {"scorer": "radclic"}, "Did you mean 'radcliq'"),
        ("", {"radeval": None}, "needs --radeval"),
        ("", {"radeval": "nowhere"}, "cannot run"),
    ],
)
def test_a_scorer_that_fails_says_why(environment, no_java, first, flags, message):
    with pytest.raises(InputError, match=message):
        given = {"scorer": "radcliq", "radeval": environment} | flags
        medcycle.score([first, *WRITTEN[1:]], TRUE, **given)


def test_a_wrapper_that_prints_a_banner_is_refused(tmp_path, no_java):
    (script := tmp_path / "python").write_text("#!/bin/sh\necho Welcome\n")
    script.chmod(0o755)
    with pytest.raises(InputError, match="printed 'Welcome"):
        medcycle.score(WRITTEN, TRUE, scorer="radcliq", radeval=script)


@pytest.fixture
def imported(tmp_path, no_java):
    def score(text, **flags):
        (file := tmp_path / "scores.csv").write_text(text)
        ids, patients = ["s1", "s2", "s3"], ["a", "a", "b"]
        return medcycle.score(WRITTEN, TRUE, ids=ids, patients=patients, scores=file, **flags)

    return score


@pytest.mark.parametrize(
    "text",
    [
        ",study_id,My Score,note\n0,3,0.9,x\n1,1,0.1,y\n2,2,0.2,z",
        "Export\nID;my-score\n1,0;0,1\n\n2,0;0,2\n3,0;0,9".replace(",0;", ".0;"),
        pl.DataFrame(
            {"report": WRITTEN, "reference": TRUE, "my_score": [0.1, 0.2, 0.9]}
        ).write_csv(),
        "id,my_score\n1,0.1\n2,0.2\n3,0.9\nTotal,1.2\nmean:,0.4\n,0.4",
        'id,report,my_score\n1,No effusion.,0.1\n2,"Left opacity, é.",0.2\n'
        "3,No effusion.,0.9\n,Average,0.4",
        pl.DataFrame(
            {
                "report": [*WRITTEN, "Average"],
                "reference": [*TRUE, None],
                "my_score": [0.1, 0.2, 0.9, 0.4],
            }
        ).write_csv(),
    ],
)
def test_imported_scores_go_to_their_own_reports(imported, text):
    card = imported(text)
    assert card["metrics"]["my_score"] == pytest.approx(0.4)
    assert card["intervals"]["my_score"] == pytest.approx([0.15, 0.9])
    assert "|my_score:imported|versions" in card["signature"]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("id,x\n1,1\n2,1", {}, "lacks the id s3"),
        ("id,x\n1,1\n2,1\n3,1\n3,2", {}, "repeats the id 3"),
        ("id,x\n1,1\n2,\n3,1", {}, "an empty cell under x"),
        ("id,x\n1,1\n2,inf\n3,1", {}, "'inf' under x"),
        ("id,x\n1,a\n2,b\n3,c", {}, "no column of numbers"),
        ("id,BLEU-4\n1,1\n2,1\n3,1", {}, "named bleu_4"),
        ("id,x\n1,1\n2,1\n3,1", {"cost": "y"}, "--cost"),
        ("id,report,x\n1,A.,1\n2,B.,1\n3,C.,1", {}, "other reports"),
        ("report,reference,x\nA.,B.,1", {}, "No --scores file with x"),
        ("x\n1\n2\n3", {}, "no column 'id'"),
    ],
)
def test_scores_that_may_be_of_other_reports_are_refused(imported, text, flags, message):
    with pytest.raises(InputError, match=message):
        imported(text, **flags)


def test_they_are_columns_and_are_tested_with_a_costs_direction(sweep, cli, environment):
    assert sweep("arms: {a: {}, b: {method: r2gen_cmn}}\nseeds: 1")[0].returncode == 0
    flags = ["--scorer", "radcliq", "--radeval", environment, "--cost", "Errors"]
    files = sorted(Path("runs").rglob("test/iu_xray/reports.csv"))
    for number, file in enumerate(files):
        table = pl.read_csv(file).with_columns(Errors=pl.col("report").str.len_chars() + 2)
        table.reverse().write_csv(f"{number}.csv")
        flags += ["--scores", f"{number}.csv"]
    done = cli("evaluate", "mine", "--name", "again", *flags)
    assert done.returncode == 0, done.stderr
    table = pl.read_csv("runs/tables/again.csv")
    assert table["pairs.share"].to_list()[:2] == [False, True]
    assert sorted(table["errors"][:2]) == sorted(
        pl.read_csv(f"{n}.csv")["Errors"].mean() for n in "01"
    )
    assert table["errors_high"][:2].min() > 1 and table["radcliq_high"][:2].max() < 0
    text = Path("runs/tables/again.md").read_text()
    assert "Paired" in text and "Lower is better in RadCliQ, errors." in text
    for name in ("errors", "radcliq"):
        lower, higher = sorted(table[name][:2])
        assert f"**{lower:.3f}" in text and f"**{higher:.3f}" not in text
    assert {"errors", "radcliq"} <= set(pl.read_csv("runs/tables/again.differences.csv")["metric"])

    both = ["--predictions", files[0], "--references", files[0], "--json", *flags]
    cards = [
        json.loads(cli("score", *both, "--against", f"mine/{arm}-seed0").stdout) for arm in "ab"
    ]
    differences = sorted(abs(card["against"]["tests"]["errors"]["difference"]) for card in cards)
    assert differences == pytest.approx([0, abs(table["errors"][0] - table["errors"][1])])
