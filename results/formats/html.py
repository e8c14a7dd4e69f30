"""Tables as HTML. The markup is in table.html, which the report's page imports."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2

from medcycle.results.formats.layout import Printed, Ruler, blocks, lay_out
from medcycle.results.tables.headings import set_name
from medcycle.results.tables.table import Table

ROOM = 1250  # pixels, of a window 1366 wide
PANE = 730  # what MLflow leaves of that for an artifact, less our margins
LETTER, SMALL_LETTER = 9, 6.8  # widths in pixels
NAME_LETTERS = 28  # a longer name wraps


@cache
def templates() -> jinja2.Environment:
    """Returns the Jinja environment of the HTML templates, which escapes all text."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {
        "lay_out": lay_out,
        "set_name": set_name,
        "blocks": lambda grid, room: blocks(grid, _RULER, room),
        "ROOM": ROOM,
        "PANE": PANE,
    }
    return environment


def page(summary: str, tables: Sequence[Table]) -> str:
    """Renders a sweep's summary and tables as one HTML page."""
    return templates().get_template("tables.html").render(summary=summary, tables=tables)


def with_script(template: str, script: str, **values: object) -> str:
    """Renders a page that holds one script of ours, and whose policy lets no other run."""
    code = (Path(__file__).parent / script).read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    policy += f"; script-src 'sha256-{digest}'"
    return templates().get_template(template).render(script=code, policy=policy, **values)


def _entry_width(entry: Printed) -> float:
    """Estimates a cell's width in pixels."""
    text = min(len(entry.text), NAME_LETTERS) + entry.separated
    spread = SMALL_LETTER * (len(entry.spread) + 2) if entry.spread else 0
    return max(LETTER * text + spread, SMALL_LETTER * len(entry.interval))


_RULER = Ruler(
    entry=_entry_width,
    heading=lambda heading: LETTER * max(map(len, heading.text.split()), default=0),
    text=lambda text: LETTER * len(text),
    gap=12,
)
