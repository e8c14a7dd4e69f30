"""Turns labels of any schema into the questions that the classifier learns to answer.

A *subject* is one of the 13 findings, or an incidental one outside them. Each question asks for a
subject or one of its details. The answer is yes or no, so one kind of classifier learns them all.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from medcycle.model.compose.editor import Question, content, fill_frame, lexicon
from medcycle.model.data.corpus.phrases import Phrasebook
from medcycle.model.data.findings import Finding
from medcycle.model.data.text.observations import MAPPED, Labels, observed
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import FINDINGS, POSITIVE, UNCERTAIN
from medcycle.model.scoring.defects import has_placeholder, has_prior

FEWEST = 10  # images needed to learn an incidental finding or a detail
MOST_INCIDENTAL = 30
# The slot that a subject's frames need in order to state each group of details. A kind needs none.
SLOTS = {"kind": "", "size": "{grade", "side": "{side}", "site": "{side}"}


@dataclass(frozen=True)
class Subjects:
    """The questions to learn, the training images' answers, and the subjects' default frames."""

    questions: list[Question]
    answers: Labels  # [images, questions], with NaN for unknown
    templates: dict[str, dict[str, list[str]]]  # by subject and kind


def findings_alone(labels: Labels) -> Subjects:
    """Builds a question for each of the 13 findings that the image labels [images, 14] record."""
    known = np.flatnonzero(~np.isnan(labels[:, 1:]).all(axis=0))
    names = [FINDINGS[column] for column in known]
    templates = {name: {"": lexicon().findings[name]} for name in names}
    return Subjects([Question(name) for name in names], labels[:, 1:][:, known], templates)


def all_subjects(
    rows: Sequence[Sequence[Finding] | None], labels: Labels, schema: str, phrases: Phrasebook
) -> Subjects:
    """Builds questions on the 13 findings, on other common labels, and on the details of both."""
    plain = findings_alone(labels)
    templates = plain.templates
    columns = dict(zip(plain.questions, plain.answers.T, strict=True))
    readings = _readings(sorted({one for row in rows for one in row or ()}), schema, phrases)
    # By subject, and then by the number of each image that has it.
    having = defaultdict[str, dict[int, list[_Reading]]](lambda: defaultdict(list))
    for number, row in enumerate(rows):
        for label in row or ():
            for reading in readings[label]:
                having[reading.subject][number].append(reading)

    counts = Counter({name: len(found) for name, found in having.items() if name not in FINDINGS})
    for name, count in counts.most_common(MOST_INCIDENTAL):
        if count >= FEWEST:
            column = np.array([np.nan if row is None else 0 for row in rows], np.float32)
            column[list(having[name])] = 1
            columns[Question(name)] = column
            templates[name] = {"": next(iter(having[name].values()))[0].templates}

    for name, kinds in templates.items():
        for group, slot in SLOTS.items():
            if slot in " ".join(kinds[""]):
                columns |= _detail_answers(name, group, having[name], len(rows))
        for found in having[name].values():
            for reading in found:
                if Question(name, "kind", reading.kind) in columns:
                    kinds[reading.kind] = reading.templates
    answers = np.array(list(columns.values()), np.float32).reshape(-1, len(rows)).T
    return Subjects(list(columns), answers, templates)


def _detail_answers(
    subject: str, group: str, having: Mapping[int, list["_Reading"]], images: int
) -> dict[Question, Labels]:
    """Returns a column of answers for each common value of one of a subject's details.

    An image whose label gives no value of that group has an unknown answer.
    """
    given = {number: _values(found, group) for number, found in having.items()}
    given = {number: values for number, values in given.items() if values}
    columns = {}
    for value, count in Counter(v for values in given.values() for v in values).items():
        if value and count >= FEWEST:
            column = np.full(images, np.nan, np.float32)
            column[list(given)] = [value in values for values in given.values()]
            columns[Question(subject, group, value)] = column
    return columns


class _Reading(NamedTuple):
    """What one label of the data set says: its subject, its kind, its frames and its qualifiers."""

    subject: str
    kind: str  # such as scarring, of Lung Opacity; "" if the label says no more than its subject
    templates: list[str]
    qualifiers: tuple[str, ...]


def _readings(
    labels: list[Finding], schema: str, phrases: Phrasebook
) -> dict[Finding, list[_Reading]]:
    """Works out which subjects each label states. A label that cannot be worded states none."""
    found: dict[Finding, list[_Reading]] = {}
    if not labels:
        return found
    listed = [_templates(label, phrases) for label in labels]
    bare = [fill_frame(templates[0], {}) for templates, _ in listed]
    mapped = observed([[label] for label in labels], schema, phrases)
    for label, (templates, phrased), sentence, flags, read in zip(
        labels, listed, bare, mapped, load_labeller().label(bare), strict=True
    ):
        names = [name for name, flag in zip(FINDINGS, flags[1:], strict=True) if flag]
        labelled = [
            n for n, v in zip(FINDINGS, read[1:], strict=True) if v in (POSITIVE, UNCERTAIN)
        ]
        usable = not has_prior(sentence) and not has_placeholder(sentence)
        if names:
            general = {content(names[0].lower()), *map(content, lexicon().findings[names[0]])}
            is_kind = usable and labelled == names == names[:1] and UNCERTAIN not in read
            is_general = label.name == names[0].lower() or content(sentence) in general
            kind = sentence if is_kind and not is_general else ""
            found[label] = [_Reading(name, kind, templates, label.qualifiers) for name in names]
        else:  # MeSH has headings such as Lung, which are no finding without their qualifiers
            usable = usable and not labelled and (phrased or schema not in MAPPED)
            found[label] = [_Reading(sentence, "", templates, label.qualifiers)] if usable else []
    return found


def _templates(label: Finding, phrases: Phrasebook) -> tuple[list[str], bool]:
    """Returns a label's frames, and whether the phrasebook has an entry of its own for it."""
    keys = [*(f"{label.name}/{qualifier}" for qualifier in label.qualifiers), label.name]
    own = next((phrases.present[key] for key in keys if key in phrases.present), None)
    name = " ".join(reversed(label.name.split(", "))).replace("{", "{{").replace("}", "}}")
    # Details go before the noun: "{grade} scarring {where}" becomes "{grade} {side} scarring".
    fronted = (
        re.sub(r"\{grade\}(.*) \{where\}", r"{grade} {side}\1", t) for t in own or phrases.other
    )
    return [template.replace("{name}", name) for template in fronted], bool(own)


def _values(readings: list[_Reading], group: str) -> list[str]:
    """Returns the values that an image's labels give for one group of details, such as the side."""
    if group == "kind":
        return sorted({reading.kind for reading in readings})
    known = lexicon().details[group]
    values = {known[q] for reading in readings for q in reading.qualifiers if q in known}
    return ["bilateral"] if group == "side" and len(values) > 1 else sorted(values)
