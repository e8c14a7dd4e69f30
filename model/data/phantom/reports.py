"""Writes a phantom study's report: every finding, some of what is absent, in varied words."""

import random
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from medcycle.model.data.findings import Finding

ADVERBS = {"mild": "mildly", "moderate": "moderately", "severe": "severely"}


def describe(findings: Sequence[Finding], seed: str) -> str:
    """Writes a report that states these findings and denies some others. `seed` words it."""
    generator = random.Random(f"report {seed}")
    wording = _wording()
    present = {finding.name: finding.qualifiers for finding in findings}
    paragraphs = []
    for topic in wording["topics"]:
        sentences = [
            generator.choice(wording["present"][name]).format(**_slots(present[name]))
            for name in topic
            if name in present
        ]
        absent = [name for name in topic if name not in present and name in wording["absent"]]
        together = wording["absent_together"].get(" + ".join(absent))
        if together and generator.random() < 0.6:
            sentences.append(generator.choice(together))
        else:
            mentioned = [name for name in absent if generator.random() < 0.75]
            sentences += [generator.choice(wording["absent"][name]) for name in mentioned]
        paragraphs.append(sentences)
    if generator.random() < 0.3:
        generator.shuffle(paragraphs)
    if generator.random() < 0.4 or not any(paragraphs):
        paragraphs.append([generator.choice(wording["closing"])])
    return " ".join(f"{sentence.capitalize()}." for part in paragraphs for sentence in part)


def _slots(qualifiers: Sequence[str]) -> dict[str, str]:
    """Returns the side, grade and adverb that a finding's qualifiers give to a template."""
    grade = qualifiers[-1]
    return {"side": qualifiers[0], "grade": grade, "adverb": ADVERBS.get(grade, "")}


@cache
def _wording() -> dict[str, Any]:
    """Reads the sentence templates from reports.yaml."""
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))
