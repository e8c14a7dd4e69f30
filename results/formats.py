"""A table for the terminal, as CSV and as LaTeX."""

import re
from collections.abc import Callable

import polars as pl
from rich import box
from rich.console import Group
from rich.table import Table as Grid
from rich.text import Text

from medcycle.results.tables import Row, Table
from medcycle.tabular import csv_text

HEADINGS = {
    **{f"bleu_{n}": f"B-{n}" for n in range(1, 5)},
    **{"meteor": "M", "rouge_l": "R-L", "cider": "CIDEr"},
    **{"ce_precision": "P", "ce_recall": "R", "ce_f1": "F1"},
    **{"findings_f1": "Findings F1", "findings_lift": "Lift"},
    **{"distinct_share": "Distinct", "copied_share": "Copied"},
}
UNRANKED = ("distinct_share", "copied_share")  # they describe the reports; more is not better
TERMINAL_ROWS = 20
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "},
    # At the start of a row, the line break before it would take these as its own arguments.
    **{"[": "{[}", "]": "{]}", "*": "{*}"},
}


def files(table: Table) -> dict[str, str]:
    """The text of each file, by the ending of its name."""
    texts = {".csv": csv(table), ".tex": latex(table)}
    if table.differences:
        texts[".differences.csv"] = csv_text(pl.DataFrame(table.differences))
    return texts


def csv(table: Table) -> str:
    """Full precision, under the names that YAML and MLflow use."""
    records = []
    for row in (*table.rows, *table.controls):
        record: dict[str, object] = {"row": row.name}
        record |= {name: row.settings.get(name) for name in table.settings}
        record["n"] = row.runs
        for metric in table.metrics:
            cell = row.cells.get(metric)
            record[metric] = cell.mean if cell else None
            record[f"{metric}_sd"] = cell.spread if cell else None
        records.append(record | {"signature": table.signature, "caption": table.caption})
    return csv_text(pl.DataFrame(records, infer_schema_length=None))


def latex(table: Table) -> str:
    """Needs booktabs, amssymb and graphicx."""

    def line(row: Row) -> str:
        settings = [_setting(row, name, r"\checkmark") for name in table.settings]
        scores = [
            _score(table, row, metric, r" $\pm$ ", lambda text: rf"\textbf{{{text}}}")
            for metric in table.metrics
        ]
        scores = ["--" if score == "-" else score.replace("-", "$-$") for score in scores]
        return " & ".join([_escaped(row.name), *settings, *_count(table, row), *scores]) + r" \\"

    headings = [
        rf"$L_{{{match[1]}}}$" if (match := re.fullmatch("L_([a-z]+)", text)) else _escaped(text)
        for text in _headings(table)
    ]
    lines = [
        r"% Needs \usepackage{booktabs,amssymb,graphicx}",
        *([f"% Signature: {table.signature}"] if table.signature else []),
        r"\begin{table}",
        r"\centering",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'c' * (len(headings) - 1)}}}",
        r"\toprule",
        " & ".join(headings) + r" \\",
        r"\midrule",
        *map(line, table.rows),
        *([r"\midrule", *map(line, table.controls)] if table.controls else []),
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\caption{{\textbf{{{_escaped(table.title)}.}} "
        + _escaped(" ".join([table.caption, *table.notes]))
        + "}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def terminal(table: Table, width: int) -> Group:
    """Columns that do not fit the width go on in another block, so no number is ever cut."""
    rows = [*table.rows[:TERMINAL_ROWS], *table.controls]
    cells = [
        [
            Text(row.name),
            *(Text(_setting(row, name, "✓")) for name in table.settings),
            *map(Text, _count(table, row)),
            *(
                Text.from_markup(_score(table, row, metric, "±", lambda text: f"[b]{text}[/b]"))
                for metric in table.metrics
            ),
        ]
        for row in rows
    ]
    names, *columns = zip(map(Text, _headings(table)), *cells, strict=True)
    blocks = [[names]]
    for column in columns:
        needed = sum(max(text.cell_len for text in c) + 2 for c in (*blocks[-1], column))
        if needed > width and len(blocks[-1]) > 1:
            blocks.append([names])
        blocks[-1].append(column)
    grids = []
    for block in blocks:
        grid = Grid(box=box.HORIZONTALS, padding=(0, 1, 0, 0), pad_edge=False)
        for i, column in enumerate(block):
            grid.add_column(column[0], justify="right" if i else "left", overflow="fold")
        for i, line in enumerate(list(zip(*block, strict=True))[1:], 1):
            grid.add_row(*line, end_section=i == len(rows) - len(table.controls))
        grids.append(grid)
    hidden = len(table.rows) - TERMINAL_ROWS
    footer = [
        *([f"{hidden} more rows are in the files."] if hidden > 0 else []),
        table.caption,
        *table.notes,
        *([f"Signature: {table.signature}"] if table.signature else []),
    ]
    return Group(Text(table.title, style="bold"), *grids, *map(Text, footer))


def _headings(table: Table) -> list[str]:
    metrics = [HEADINGS.get(metric, metric) for metric in table.metrics]
    return ["", *table.settings.values(), *(["n"] if table.test_set else []), *metrics]


def _count(table: Table, row: Row) -> list[str]:
    return ["" if row.runs is None else str(row.runs)] if table.test_set else []


def _setting(row: Row, name: str, tick: str) -> str:
    value = row.settings.get(name, False)
    return tick * value if isinstance(value, bool) else f"{value:.4g}"


def _score(table: Table, row: Row, metric: str, plus_minus: str, bold: Callable[[str], str]) -> str:
    """Three decimals. The best of the measured rows is bold, and ties as printed share that."""
    if (cell := row.cells.get(metric)) is None:
        return "-"
    text = f"{cell.mean:z.3f}"
    rivals = [round(other.cells[metric].mean, 3) for other in table.rows if metric in other.cells]
    ranked = len(rivals) > 1 and metric not in UNRANKED and row in table.rows
    if ranked and round(cell.mean, 3) == max(rivals):
        text = bold(text)
    return text if cell.spread is None else f"{text}{plus_minus}{cell.spread:.3f}"


def _escaped(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))
