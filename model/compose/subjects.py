"""Labels of any schema as what a report can state: the 13 findings, incidental ones, and details.

Each is a question with the answer yes or no, so one kind of classifier learns them all.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from medcycle.model.compose.editor import filled
from medcycle.model.compose.lexicon import content, lexicon
from medcycle.model.data.corpus.phrases import Phrasebook
from medcycle.model.data.findings import Finding
from medcycle.model.data.text.observations import MAPPED, Labels, observed
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import FINDINGS, POSITIVE, UNCERTAIN
from medcycle.model.scoring.defects import has_placeholder, has_prior

FEWEST = 10  # images of an incidental finding, or of a detail
MOST_INCIDENTAL = 30


class Question(NamedTuple):
    """Whether the subject is present; or, if it is, whether it has this detail."""

    subject: str
    group: str = ""  # kind, size, side or site
    value: str = ""

    @property
    def is_finding(self) -> bool:
        """Whether it asks for one of the 13 itself."""
        return self.subject in FINDINGS and not self.group


@dataclass(frozen=True)
class Subjects:
    questions: list[Question]
    answers: Labels  # [images, questions], with NaN for unknown
    templates: dict[str, dict[str, list[str]]]  # by subject and kind


def findings_alone(labels: Labels) -> Subjects:
    """Of `TrainingImages.labels`: those of the 13 that the labels record."""
    known = np.flatnonzero(~np.isnan(labels[:, 1:]).all(axis=0))
    names = [FINDINGS[column] for column in known]
    templates = {name: {"": lexicon().findings[name]} for name in names}
    return Subjects([Question(name) for name in names], labels[:, 1:][:, known], templates)


def all_subjects(
    rows: Sequence[Sequence[Finding] | None], labels: Labels, schema: str, phrases: Phrasebook
) -> Subjects:
    plain = findings_alone(labels)
    readings = _readings(sorted({one for row in rows for one in row or ()}), schema, phrases)
    templates, columns = plain.templates, dict(zip(plain.questions, plain.answers.T, strict=True))
    having = defaultdict[str, dict[int, list[_Reading]]](lambda: defaultdict(list))
    for number, row in enumerate(rows):
        for reading in (reading for one in row or () for reading in readings[one]):
            having[reading.subject][number].append(reading)
    counts = Counter({name: len(found) for name, found in having.items() if name not in FINDINGS})
    for name in (name for name, n in counts.most_common(MOST_INCIDENTAL) if n >= FEWEST):
        column = np.array([np.nan if row is None else 0 for row in rows], np.float32)
        column[list(having[name])] = 1
        columns[Question(name)] = column
        templates[name] = {"": next(iter(having[name].values()))[0].templates}
    for name, kinds in templates.items():
        slots = " ".join(kinds[""])
        for group, slot in {
            "kind": "",
            "size": "{grade",
            "side": "{side}",
            "site": "{side}",
        }.items():
            given = {n: _values(found, group) for n, found in having[name].items() if slot in slots}
            given = {number: values for number, values in given.items() if values}
            for value, count in Counter(v for values in given.values() for v in values).items():
                if value and count >= FEWEST:
                    column = columns[Question(name, group, value)] = np.full(len(rows), np.nan)
                    column[list(given)] = [value in values for values in given.values()]
        for reading in (reading for found in having[name].values() for reading in found):
            if Question(name, "kind", reading.kind) in columns:
                kinds[reading.kind] = reading.templates
    answers = np.array(list(columns.values()), np.float32).reshape(-1, len(rows)).T
    return Subjects(list(columns), answers, templates)


class _Reading(NamedTuple):
    subject: str
    kind: str  # such as scarring, of Lung Opacity; "" if the label says no more than its subject
    templates: list[str]
    qualifiers: tuple[str, ...]


def _readings(
    labels: list[Finding], schema: str, phrases: Phrasebook
) -> dict[Finding, list[_Reading]]:
    found: dict[Finding, list[_Reading]] = {}
    if not labels:
        return found
    listed = [_templates(label, phrases) for label in labels]
    bare = [filled(templates[0], {}) for templates, _ in listed]
    mapped = observed([[label] for label in labels], schema, phrases)
    for label, (templates, phrased), said, flags, read in zip(
        labels, listed, bare, mapped, load_labeller().label(bare), strict=True
    ):
        names = [name for name, flag in zip(FINDINGS, flags[1:], strict=True) if flag]
        heard = [n for n, v in zip(FINDINGS, read[1:], strict=True) if v in (POSITIVE, UNCERTAIN)]
        sayable = not has_prior(said) and not has_placeholder(said)
        if names:
            general = {content(names[0].lower()), *map(content, lexicon().findings[names[0]])}
            is_kind = sayable and heard == names == names[:1] and UNCERTAIN not in read
            is_general = label.name == names[0].lower() or content(said) in general
            kind = said if is_kind and not is_general else ""
            found[label] = [_Reading(name, kind, templates, label.qualifiers) for name in names]
        else:  # MeSH has headings such as Lung, which are no finding without their qualifiers
            sayable = sayable and not heard and (phrased or schema not in MAPPED)
            found[label] = [_Reading(said, "", templates, label.qualifiers)] if sayable else []
    return found


def _templates(label: Finding, phrases: Phrasebook) -> tuple[list[str], bool]:
    """And whether the phrases have an entry for it."""
    keys = [*(f"{label.name}/{qualifier}" for qualifier in label.qualifiers), label.name]
    own = next((phrases.present[key] for key in keys if key in phrases.present), None)
    name = " ".join(reversed(label.name.split(", "))).replace("{", "{{").replace("}", "}}")
    # Details go before the noun: "{grade} scarring {where}" becomes "{grade} {side} scarring".
    fronted = (
        re.sub(r"\{grade\}(.*) \{where\}", r"{grade} {side}\1", t) for t in own or phrases.other
    )
    return [template.replace("{name}", name) for template in fronted], bool(own)


def _values(readings: list[_Reading], group: str) -> list[str]:
    if group == "kind":
        return sorted({reading.kind for reading in readings})
    known = lexicon().details[group]
    values = {known[q] for reading in readings for q in reading.qualifiers if q in known}
    return ["bilateral"] if group == "side" and len(values) > 1 else sorted(values)
