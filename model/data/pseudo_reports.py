"""Pseudo-reports (the MedCycle paper, Section 3.1): an image's labels, said in a report's words."""

import random
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from medcycle.model.data.records import Finding


def pseudo_report(findings: Sequence[Finding], seed: str) -> str:
    """A sentence for each finding, then one for each common finding that is absent."""
    phrases, choose = _phrases(), random.Random(seed).choice
    sentences, present = [], set()
    for finding in sorted(set(findings)):
        # The most specific entry wins: "lung/hypoinflation" before "lung".
        keys = [*(f"{finding.name}/{qualifier}" for qualifier in finding.qualifiers), finding.name]
        key = next((key for key in keys if key in phrases["present"]), None)
        present.update(keys)
        rest = [q for q in finding.qualifiers if f"{finding.name}/{q}" != key]
        template = choose(phrases["present"][key] if key else phrases["other"])
        sentences.append(template.format(name=_natural(finding.name), **_slots(rest, phrases)))
    for absence in phrases["absent"]:
        if present.isdisjoint(absence["unless"]):
            sentences.append(choose(absence["say"]))
    return " ".join(" ".join(sentence.split()).capitalize() + "." for sentence in sentences)


def _slots(qualifiers: Sequence[str], phrases: dict[str, Any]) -> dict[str, str]:
    """Sorts qualifiers into how much (before the noun) and where (side, then site)."""
    grades = [q for q in qualifiers if q in phrases["grades"]]
    sides = [q for q in qualifiers if q in phrases["sides"]]
    sites = [_natural(q) for q in qualifiers if q not in grades and q not in sides]
    return {
        "grade": " ".join(grades),
        "side": " ".join(sides + sites),
        "where": " ".join(["in the", *sides, *sites]) if sites else " ".join(sides),
    }


def _natural(heading: str) -> str:
    """MeSH inverts its headings: "hernia, hiatal" is a hiatal hernia."""
    return " ".join(reversed(heading.split(", ")))


@cache
def _phrases() -> dict[str, Any]:
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))
