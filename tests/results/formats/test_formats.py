import io
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console

from medcycle.harness.plan.space import load_space
from medcycle.results.formats import plain
from medcycle.results.formats.html import ROOM, templates
from medcycle.results.formats.layout import lay_out
from medcycle.results.formats.terminal import terminal
from medcycle.results.tables.table import Cell, Row, emphasis
from tests.results.formats.example import B1, LIFT, NASTY, TABLE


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
    table = replace(TABLE, rows=[Row(name, {B1: Cell(0.1)})], notes=[name], provenance="")
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(plain.markdown(table))
    start = [token.type for token in tokens].index("td_open")
    for token in (tokens[start + 1], tokens[-5]) if name.strip() else ():
        assert [(c.type, c.content) for c in token.children] == [("text", " ".join(name.split()))]


@pytest.mark.parametrize("width", [40, 50, 80])
def test_a_narrow_terminal_cuts_no_number(width):
    console = Console(file=io.StringIO(), width=width)
    console.print(terminal([TABLE], width))
    for text in ("0.309", "±0.010", "-0.013*", "0.200", "✓", NASTY):
        assert text in console.file.getvalue()


@pytest.mark.parametrize(
    ("values", "scales", "bold", "underlined"),
    [
        ([0.1, 0.3, 0.2], "sss", {1}, {2}),
        ([0.3001, 0.2996, 0.2, 0.2, 0.1], "sssss", {0, 1}, {2, 3}),
        ([0.1, 0.2], "ss", {1}, set()),
        ([0.1, 0.2, 0.9], "sst", {1}, set()),
        ([0.9], "s", set(), set()),
        ([0.0001, 0.0, 0.0], "sss", set(), set()),
        ([0.2, 0.0, -0.1], "sss", {0}, set()),
        ([0.5, 0.5], "ss", set(), set()),
    ],
)
def test_ties_share_their_mark_and_scales_do_not_compete(values, scales, bold, underlined):
    rows = [Row("", {B1: Cell(x, scale=s)}) for x, s in zip(values, scales, strict=True)]
    assert emphasis(replace(TABLE, rows=rows), B1) == (bold, underlined)


def test_the_legend_explains_only_the_marks_that_are_there():
    assert list(lay_out(TABLE).legend) == ["spread", "interval", "bold", "separated"]
    bare = replace(TABLE, rows=[Row("full", {LIFT: Cell(0.2, scale="s")}, n=1)])
    assert lay_out(bare).legend == {"spread": "One seed per row."}


def test_the_first_commands_table_fits_100_columns_in_one_block(runs, tables_of):
    metrics = load_space("ablation_losses")[1].table.metrics
    runs.paper_sweep("ablation_losses", seeds=3, metrics=metrics)
    table = tables_of(runs)["ablation_losses"]
    assert "Distinct" in terminal([table], 140).plain
    first, second = templates().globals["blocks"](lay_out(table), ROOM)
    assert (first.headings[-1].text, second.headings[-2].text) == ("Text F1", "Distinct")
    lines = terminal([table], 100).plain.splitlines()
    assert any(line.startswith("Text F1:") for line in lines)
    rules = [len(line) for line in lines if line.startswith("─")]
    assert len(rules) == 4 and max(rules) <= 100
    assert lines[lines.index("Controls") + 1].startswith("best constant")


def test_what_two_tables_share_is_said_once():
    text = terminal([replace(TABLE, notes=["Poor reports."])] * 2, 100).plain
    assert [text.count(words) for words in ("T & U", "Poor reports.", "Preset tiny.")] == [2, 1, 1]
