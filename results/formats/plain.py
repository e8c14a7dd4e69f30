"""Tables as CSV, as Markdown and for the terminal."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from functools import lru_cache

import polars as pl
from rich import box
from rich.console import Group
from rich.table import Table as Grid
from rich.text import Text

from medcycle.results import store
from medcycle.results.formats.layout import Printed, lay_out
from medcycle.results.recorded.readers import Run
from medcycle.results.tables.measurements import set_name
from medcycle.results.tables.table import Cell, Table, Verdict
from medcycle.tabular import csv_text

TRACED_TAGS = {
    **{"commit": store.COMMIT, "uncommitted_changes": "medcycle.uncommitted_changes"},
    **{"code": store.CODE, "data_fingerprint": store.FINGERPRINT},
}


def csv(table: Table) -> str:
    """Full precision, under the names that YAML and MLflow use."""
    several = len({column.group for column in table.columns}) > 1
    measured = any(row.kind != "published" for row in table.rows)
    columns: dict[str, list] = {"row": [row.name for row in table.rows]}
    columns |= {key: [row.labels.get(key) for row in table.rows] for key in table.labels}
    columns["n"] = [row.n for row in table.rows]
    for column in table.columns:
        name = f"{column.group}/{column.metric}" if several else column.metric
        figures = [_figures(row.cells.get(column)) for row in table.rows]
        columns[name] = [cell["value"] for cell in figures]
        for part in ("sd", "low", "high") if measured else ():
            columns[f"{name}_{part}"] = [cell[part] for cell in figures]
    columns["kind"] = [row.kind for row in table.rows]
    columns["notes"] = [" ".join(row.notes) or None for row in table.rows]
    columns["signature"] = [
        table.signature if row.kind != "published" else None for row in table.rows
    ]
    columns["caption"] = [table.caption] * len(table.rows)
    return csv_text(pl.DataFrame(columns, strict=False))


def cells_csv(tables: Sequence[Table]) -> str:
    """One line for each figure, with the runs or the paper that it comes from."""
    return csv_text(pl.DataFrame([c for t in tables for c in _cells(t)], infer_schema_length=None))


def differences_csv(table: Table) -> str:
    return csv_text(pl.DataFrame(table.differences))


def claims_csv(tables: Sequence[Table]) -> str:
    lines = [{"table": t.stem, "sweep": t.sweep, **asdict(v)} for t in tables for v in t.verdicts]
    names = ["table", "sweep", *(field.name for field in fields(Verdict))]
    return csv_text(pl.DataFrame(lines, schema=dict.fromkeys(names, pl.String)))


def _figures(cell: Cell | None) -> dict[str, float | None]:
    low, high = (cell and cell.interval) or (None, None)
    value, spread = (float(cell.mean), cell.spread) if cell else (None, None)
    return {"value": value, "sd": spread, "low": low, "high": high}


def _cells(table: Table) -> Iterator[dict[str, object]]:
    for number, row in enumerate(table.rows, 1):
        for column in table.columns:
            if not (cell := row.cells.get(column)):
                continue
            yield {
                **{"table": table.stem, "line": number, "row": row.name, "kind": row.kind},
                **{"test_set": column.group, "metric": column.metric, **_figures(cell)},
                "separated": cell.separated if row.kind == "measured" else None,
                "sweep": table.sweep if cell.runs else None,
                **_trace(tuple(cell.runs), column.group),
                "published_in": table.source if row.kind in ("published", "difference") else None,
            }


@lru_cache(maxsize=8)
def _trace(runs: Sequence[Run], test_set: str) -> dict[str, str | None]:
    tags = TRACED_TAGS | {"signature": store.signature_tag(test_set)}
    values = {
        "run_ids": [run.id for run in runs],
        "seeds": [run.params.get("seed", "") for run in runs],
        **{name: [run.tags.get(tag, "") for run in runs] for name, tag in tags.items()},
    }
    return {name: " ".join(dict.fromkeys(found)) or None for name, found in values.items()}


def markdown(table: Table) -> str:
    layout = lay_out(table)
    lines = [
        [_markdown_text(heading) for heading in layout.flat_headings()],
        [":--", *[":-:"] * (len(layout.headings) - 1)],
        *(
            [text for entry in line for text in (_markdown_entry(entry), *[""] * (entry.span - 1))]
            for section in layout.sections
            for line in section
        ),
    ]
    groups = [group.text for group in layout.groups if group.text]
    scored_on = f"Scored on {groups[0]}. " if len(groups) == 1 else ""
    claims = [
        f"- {_markdown_text(f'{v.claim}, on {set_name(v.test_set)}')}: **{v.verdict}** "
        f"({_markdown_text(v.evidence)})"
        for v in table.verdicts
    ]
    paragraphs = [
        f"## {_markdown_text(table.title)}",
        "\n".join(f"| {' | '.join(line)} |" for line in lines),
        _markdown_text(scored_on + layout.caption),
        *map(_markdown_text, layout.notes),
        "\n".join(claims),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _markdown_text(text: str) -> str:
    """An underscore inside a word is never emphasis, so names stay readable as they are."""
    special = r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])|^[-+]"
    line = re.sub(special, r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", line)  # it would start a list


def _markdown_entry(entry: Printed) -> str:
    text = entry.text if entry.number else _markdown_text(entry.text)
    if entry.bold:
        text = f"**{text}**"
    if entry.underlined:
        text = f"<ins>{text}</ins>"  # GitHub drops <u>
    text += r"\*" * entry.separated + (entry.spread and f" ± {entry.spread}")
    return text + (entry.interval and f" {entry.interval}")


def terminal(table: Table, width: int) -> Group:
    """Columns that do not fit the width go on in another block, so no number is ever cut."""
    layout = lay_out(table)
    lines = [
        [text for entry in line for text in (_terminal_entry(entry), *[Text()] * (entry.span - 1))]
        for section in layout.sections
        for line in section
    ]
    ends = {sum(map(len, layout.sections[: i + 1])) for i in range(len(layout.sections))}
    names, *columns = zip(map(Text, layout.flat_headings()), *lines, strict=True)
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
            grid.add_row(*line, end_section=i in ends)
        grids.append(grid)
    footer = [
        table.caption,
        *layout.notes,
        *([f"Signature: {table.signature}"] if table.signature else []),
    ]
    groups = ", ".join(group.text for group in layout.groups if group.text)
    return Group(Text(f"{table.title} | {groups}", style="bold"), *grids, *map(Text, footer))


def _terminal_entry(entry: Printed) -> Text:
    tail = "*" * entry.separated + (entry.spread and f"±{entry.spread}")
    return Text.assemble((entry.text, "bold" if entry.bold else ""), tail)
