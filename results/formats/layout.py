"""A table as lines of printable entries, which LaTeX, Markdown, HTML and the terminal share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count, groupby, product
from string import ascii_lowercase

from medcycle.results.tables.measurements import set_name
from medcycle.results.tables.table import Cell, Label, Row, Table, emphasis

DASH, TICK = "\N{EN DASH}", "✓"


@dataclass(frozen=True)
class Printed:
    text: str = ""
    span: int = 1
    number: bool = False
    bold: bool = False
    underlined: bool = False
    separated: bool = False
    spread: str = ""
    interval: str = ""


@dataclass(frozen=True)
class Grid:
    groups: list[Printed]  # the line above the headings
    headings: list[Printed]
    sections: list[list[list[Printed]]]  # lines, between rules
    caption: str
    notes: list[str]

    def flat_headings(self) -> list[str]:
        """For formats with one line of headings. A lone group is left to the caption."""
        groups = [group.text for group in self.groups for _ in range(group.span)]
        several = len(set(groups) - {""}) > 1
        return [
            f"{group} {heading.text}".strip() if several else heading.text
            for group, heading in zip(groups, self.headings, strict=True)
        ]


@lru_cache(maxsize=256)  # each format asks for it, and so does each document
def lay_out(table: Table) -> Grid:
    rows = table.rows[: table.shown]
    letters = dict(zip(dict.fromkeys(n for r in rows for n in r.notes), _letters(), strict=False))
    names = [] if table.name_heading is None else [table.name_heading]
    counted = any(row.n is not None for row in rows)
    left = [*names, *table.labels.values(), *["Source" if table.side_by_side else "n"] * counted]
    right = ["Notes"] if letters else []
    marked = {column: emphasis(table, column) for column in table.columns}

    sections: list[list[list[Printed]]] = []
    for i, row in enumerate(rows):
        above = rows[i - 1] if i else None
        if above is None or _section(table, above) != _section(table, row):
            sections.append([])
            above = None
        if row.kind == "control":
            line = [Printed(row.name, span=len(names) + len(table.labels))]
        else:
            same_name = above is not None and above.name == row.name
            continued = same_name and above is not None and above.labels == row.labels
            line = [Printed("" if same_name else row.name) for _ in names]
            line += [_label(None if continued else row.labels.get(key)) for key in table.labels]
        line += [Printed(_count(table, row))] * counted
        for column in table.columns:
            bold, underlined = (i in chosen for chosen in marked[column])
            entry = _score(table, row, row.cells[column]) if column in row.cells else Printed()
            line.append(replace(entry, bold=bold, underlined=underlined))
        line += [Printed(", ".join(sorted(letters[note] for note in row.notes))) for _ in right]
        sections[-1].append(line)

    groups = [
        Printed(set_name(group), span=len(list(columns)))
        for group, columns in groupby(table.columns, lambda column: column.group)
    ]
    metrics = [table.heading(column.metric) for column in table.columns]
    hidden = len(table.rows) - len(rows)
    entries = [entry for section in sections for line in section for entry in line]
    return Grid(
        groups=[Printed(span=len(left)), *groups, *(Printed() for _ in right)],
        headings=[Printed(text) for text in (*left, *metrics, *right)],
        sections=sections,
        caption=" ".join([table.caption, *_legend(table, entries)]),
        notes=[
            *(f"({letter}) {note}" for note, letter in letters.items()),
            *([f"{hidden} more rows are in the CSV file."] if hidden else []),
            *table.notes,
        ],
    )


def _section(table: Table, row: Row) -> object:
    if row.kind == "control":
        return None
    if table.side_by_side and any(r.n is not None and r.name == row.name for r in table.rows):
        return row.name, row.labels
    return row.block


def _letters() -> Iterator[str]:
    for length in count(1):
        yield from map("".join, product(ascii_lowercase, repeat=length))


def _label(value: Label) -> Printed:
    if isinstance(value, bool):
        return Printed(TICK * value)
    if isinstance(value, float):
        return Printed(f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}", number=True)
    return Printed("" if value is None else str(value))


def _count(table: Table, row: Row) -> str:
    if row.kind in ("published", "difference"):
        return row.kind
    if row.n is None:
        return ""
    return f"measured, n = {row.n}" if table.side_by_side else str(row.n)


def _score(table: Table, row: Row, cell: Cell | None) -> Printed:
    if cell is None:
        return Printed(DASH)
    form = f"z.{table.decimals}f"
    return Printed(
        format(cell.mean, "+" * (row.kind == "difference") + form),
        number=True,
        separated=cell.separated,
        spread="" if cell.spread is None else format(cell.spread, form),
        interval=f"[{cell.interval[0]:{form}}, {cell.interval[1]:{form}}]" if cell.interval else "",
    )


def _legend(table: Table, entries: list[Printed]) -> Iterator[str]:
    if any(entry.interval for entry in entries):
        yield "Intervals are 95%, over the test set and, where n > 1, the seeds."
    if any(entry.bold for entry in entries):
        yield "Bold is the best" + (" of its block." if table.ranks_blocks_apart else ".")
    if any(entry.underlined for entry in entries):
        which = "best unpaired" if table.underlines_unpaired else "second best"
        yield f"Underlined is the {which}."
    if {"measured", "published"} <= {row.kind for row in table.rows}:
        yield "Measured and published figures are ranked apart."
    if any(row.kind == "difference" for row in table.rows):
        yield "A difference is measured minus published."
