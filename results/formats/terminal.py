"""Tables in characters of one width, for the terminal and for MLflow's viewer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from rich.cells import cell_len, chop_cells
from rich.text import Text

from medcycle.results.formats.fitting import Ruler, blocks
from medcycle.results.formats.layout import Grid, Heading, Printed, lay_out
from medcycle.results.tables.headings import EXPLAINED, METRICS, SETTINGS
from medcycle.results.tables.table import Table

GAP = 1  # and a number ends in a place for its star
NAME_CELLS = 40
NOT_SHOWN = ("interval", "bold", "underlined", "apart")  # a log file has no bold type


def terminal(tables: Sequence[Table], width: int) -> Text:
    """Columns that do not fit the width go on in another block, so no number is ever cut.

    What several tables have to say is said under the first.
    """
    lines: list[Text] = []
    said = {""}
    for table in tables:
        grid = lay_out(table)
        lines += [Text(), Text(table.titled_caption, style="bold")]
        if len(groups := {heading.group for heading in grid.headings} - {""}) == 1:
            lines.append(Text(f"Scored on {groups.pop()}."))
            grid = replace(grid, headings=[replace(h, group="") for h in grid.headings])
        for block in blocks(grid, _RULER, width):
            lines += _block(block)
        legend = " ".join(text for mark, text in grid.legend.items() if mark not in NOT_SHOWN)
        for text in (legend, *grid.footnotes, *table.notes, *_key(table)):
            lines += [] if text in said else [Text(" ".join(text.split()))]
            said.add(text)
    made = [tables[0].provenance] if tables else []
    made += dict.fromkeys(f"Signature: {table.signature}" for table in tables if table.signature)
    return Text("\n").join([*lines[1:], *(Text(text, style="dim") for text in made if text)])


def _key(table: Table) -> Iterator[str]:
    yield ", ".join(
        f"{heading} is {name}"
        for name, heading in table.labels.items()
        if name in SETTINGS and heading == SETTINGS[name].heading
    )
    for metric in (column.metric for column in table.columns if column.metric in EXPLAINED):
        yield f"{table.heading(metric)}: {METRICS[metric].meaning}."


def _block(grid: Grid) -> list[Text]:
    widths = list(map(int, _RULER.columns(grid)))
    rule = Text("─" * int(_RULER.width(grid)), style="dim")

    def line(texts: Sequence[Text], spans: Sequence[int], flush_left: int = 1) -> Text:
        whole, first = Text(), 0
        for i, (text, span) in enumerate(zip(texts, spans, strict=True)):
            pad = " " * (sum(widths[first : first + span]) + GAP * (span - 1) - text.cell_len)
            whole += Text.assemble(
                " " * GAP * bool(i), *((text, pad) if i < flush_left else (pad, text))
            )
            first += span
        whole.rstrip()
        return whole

    groups = grid.groups()
    lines = [rule]
    if any(group.text for group in groups):
        lines.append(line([Text(g.text) for g in groups], [g.span for g in groups], len(groups)))
    words = zip_longest(*(reversed(_words(heading)) for heading in grid.headings), fillvalue="")
    lines += reversed([line(list(map(Text, texts)), [1] * len(widths)) for texts in words])
    for section in grid.sections:
        lines += [rule, *([Text(section.title, style="italic")] if section.title else [])]
        for entries in map(grid.spanned, section.lines):
            for texts in zip_longest(*map(_entry, entries), fillvalue=Text()):
                lines.append(line(texts, [entry.span for entry in entries]))
    return [*lines, rule]


def _words(heading: Heading) -> list[str]:
    """A word a line. Scores end in a place for the star, and their headings stand clear of it."""
    words = [part for word in heading.text.split() for part in chop_cells(word, NAME_CELLS)]
    return [word + " " * (heading.role == "score") for word in words] or [""]


def _entry(entry: Printed) -> list[Text]:
    if not entry.number:
        return list(map(Text, chop_cells(" ".join(entry.text.split()), NAME_CELLS)))
    mean = Text.assemble((entry.text, "bold" * entry.bold), "*" if entry.separated else " ")
    return [mean, *([Text(f"±{entry.spread} ", style="dim")] if entry.spread else [])]


_RULER = Ruler(
    entry=lambda entry: max((text.cell_len for text in _entry(entry)), default=0),
    heading=lambda heading: max(map(cell_len, _words(heading))),
    text=cell_len,
    gap=GAP,
)
