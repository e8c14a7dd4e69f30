"""A table as lines of printable entries, which LaTeX, Markdown, HTML and the terminal share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count, groupby, product
from string import ascii_lowercase
from typing import Literal

from medcycle.results.tables.headings import metric_meaning, set_name
from medcycle.results.tables.table import Cell, Label, Row, Table, emphasis

DASH, TICK = "\N{EN DASH}", "✓"


@dataclass(frozen=True)
class Printed:
    text: str = ""
    span: int = 1
    number: bool = False
    letters: int = 12  # on a line, in a format that wraps
    bold: bool = False
    underlined: bool = False
    separated: bool = False
    spread: str = ""
    interval: str = ""


@dataclass(frozen=True)
class Heading:
    text: str
    role: Literal["name", "label", "source", "marks", "score"]
    group: str = ""
    meaning: str = ""


@dataclass(frozen=True)
class Line:
    row: Row
    entries: list[Printed]  # one for each heading


@dataclass(frozen=True)
class RowGroup:
    title: str
    lines: list[Line]


@dataclass(frozen=True)
class Grid:
    headings: list[Heading]
    sections: list[RowGroup]  # between rules
    legend: dict[str, str]  # by the mark that it explains, since a format may not show them all
    footnotes: list[str]

    @property
    def lines(self) -> list[Line]:
        return [line for section in self.sections for line in section.lines]

    def groups(self) -> list[Printed]:
        """The line above the headings."""
        runs = groupby(heading.group for heading in self.headings)
        return [Printed(group, span=len(list(members))) for group, members in runs]

    def flat_headings(self) -> list[str]:
        """For formats with one line of headings. A lone group is left to the caption."""
        several = len({heading.group for heading in self.headings} - {""}) > 1
        return [f"{h.group} {h.text}".strip() if several else h.text for h in self.headings]

    def spanned(self, line: Line) -> list[Printed]:
        """A control has no labels, so its name takes their room."""
        if line.row.kind != "control":
            return line.entries
        span = sum(heading.role in ("name", "label") for heading in self.headings)
        return [replace(line.entries[0], span=span), *line.entries[span:]]

    def only(self, columns: Sequence[int]) -> "Grid":
        sections = [
            RowGroup(s.title, [Line(x.row, [x.entries[i] for i in columns]) for x in s.lines])
            for s in self.sections
        ]
        return replace(self, headings=[self.headings[i] for i in columns], sections=sections)


@lru_cache(maxsize=256)  # each format asks for it, and so does each document
def lay_out(table: Table) -> Grid:
    rows = table.rows[: table.shown]
    ours = [row.notes for row in rows if row.kind == "measured"]
    common = [note for note in ours[0] if all(note in own for own in ours)] if ours[1:] else []
    marked_notes = dict.fromkeys(n for row in rows for n in row.notes if n not in common)
    letters = dict(zip(marked_notes, _letters(), strict=False))
    names = [] if table.name_heading is None else [Heading(table.name_heading, "name")]
    labels = [Heading(h, "label", "", table.meanings.get(k, "")) for k, h in table.labels.items()]
    counts = {_count(table, row) for row in rows if row.n is not None or row.kind != "control"}
    source = Heading("n", "source", "", "the number of seeds")
    if table.side_by_side:
        source = Heading("Source", "source", "", "published, or measured here over n seeds")
    sources, marks = [source] * (len(counts) > 1), [Heading("", "marks")] * bool(letters)
    marked = {column: emphasis(table, column) for column in table.columns}

    sections: list[RowGroup] = []
    for i, row in enumerate(rows):
        above = rows[i - 1] if i else None
        if above is None or _section(table, above) != _section(table, row):
            sections.append(RowGroup(row.block if row.kind == "control" else "", []))
            above = None
        if row.kind == "control":
            line = [Printed(row.name, letters=16), *[Printed()] * (len(names) + len(labels) - 1)]
        else:
            same_name = above is not None and above.name == row.name
            continued = same_name and above is not None and above.labels == row.labels
            line = [Printed("" if same_name else row.name, letters=25) for _ in names]
            line += [_label(None if continued else row.labels.get(key)) for key in table.labels]
        line += [Printed(_count(table, row)) for _ in sources]
        line += [
            Printed(",".join(sorted(letters[n] for n in row.notes if n in letters))) for _ in marks
        ]
        for column in table.columns:
            bold, underlined = (i in chosen for chosen in marked[column])
            entry = _score(table, row, row.cells[column]) if column in row.cells else Printed()
            line.append(replace(entry, bold=bold, underlined=underlined))
        sections[-1].lines.append(Line(row, line))

    scores = [
        Heading(table.heading(c.metric), "score", _group(table, c.group), metric_meaning(c.metric))
        for c in table.columns
    ]
    hidden = len(table.rows) - len(rows)
    entries = [entry for section in sections for line in section.lines for entry in line.entries]
    return Grid(
        headings=[*names, *labels, *sources, *marks, *scores],
        sections=sections,
        legend=dict(_legend(table, entries, bool(sources))),
        footnotes=[
            *(f"({letter}) {note}" for note, letter in letters.items()),
            *([f"{hidden} more rows are in the CSV file."] if hidden else []),
            *common,
            *table.caveats,
        ],
    )


def _group(table: Table, group: str) -> str:
    """Marked here, since a table may be pasted with another caption, or with none."""
    name, columns = set_name(group), [column for column in table.columns if column.group == group]
    kinds = {row.kind for row in table.rows if any(map(row.cells.get, columns))}
    if kinds == {"published"}:
        return f"{name} (published)"
    if table.synthetic and kinds and "synthetic" not in name.lower():
        return f"{name} (synthetic{' runs' * ('published' in kinds)})"
    return name


def _section(table: Table, row: Row) -> object:
    if row.kind == "control":
        return row.kind, row.block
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
    return f"measured, n={row.n}" if table.side_by_side else str(row.n)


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


def _legend(table: Table, entries: list[Printed], counted: bool) -> Iterator[tuple[str, str]]:
    most = max((row.n or 0 for row in table.rows), default=0)
    if most > 1:
        yield "spread", f"Mean ± standard deviation over {'n' if counted else most} seeds."
    elif most:
        yield "spread", "One seed per row."
    if any(entry.interval for entry in entries):
        yield "interval", f"Brackets: 95% interval over the test set{' and seeds' * (most > 1)}."
    if costs := dict.fromkeys(table.heading(c.metric) for c in table.columns if table.sign(c) < 0):
        yield "costs", f"Lower is better in {', '.join(costs)}."
    if any(entry.bold for entry in entries):
        among = " of its block" * table.ranks_blocks_apart
        aside = ", controls aside" * any(row.kind == "control" for row in table.rows)
        yield "bold", f"Bold: best{among}{aside}."
    if any(entry.underlined for entry in entries):
        which = "best unpaired" if table.underlines_unpaired else "second best"
        yield "underlined", f"Underlined: {which}."
    if any(entry.separated for entry in entries):
        yield "separated", f"* Differs from {table.baseline} (paired test at 95%, uncorrected)."
    ranked = any(entry.bold or entry.underlined for entry in entries)
    if ranked and {"measured", "published"} <= {row.kind for row in table.rows}:
        yield "apart", "Measured and published figures are ranked apart."
    if any(row.kind == "difference" for row in table.rows):
        yield "difference", "A difference is measured minus published."
