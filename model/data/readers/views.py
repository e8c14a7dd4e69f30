"""A view as people and scanners write it: "PA erect", "CHEST LAT", "W_Chest_AP"."""

import re

from medcycle.model.data.readers import cells

WORDS = {
    "frontal": {"pa", "ap", "frontal", "posteroanterior", "anteroposterior"},
    "lateral": {"lat", "lateral", "ll", "rl"},
    "other": {"obl", "oblique", "lao", "rao", "lpo", "rpo", "llo", "rlo"},
}


def stated_view(text: str) -> str:
    """frontal, lateral or other, or "" unless the text names exactly one."""
    joined = re.sub(r"(?<=ero)\W(?=anterior|posterior)", "", text.lower())
    words = set(re.findall("[a-z]+", joined))
    named = [view for view, names in WORDS.items() if names & words]
    return named[0] if len(named) == 1 else ""


def view_of(cell: str) -> str:
    """Of a cell that should hold a view, so that any text which names none is another."""
    return cells.VIEWS.get(cells.plain(cell), stated_view(cell) or "other")
