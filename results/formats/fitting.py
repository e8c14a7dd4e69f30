"""Splits a table that is wider than its page into blocks of columns, so that nothing shrinks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from medcycle.results.formats.layout import Grid, Heading, Printed


@dataclass(frozen=True)
class Ruler:
    """Measures the width of cells, headings and whole grids in one output format."""

    entry: Callable[[Printed], float]
    heading: Callable[[Heading], float]
    text: Callable[[str], float]  # of a group or a section's title, which is never wrapped
    gap: float  # between two columns

    def columns(self, grid: Grid) -> list[float]:
        """Returns the width that each column of the grid needs."""
        widths = [self.heading(heading) for heading in grid.headings]
        lines = [[(e.span, self.entry(e)) for e in grid.spanned(line)] for line in grid.lines]
        lines.append([(group.span, self.text(group.text)) for group in grid.groups()])
        lines += [[(len(widths), self.text(section.title))] for section in grid.sections]
        spans: list[tuple[int, int, float]] = []  # the first column, how many, and their width
        for line in lines:
            first = 0
            for span, width in line:
                spans.append((first, span, width))
                first += span
        # As TeX does it: the last column of a span takes what the span lacks.
        for first, span, width in sorted(spans, key=lambda item: (item[0] + item[1], item[1])):
            has = sum(widths[first : first + span]) + self.gap * (span - 1)
            widths[first + span - 1] += max(0, width - has)
        return widths

    def width(self, grid: Grid) -> float:
        """Returns the width of the whole grid, gaps included."""
        return sum(self.columns(grid)) + self.gap * (len(grid.headings) - 1)


def blocks(grid: Grid, ruler: Ruler, room: float) -> list[Grid]:
    """Splits a grid's columns into the fewest blocks that are each no wider than `room`.

    Among those splits it prefers the one that cuts the fewest groups, and then the most even. Each
    block repeats what tells the rows apart. The settings appear only once if the names do that.
    """
    if ruler.width(grid) <= room:
        return [grid]
    names = [line.row.name for line in grid.lines]
    named = grid.headings[0].role == "name" and len(set(names)) == len(names)
    roles = ("label", "score") if named else ("score",)
    moving = [i for i, heading in enumerate(grid.headings) if heading.role in roles]
    staying = [i for i in range(len(grid.headings)) if i not in moving]

    def block(columns: Sequence[int]) -> Grid:
        if any(grid.headings[i].role == "score" for i in columns):
            return grid.only(sorted([*staying, *columns]))
        part = grid.only([0, *columns])  # settings alone, which controls do not have
        kept = [s for s in part.sections if s.lines[0].row.kind != "control"]
        return Grid(part.headings, kept, grid.legend, grid.footnotes)

    @cache
    def best(start: int) -> tuple[tuple[float, ...], list[Grid]]:
        """Returns the cost and the blocks of the best split of moving[start:]."""
        if start == len(moving):
            return (0, 0, 0), []
        options: list[tuple[tuple[float, ...], list[Grid]]] = []
        for end in range(start + 1, len(moving) + 1):
            part = block(moving[start:end])
            width = ruler.width(part)
            if width > room and options:
                break
            cuts = len({grid.headings[i].group for i in moving[end - 1 : end + 1]}) == 1
            cost, rest = best(end)
            own = (1, cuts and end < len(moving), width**2)
            options.append((tuple(a + b for a, b in zip(own, cost, strict=True)), [part, *rest]))
        return min(options, key=lambda option: option[0])

    return best(0)[1] or [grid]
