"""Draws where a model attended in an image while it wrote each sentence."""

import io
import math
from collections.abc import Sequence
from textwrap import fill

from matplotlib.figure import Figure
from numpy.typing import NDArray

COLUMNS = 4
INCHES = 2.8


def attention_png(image: NDArray, sentences: Sequence[tuple[str, NDArray]], notice: str) -> bytes:
    """Returns a PNG with the image, and the image again under each sentence's attention map.

    All panels share one colour scale that starts at zero, so that even attention looks even.
    """
    columns = min(COLUMNS, len(sentences) + 1)
    rows = math.ceil((len(sentences) + 1) / columns)
    size = (INCHES * max(columns, 2), (INCHES + 0.6) * rows + 0.3)
    figure = Figure(figsize=size, layout="constrained")
    most = max((float(weights.max()) for _, weights in sentences), default=1.0)
    for place, (text, weights) in enumerate([("What the model saw", None), *sentences], 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.imshow(image, cmap="gray", vmin=0, vmax=1, extent=(0, 1, 0, 1))
        if weights is not None:
            style = {"cmap": "inferno", "alpha": 0.45, "interpolation": "bilinear"}
            axes.imshow(weights, vmin=0, vmax=most, extent=(0, 1, 0, 1), **style)  # type: ignore[arg-type]
        axes.set_title(fill(text, 40, max_lines=4), fontsize=8, parse_math=False)
        axes.set_axis_off()
    figure.supxlabel(
        f"Brighter counted for more, which is no evidence of a finding.\n{notice}", fontsize=8
    )
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=120)
    return content.getvalue()
