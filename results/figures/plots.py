"""What every figure shares: its style, and bytes that are the same each time."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from textwrap import fill

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from medcycle.results.recorded.sweeps import Sweep
from medcycle.results.tables import captions


@dataclass(frozen=True)
class Plot:
    """A finished figure, with its title and the stem of its files' paths."""

    stem: str
    title: str
    figure: Figure

    @property
    def has_points(self) -> bool:
        """Whether some panel of the figure shows more than one point."""
        for axes in self.figure.axes:
            points = {
                tuple(point) for line in axes.lines for point in np.asarray(line.get_xydata())
            }
            if len(points) > 1 or axes.patches:
                return True
        return False

    def render(self, ending: str) -> bytes:
        """Returns the figure's bytes as "pdf" or "png". They are the same on every run."""
        content = io.BytesIO()
        metadata = {"CreationDate": None} if ending == "pdf" else None
        with _style():
            # Laying out costs as much as drawing, so it is done once for both formats.
            if engine := self.figure.get_layout_engine():
                engine.execute(self.figure)
                self.figure.set_layout_engine(None)
            self.figure.savefig(content, format=ending, dpi=150, metadata=metadata)
        return content.getvalue()


@contextmanager
def _style() -> Iterator[None]:
    """Applies medcycle's own matplotlib style, and ignores the user's.

    A user's matplotlibrc must not change the bytes, or have names read as TeX.
    """
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rc("font", size=8)
        matplotlib.rc("text", parse_math=False)
        matplotlib.rc("pdf", fonttype=42)  # publishers refuse Type 3
        matplotlib.rc("axes.spines", top=False, right=False)
        matplotlib.rc("legend", frameon=False)
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        yield


@contextmanager
def drawing(
    plots: list[Plot],
    sweep: Sweep,
    name: str,
    title: str,
    *,
    panels: int = 1,
    height: float = 2.6,
) -> Iterator[list[Axes]]:
    """Yields the panels of a new figure to draw on, then adds a legend and appends it to `plots`.

    The figure's title names the sweep and its data.
    """
    across = min(3, panels)
    down = math.ceil(panels / across)
    with _style():
        figure = Figure(figsize=(7.5, height * down + 0.7), layout="constrained")
        figure.suptitle(fill(f"{title}. {sweep.name}: {captions.data_of(sweep)}", 115), size=8)
        axes = [figure.add_subplot(down, across, i + 1) for i in range(panels)]
        yield axes
        found = (a.get_legend_handles_labels() for a in figure.axes)
        lines = {name: line for pair in found for line, name in zip(*pair, strict=True)}
        if lines:
            longest = max(map(len, lines))
            figure.legend(
                lines.values(),
                lines,
                loc="outside lower center",
                ncols=max(1, 110 // (longest + 9)),
            )
    plots.append(Plot(f"figures/{sweep.stem}.{name}", title, figure))
