import io

import polars as pl
import pytest
from rich.console import Console

from medcycle.results import formats
from medcycle.results.tables import Cell, Row, Table

NASTY = r"=[b]a_b & 5%\input{x}"
TABLE = Table(
    title="T & U",
    caption="Synthetic.",
    test_set="phantom",
    settings={"loss.cm": "L_cm"},
    metrics=["bleu_1", "meteor", "findings_lift"],
    rows=[
        Row(
            "full", {"loss.cm": True}, 2, {"bleu_1": Cell(0.3091, 0.01), "findings_lift": Cell(0.2)}
        ),
        Row(NASTY, {"loss.cm": False}, 1, {"bleu_1": Cell(0.3094), "findings_lift": Cell(-0.0126)}),
    ],
    controls=[Row("constant", {}, None, {"bleu_1": Cell(0.5), "findings_lift": Cell(-1e-9)})],
)


def test_latex_has_ticks_three_decimals_shared_bold_and_escaped_text():
    lines = formats.latex(TABLE).splitlines()
    assert lines[lines.index(r"\toprule") + 1 : lines.index(r"\bottomrule")] == [
        r" & $L_{cm}$ & n & B-1 & M & Lift \\",
        r"\midrule",
        r"full & \checkmark & 2 & \textbf{0.309} $\pm$ 0.010 & -- & \textbf{0.200} \\",
        r"={[}b{]}a\_b \& 5\%\textbackslash{}input\{x\} &  & 1 & \textbf{0.309} & -- & $-$0.013 \\",
        r"\midrule",
        r"constant &  &  & 0.500 & -- & 0.000 \\",
    ]
    assert r"\caption{\textbf{T \& U.} Synthetic.}" in lines


def test_csv_keeps_full_precision_and_leaves_the_unmeasured_empty():
    table = pl.read_csv(formats.csv(TABLE).encode())
    assert table.select("row", "loss.cm", "n", "bleu_1", "bleu_1_sd", "meteor").rows() == [
        ("full", True, 2, 0.3091, 0.01, None),
        (f"'{NASTY}", False, 1, 0.3094, None, None),
        ("constant", None, None, 0.5, None, None),
    ]


@pytest.mark.parametrize("width", [40, 50, 80])
def test_a_narrow_terminal_cuts_no_number(width):
    console = Console(file=io.StringIO(), width=width)
    console.print(formats.terminal(TABLE, width))
    for text in ("0.309±0.010", "-0.013", "0.200", "✓", NASTY):
        assert text in console.file.getvalue()
