"""Rewrites tables and JSON as headings and list items, so that a value follows its name."""

import json
import re
from collections.abc import Iterator

# Opens a line that only names what follows it. No report holds this control character.
HEADING = "\x02"
# The start of a value that says yes or no.
VERDICT = (
    r"(?:yes|no|none|nil|true|false|absent|present|negative|positive|possible|uncertain"
    r"|not \w{1,12}|n/a)(?![ \t]\w)\b"
)

_KEY = re.compile(r"""(?:^|[{,])[ \t]{0,20}(["'])\w[\w /-]{0,60}\1 ?:""", re.MULTILINE)
_JSON_TOKEN = re.compile(
    r"""(?:"(?P<double>(?:[^"\\]|\\.)*+)"?|'(?P<single>(?:[^'\\]|\\.)*+)'?)(?P<key> ?:)?"""
    r"""|(?P<bare>[^\s"',:{}\[\]][^\n",{}\[\]]*)"""
)
_CONSTANTS = {"true": "yes", "false": "no", "null": "n/a"}
_DASHES = r"(?::-++:?|-++:|-{2,}+)"
_SEPARATOR = re.compile(rf"\|? ?{_DASHES} ?(?:\| ?{_DASHES} ?)*\|?")


def heading(name: str) -> str:
    """Returns the name as a heading: capitalised, on a line of its own, after HEADING."""
    name = " ".join(name.replace("_", " ").split()).rstrip(":")
    return f"\n{HEADING}{name[:1].upper()}{name[1:]}\n"


def without_json(text: str) -> str:
    """Rewrites JSON in the text: each key becomes a heading, and each value a list item.

    It also reads Python's dicts, and JSON that a length limit cut short.
    """
    first = _KEY.search(text)
    if not first:
        return text
    start = len(text[: first.start()].rstrip("{[ \t\r\n"))
    end = max(text.rfind("}"), text.rfind("]")) + 1
    if end <= start or '"' in text[end:]:
        end = len(text)
    items = "".join(map(_json_item, _JSON_TOKEN.finditer(text, start, end)))
    return (text[:start] + items + text[end:]).replace("\n\n", "\n")


def _json_item(token: re.Match[str]) -> str:
    """Converts one JSON key to a heading, or one JSON value to a list item."""
    if token["bare"]:
        value = token["bare"].strip()
        return f"\n- {_CONSTANTS.get(value.lower(), value)}\n"
    value = token["double"] or token["single"] or ""
    try:
        value = json.loads(f'"{value}"', strict=False)
    except ValueError:
        value = value.replace("\\n", "\n").replace("\\", "")
    return heading(value) if token["key"] else f"\n- {value}\n"


def without_tables(text: str) -> str:
    """Rewrites each row of a Markdown table as a heading with its values.

    The heading is the row's first cell. If the row holds only answers, the header names each.
    """
    if re.search(rf"\w ?\| \| ?{_DASHES}", text):  # the rows have been put on one line
        text = text.replace("| |", "|\n|")
    return "\n".join(_rows(text.split("\n")))


def _rows(lines: list[str]) -> Iterator[str]:
    """Yields the lines, with table rows rewritten as fields and separator rows dropped."""
    header: list[str] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        row = " ".join(line.split())
        if "|" not in row:
            header = []
            yield line
        elif _SEPARATOR.fullmatch(row):
            continue
        elif "|" in following and _SEPARATOR.fullmatch(" ".join(following.split())):
            header = _cells(row)
            if len(header) == 2 and re.match(VERDICT, header[1], re.IGNORECASE):
                yield _field(header[0], header[1])
        elif header or (row.startswith("|") and row.count("|") > 2):
            yield _row(_cells(row), header)
        else:
            yield line


def _row(cells: list[str], header: list[str]) -> str:
    """Rewrites one table row as a heading and its value, or as one field for each column."""
    if len(cells) == len(header) and re.match(VERDICT, cells[0], re.IGNORECASE):
        return "\n".join(map(_field, header, cells))
    if cells[0].rstrip(".").isdigit():  # the row's number
        cells = cells[1:]
    cells = [cell for cell in cells if cell]
    if len(cells) < 2:
        return "".join(f"- {cell}" for cell in cells)
    # In "| Pleura | Effusion | No |", the name is the cell before the verdict.
    verdicts = (i for i in range(1, len(cells)) if re.match(VERDICT, cells[i], re.IGNORECASE))
    at = next(verdicts, 1)
    return _field(" ".join(cells[:at]), ", ".join(cells[at:]))


def _field(name: str, value: str) -> str:
    """Returns a heading followed by its value as a list item."""
    return f"{heading(name).lstrip()}- {value}"


def _cells(row: str) -> list[str]:
    """Splits a Markdown table's row into its cells."""
    return [cell.strip() for cell in row.removeprefix("|").removesuffix("|").split("|")]
