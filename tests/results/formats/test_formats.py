import io
import re
import shutil
import subprocess
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console

from benchmarks.invented_runs import InventedStore
from benchmarks.tables import SPACES
from medcycle.results import store
from medcycle.results.formats import latex, plain
from medcycle.results.tables.table import Cell, Column, Row, Table, emphasis

NASTY = r"=[b]a_b & 5%\input{x}"
B1, METEOR, LIFT = (Column("phantom", metric) for metric in ("bleu_1", "meteor", "findings_lift"))
TABLE = Table(
    stem="t",
    title="T & U",
    caption="Synthetic.",
    labels={"loss.cm": "L_cm"},
    columns=[B1, METEOR, LIFT],
    rows=[
        Row(
            "full",
            {B1: Cell(0.3091, 0.01, scale="s"), METEOR: None, LIFT: Cell(0.2, scale="s")},
            {"loss.cm": True},
            n=2,
        ),
        Row(
            NASTY,
            {B1: Cell(0.3094, scale="s"), LIFT: Cell(-0.0126, None, (-0.1, 0.05), True, "s")},
            {"loss.cm": False},
            n=1,
            notes=["One failed."],
        ),
        Row("constant", {B1: Cell(0.5), LIFT: Cell(-1e-9)}, kind="control"),
    ],
)


def test_latex_has_ticks_three_decimals_shared_bold_and_escaped_text():
    lines = latex.latex(TABLE).splitlines()
    assert lines[lines.index(r"\toprule") + 3 : lines.index(r"\bottomrule")] == [
        r" & $L_{cm}$ & n & B-1 & M & Lift & Notes \\",
        r"\midrule",
        r"full & \checkmark{} & 2 & \textbf{0.309}{\scriptsize \,$\pm$\,0.010} & -- "
        r"& \textbf{0.200} &  \\",
        r"={[}b{]}a\_b \& 5\%\textbackslash{}input\{x\} &  & 1 & \textbf{0.309} &  "
        r"& $-$0.013$^*$ & a \\[-3pt]",
        r" &  &  &  &  & {\scriptsize [$-$0.100, 0.050]} &  \\",
        r"\midrule",
        r"\multicolumn{2}{l}{constant} &  & 0.500 &  & 0.000 &  \\",
    ]
    assert r"(a) One failed.\par" in lines


def test_csv_keeps_full_precision_and_leaves_the_unmeasured_empty():
    table = pl.read_csv(plain.csv(TABLE).encode())
    names = ["row", "loss.cm", "n", "bleu_1", "bleu_1_sd", "meteor", "findings_lift_low"]
    assert table.select(names).rows() == [
        ("full", True, 2, 0.3091, 0.01, None, None),
        (f"'{NASTY}", False, 1, 0.3094, None, None, -0.1),
        ("constant", None, None, 0.5, None, None, None),
    ]
    assert pl.read_csv(plain.cells_csv([TABLE]).encode())["row"][2] == f"'{NASTY}"


@given(st.text(st.sampled_from("ab_*`[]()<>|&\\#~$!-+1. \n;"), min_size=1))
def test_a_name_in_markdown_is_read_back_as_it_was(name):
    table = replace(TABLE, rows=[Row(name, {B1: Cell(0.1)})], notes=[name])
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(plain.markdown(table))
    start = [token.type for token in tokens].index("td_open")
    for token in (tokens[start + 1], tokens[-2]) if name.strip() else ():
        assert [(c.type, c.content) for c in token.children] == [("text", " ".join(name.split()))]


@pytest.mark.parametrize("width", [40, 50, 80])
def test_a_narrow_terminal_cuts_no_number(width):
    console = Console(file=io.StringIO(), width=width)
    console.print(plain.terminal(TABLE, width))
    for text in ("0.309±0.010", "-0.013*", "0.200", "✓", NASTY):
        assert text in console.file.getvalue()


@pytest.mark.parametrize(
    ("values", "scales", "bold", "underlined"),
    [
        ([0.1, 0.3, 0.2], "sss", {1}, {2}),
        ([0.3001, 0.2996, 0.2, 0.2, 0.1], "sssss", {0, 1}, {2, 3}),
        ([0.1, 0.2], "ss", {1}, set()),
        ([0.1, 0.2, 0.9], "sst", {1}, set()),
        ([0.9], "s", set(), set()),
    ],
)
def test_ties_share_their_mark_and_scales_do_not_compete(values, scales, bold, underlined):
    rows = [Row("", {B1: Cell(x, scale=s)}) for x, s in zip(values, scales, strict=True)]
    assert emphasis(replace(TABLE, rows=rows), B1) == (bold, underlined)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_table_compiles_with_real_latex(tmp_path, tables_of):
    runs = InventedStore({"mimic_cxr": 12, "iu_xray": 12})
    for space in SPACES:
        runs.paper_sweep(space, seeds=1, settings={"score.protocol": "paper"})
    runs.search("search", 25, {0: 0.5})
    awkward = NASTY + '\n#$^~<>|*"`--' + "".join(map(chr, range(0x7F, 0x400))) + "肺😀"
    names = [awkward[i : i + 30] for i in range(0, len(awkward), 30)]
    sweep = runs.sweep(NASTY, {name: {} for name in names}, tags={store.DATA: awkward[:200]})
    runs.trial(sweep, names[0], 0.5, status="FAILED", tags={store.CAUSE: awkward})
    for name in names[1:]:
        runs.trial(sweep, name, 0.5)
    tables = list(tables_of(runs).values())
    assert len(tables) == 9 * 3 + 1 + 2 * (len(SPACES) + 2) + 1

    for i, table in enumerate(tables):
        (tmp_path / f"t{i}.tex").write_text(latex.latex(table), "utf-8")
    inputs = "".join(rf"\input{{t{i}}}\clearpage" for i in range(len(tables)))
    own = rf"\documentclass{{article}}{latex.PACKAGES}\begin{{document}}{inputs}\end{{document}}"
    for name, text in (("own", own), ("all", latex.document(tables))):
        (tmp_path / f"{name}.tex").write_text(text, "utf-8")
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", name]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stdout[-2000:]
    log = (tmp_path / "all.log").read_text("latin-1")
    assert not re.findall("Float too large|Missing character", log)
    assert int(re.search(r"\((\d+) pages", log)[1]) > len(tables)  # the long ones go on
