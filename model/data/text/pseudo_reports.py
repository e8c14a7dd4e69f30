"""Makes pseudo-reports (the MedCycle paper, Section 3.1): an image's labels, put into words."""

import random
from collections.abc import Sequence

from medcycle.model.data.corpus.phrases import Phrasebook, built_in_phrases
from medcycle.model.data.findings import Finding


def pseudo_report(findings: Sequence[Finding], seed: str, phrases: Phrasebook | None = None) -> str:
    """Writes a report that states each finding, and denies most common findings that are absent.

    `seed` decides the wording. If the order were fixed or every denial made, the report encoder
    could tell a finding by its place or by a missing denial, and neither would carry over to real
    reports.
    """
    phrases = phrases or built_in_phrases()
    generator = random.Random(seed)
    choose = generator.choice
    sentences = []
    present = set()
    for finding in sorted(set(findings)):
        # The most specific entry wins: "lung/hypoinflation" before "lung".
        keys = [*(f"{finding.name}/{qualifier}" for qualifier in finding.qualifiers), finding.name]
        key = next((key for key in keys if key in phrases.present), None)
        present.update(keys)
        rest = [q for q in finding.qualifiers if f"{finding.name}/{q}" != key]
        if phrases.places:
            rest = _places(finding.name, rest, phrases)
        template = choose(phrases.present[key] if key else phrases.other)
        sentences.append(template.format(name=_natural(finding.name), **_slots(rest, phrases)))
    absent = [entry for entry in phrases.absent if not entry.contradicts(present)]
    absent = [entry for entry in absent if generator.random() < phrases.denied_share]
    if not sentences and not absent:
        sentences.append(choose(phrases.normal))
    sentences += [choose(entry.say) for entry in absent if entry.say]
    denied = [choose(entry.deny) for entry in absent if entry.deny]
    generator.shuffle(denied)
    while denied:
        count = generator.randint(1, 2)
        sentences.append(choose(phrases.denials).format(names=" or ".join(denied[:count])))
        del denied[:count]
    generator.shuffle(sentences)
    return " ".join(" ".join(sentence.split()).capitalize() + "." for sentence in sentences)


def _places(name: str, qualifiers: Sequence[str], phrases: Phrasebook) -> list[str]:
    """Turns a finding's qualifiers into nouns for places, and drops those that another includes.

    For example, "right", "right upper lobe" and "basal" are two places.
    """
    places = list(dict.fromkeys(filter(None, (phrases.places.get(q, q) for q in qualifiers))))
    places = [p for p in places if not any(f" {p} " in f" {q} " for q in {name, *places} - {p})]
    plain = [p for p in places if p in phrases.sides or p in phrases.grades]
    if {"left", "right"} <= set(plain):
        plain = [*(p for p in plain if p not in phrases.sides), "bilateral"]
    sites = [p for p in places if p not in phrases.sides and p not in phrases.grades]
    return [*plain, " and ".join(sites)] if sites else plain


def _slots(qualifiers: Sequence[str], phrases: Phrasebook) -> dict[str, str]:
    """Sorts qualifiers into a template's slots: the grade, and the place as side and then site."""
    grades = [q for q in qualifiers if q in phrases.grades]
    sides = [q for q in qualifiers if q in phrases.sides]
    sites = [_natural(q) for q in qualifiers if q not in grades and q not in sides]
    preposition = "in the" if sites else "on the" if sides and sides != ["bilateral"] else ""
    return {
        "grade": " ".join(grades),
        "gradely": " ".join(phrases.adverbs.get(grade, grade) for grade in grades),
        "side": " ".join(sides + sites),
        "where": " ".join([preposition, *sides, *sites]),
    }


def _natural(heading: str) -> str:
    """Puts an inverted MeSH heading in its natural order: "hernia, hiatal" is "hiatal hernia"."""
    return " ".join(reversed(heading.split(", ")))
