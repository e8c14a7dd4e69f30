"""Splitting a table that is wider than its page into blocks of columns, so that nothing shrinks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from medcycle.results.formats.layout import Grid, Heading, Printed


@dataclass(frozen=True)
class Ruler:
    """How wide things are in one format."""

    entry: Callable[[Printed], float]
    heading: Callable[[Heading], float]
    text: Callable[[str], float]  # of a group or a section's title, which is never wrapped
    gap: float  # between two columns

    def columns(self, grid: Grid) -> list[float]:
        lines = [grid.spanned(line) for line in grid.lines]
        widths = [self.heading(heading) for heading in grid.headings]
        spans: list[tuple[int, int, float]] = []  # the first column, how many, and their width
        for line, measure in [
            *((line, self.entry) for line in lines),
            (grid.groups(), lambda group: self.text(group.text)),
        ]:
            first = 0
            for entry in line:
                spans.append((first, entry.span, measure(entry)))
                first += entry.span
        spans += [(0, len(widths), self.text(section.title)) for section in grid.sections]
        # As TeX does it: the last column of a span takes what the span lacks.
        for first, span, width in sorted(spans, key=lambda item: (item[0] + item[1], item[1])):
            has = sum(widths[first : first + span]) + self.gap * (span - 1)
            widths[first + span - 1] += max(0, width - has)
        return widths

    def width(self, grid: Grid) -> float:
        return sum(self.columns(grid)) + self.gap * (len(grid.headings) - 1)


def blocks(grid: Grid, ruler: Ruler, room: float) -> list[Grid]:
    """The fewest blocks that fit; of those, the ones that cut the fewest groups, and are most even.

    Each repeats what tells the rows apart. Labels stand only once if the names do that alone.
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
        if start == len(moving):
            return (0, 0, 0), []
        options: list[tuple[tuple[float, ...], list[Grid]]] = []
        for end in range(start + 1, len(moving) + 1):
            part = block(moving[start:end])
            if (width := ruler.width(part)) > room and options:
                break
            cuts = len({grid.headings[i].group for i in moving[end - 1 : end + 1]}) == 1
            cost, rest = best(end)
            own = (1, cuts and end < len(moving), width**2)
            options.append((tuple(a + b for a, b in zip(own, cost, strict=True)), [part, *rest]))
        return min(options, key=lambda option: option[0])

    return best(0)[1] or [grid]
