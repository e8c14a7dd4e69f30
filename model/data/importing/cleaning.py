"""Reduces whole reports to the text to train on, and checks that this changes no finding."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import polars as pl

from medcycle.model.data.corpus.prose import describes, sentences
from medcycle.model.data.importing.asides import (
    Cut,
    aside_cuts,
    doubtful_words,
    holds_any,
    words_of,
)
from medcycle.model.data.importing.report_text import Parts, chosen_text
from medcycle.model.labels import load_labeller
from medcycle.model.labels.language import is_english, is_missing
from medcycle.model.labels.schema import FINDINGS, POSITIVE, UNCERTAIN
from medcycle.model.progress import tracked

# Why a report cannot be used. Each follows "3 reports".
ADDED_TO = "with an addendum that may change their findings"
FOREIGN = "that are not in English"
CUT = "that would lose a finding with a name, a signature or a text to --drop"
OUTSIDE = "that state a finding only outside their findings and impression"
OTHER_SECTION = "that are abnormal only in the other section, which --section both would keep"
# It states nothing, but keeps the labeller from taking a few terse words for another language.
ENGLISH = "this is what they have seen there."
ABNORMAL = ("any abnormality", POSITIVE)

_labeller = cache(load_labeller)


class Cleaned(NamedTuple):
    """One report's text without its asides, or the reason why it cannot be used."""

    report: str  # the chosen section
    described: str  # both sections, for a labeller
    fault: str  # why the report cannot be used, or ""


def cleaned_reports(
    reports: Sequence[Parts], section: str, drop: Sequence[str]
) -> tuple[list[Cleaned], list[str]]:
    """Removes the asides from reports.

    Returns the cleaned reports, and the text that was removed.
    """
    split = pl.DataFrame(reports, dict.fromkeys(Parts._fields, pl.String), orient="row")
    split = split.select(sentences(pl.col(name)) for name in Parts._fields)
    own = pl.concat([split["findings"], split["impression"]]).explode().unique()
    cuts = aside_cuts(pl.concat([own, split["addenda"].explode()]).unique(), drop)
    outside = split["outside"].explode().unique()
    descriptive = {text for text in outside.filter(~holds_any(outside, drop)) if describes(text)}
    rows = tracked(split.iter_rows(), len(split), "Checking reports")
    results = [
        _cleaned(findings, impression, addenda, descriptive.intersection(rest), section, cuts)
        for findings, impression, addenda, rest in rows
    ]
    return results, [cuts[text].removed.lstrip(",; ") for text in own if text in cuts]


def hides_abnormality(chosen: str, other: str, section: str) -> bool:
    """Returns whether the `chosen` section reads as normal, though the `other` one is abnormal.

    An impression is a judgement, which may rightly pass over what is old or minor. So it hides
    something only if it says nothing of its own, as "As above" does.
    """
    if section == "impression" and describes(chosen):
        return False
    return ABNORMAL in _stated(other) and ABNORMAL not in _stated(chosen)


def _cleaned(
    findings: list[str],
    impression: list[str],
    addenda: list[str],
    outside: set[str],
    section: str,
    cuts: Mapping[str, Cut],
) -> Cleaned:
    """Cleans one report, given as lists of sentences, and finds the first reason not to use it."""
    sections = {"findings": findings, "impression": impression}
    kept = {name: _kept(part, cuts) for name, part in sections.items()}
    report = chosen_text(**kept, section=section)
    described = chosen_text(**kept, section="both")
    whole = findings + impression
    chosen = sections.get(section, whole)
    other = {"findings": kept["impression"], "impression": kept["findings"]}.get(section, "")
    fault = ""
    if any(_says_more(sentence, cuts) for sentence in addenda):
        fault = ADDED_TO
    elif not is_english(described):
        fault = FOREIGN
    elif _loses_words(chosen, cuts) or any(_changes_labels(x, cuts) for x in (chosen, whole)):
        fault = CUT
    elif _states_more(outside, described):
        fault = OUTSIDE
    elif report and hides_abnormality(report, other, section):
        fault = OTHER_SECTION
    return Cleaned(report, described, fault)


def _states_more(others: set[str], text: str) -> bool:
    """Returns whether other sentences state a finding as present that the text does not state."""
    present = {name for one in others for name, value in _stated(one) if value == POSITIVE}
    return bool(present) and not present <= {name for name, _ in _stated(text)}


def _kept(part: list[str], cuts: Mapping[str, Cut]) -> str:
    """Joins what is left of a section's sentences after the cuts. A mere "n/a" gives ""."""
    text = " ".join(filter(None, (cuts[s].kept if s in cuts else s for s in part)))
    # "None." is an answer under a header, and "As above." an impression.
    return "" if is_missing(text) and words_of(text).isdisjoint({"none", "above"}) else text


def _says_more(sentence: str, cuts: Mapping[str, Cut]) -> bool:
    """Returns whether a sentence of an addendum does more than sign it or say who was told."""
    if sentence not in cuts:
        return bool(doubtful_words(sentence))
    return bool(cuts[sentence].kept or _needed_words(cuts[sentence]))


def _changes_labels(part: list[str], cuts: Mapping[str, Cut]) -> bool:
    """Returns whether the cuts change what the built-in labeller finds in these sentences."""
    is_cut = any(sentence in cuts for sentence in part)
    return is_cut and _stated(" ".join(part)) != _stated(_kept(part, cuts))


def _loses_words(part: list[str], cuts: Mapping[str, Cut]) -> bool:
    """Returns whether a cut removes what may be a finding, and the rest does not repeat it."""
    needed = {word for s in part if s in cuts for word in _needed_words(cuts[s])}
    return bool(needed) and not needed <= words_of(_kept(part, cuts))


def _needed_words(cut: Cut) -> frozenset[str]:
    """Returns the removed words that the report must still have elsewhere after this cut."""
    if not cut.doubtful and _stated(cut.removed):
        return doubtful_words(cut.removed)
    return cut.doubtful


@lru_cache(maxsize=2**14)
def _stated(text: str) -> frozenset[tuple[str, int]]:
    """Returns the findings that the built-in labeller reads as present or uncertain in a text.

    Each is a pair of its name and its value. ABNORMAL is among them unless the text is No Finding.
    """
    # In small letters it sees no signature, and so passes over nothing.
    no_finding, *values = _labeller().label([f"{ENGLISH} {text.lower()}"])[0].tolist()
    stated = {
        pair for pair in zip(FINDINGS, values, strict=True) if pair[1] in (POSITIVE, UNCERTAIN)
    }
    return frozenset(stated if no_finding == POSITIVE else {*stated, ABNORMAL})
