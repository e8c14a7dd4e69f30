"""A small table with every kind of entry."""

from medcycle.results.tables.headings import Gloss
from medcycle.results.tables.table import Cell, Column, Row, Table

NASTY = r"=[b]a_b & 5%\input{x}"
B1, METEOR, LIFT = (Column("phantom", metric) for metric in ("bleu_1", "meteor", "findings_lift"))
TABLE = Table(
    stem="t",
    title="T & U",
    caption="Synthetic.",
    provenance="Preset tiny.",
    baseline="full",
    labels={"loss.cm": Gloss("L_cm")},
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
        Row("constant", {B1: Cell(0.5), LIFT: Cell(-1e-9)}, kind="control", block="Controls"),
    ],
)
