"""Cuts the asides out of reports, and checks that this changes no finding.

An aside is text that signs a report, names someone or says who was told. Urgent findings are the
ones that are phoned through, so such a sentence often states a finding as well. No list knows every
finding. The list here is therefore of the words that are safe to lose.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import polars as pl

from medcycle.model.data.corpus.review import bare_names, describes, found, sentences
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

NOT_OF_THE_IMAGE = (
    r"(?i)^\W*(?:end of (?:the )?(?:report|impression|document)|page \d+(?: of \d+)?)\W*$"
    r"|\b(?:discussed|communicated|telephoned|phoned|conveyed|relayed) (?:with|to|by)\b"
    r"|\bcalled to\b|\b(?:informed|notified|paged)\b"
)
ROUTINE_WORDS = """
    an the this these that those it its they their them he she his her we me my who which and also
    as at by for from in of on to via with over after before upon about around regarding following
    during prior per is are was were be been being has have had will then now already all both
    finding findings result results report reports reported reporting impression study exam
    examination case image images above aforementioned critical urgent unexpected important
    significant emergent preliminary final interpretation dictation discovery review reviewed
    observation information discussed communicated telephoned phoned conveyed relayed called given
    informed notified paged aware made sent acknowledged confirmed verified received understood
    understanding read back readback telephone phone page pager message email fax verbal verbally
    directly personally person immediately approximately time date today am pm hours hrs minutes est
    edt cst cdt pst pdt gmt bst referring ordering requesting treating covering responsible primary
    clinical clinician care team teams service staff ward unit floor department emergency ed er icu
    itu ccu intensive call duty charge doctor dr drs mr mrs ms md rn np pa gp physician provider
    nurse practitioner assistant resident intern fellow registrar consultant attending surgeon
    surgical surgery medical medicine trauma radiologist radiographer radiology patient patients
    office house officer recommendation recommendations recommended notification communication
    receipt accepted faxed system secure electronic electronically successfully name colleague
    ordered addendum start begin begins end ends document january february march april may june july
    august september october november december jan feb mar apr jun jul aug sep sept oct nov dec st
    nd rd th
"""
_ROUTINE = frozenset(ROUTINE_WORDS.split())
_CLAUSE_BREAK = re.compile(r"[,;] | ?\(| [-\u2013\u2014]+ ")
_CAPITALISED = r"[A-Z][a-z][\w'\u2019-]*"
# Not a sentence's first word, unless another such follows it.
_PROPER_NOUN = re.compile(rf"(?<=[\s(]){_CAPITALISED}|^{_CAPITALISED}(?=,? {_CAPITALISED})")
_PLACEHOLDER = re.compile("x{3,}(?:am|pm)?")


class Cleaned(NamedTuple):
    """One report's text without its asides, or the reason why it cannot be used."""

    report: str  # the chosen section
    described: str  # both sections, for a labeller
    fault: str  # why the report cannot be used, or ""


class Cut(NamedTuple):
    """How one sentence is divided into the part that stays and the aside that goes."""

    kept: str  # the start of the sentence, as a sentence of its own, or ""
    removed: str
    doubtful: frozenset[str]  # the removed words that may be part of a finding


def cleaned_reports(
    reports: Sequence[Parts], section: str, drop: Sequence[str]
) -> tuple[list[Cleaned], list[str]]:
    """Removes the asides from reports. Returns the cleaned reports, and the removed texts."""
    split = pl.DataFrame(reports, dict.fromkeys(Parts._fields, pl.String), orient="row")
    split = split.select(sentences(pl.col(name)) for name in Parts._fields)
    own = pl.concat([split["findings"], split["impression"]]).explode().unique()
    cuts = _aside_cuts(pl.concat([own, split["addenda"].explode()]).unique(), drop)
    outside = split["outside"].explode().unique()
    descriptive = {text for text in outside.filter(~_holds_any(outside, drop)) if describes(text)}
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
    return "" if is_missing(text) and _words_of(text).isdisjoint({"none", "above"}) else text


def _says_more(sentence: str, cuts: Mapping[str, Cut]) -> bool:
    """Returns whether a sentence of an addendum does more than sign it or say who was told."""
    if sentence not in cuts:
        return bool(_doubtful_words(sentence))
    return bool(cuts[sentence].kept or _needed_words(cuts[sentence]))


def _changes_labels(part: list[str], cuts: Mapping[str, Cut]) -> bool:
    """Returns whether the cuts change what the built-in labeller finds in these sentences."""
    is_cut = any(sentence in cuts for sentence in part)
    return is_cut and _stated(" ".join(part)) != _stated(_kept(part, cuts))


def _loses_words(part: list[str], cuts: Mapping[str, Cut]) -> bool:
    """Returns whether a cut removes what may be a finding, and the rest does not repeat it."""
    needed = {word for s in part if s in cuts for word in _needed_words(cuts[s])}
    return bool(needed) and not needed <= _words_of(_kept(part, cuts))


def _needed_words(cut: Cut) -> frozenset[str]:
    """Returns the removed words that the report must still have elsewhere after this cut."""
    if not cut.doubtful and _stated(cut.removed):
        return _doubtful_words(cut.removed)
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


def _aside_cuts(sentences: pl.Series, drop: Sequence[str]) -> dict[str, Cut]:
    """Returns how to cut each distinct sentence that holds an aside or a text to `drop`."""
    sentence = pl.col("sentence")
    marked = sentences.to_frame("sentence").with_columns(
        told=sentence.str.extract_all(NOT_OF_THE_IMAGE),
        named=pl.concat_list(found(sentence, "a signature"), found(sentence, "a name")),
    )
    marked = marked.filter(pl.col("told").list.len() + pl.col("named").list.len() > 0)
    cuts = {text: _cut(text, told, named) for text, told, named in marked.iter_rows()}
    for text in (*bare_names(sentences), *sentences.filter(_holds_any(sentences, drop))):
        cuts[text] = Cut("", text, frozenset())
    return {text: cut for text, cut in cuts.items() if cut.removed}


def _holds_any(sentences: pl.Series, texts: Sequence[str]) -> pl.Series:
    """Returns for each sentence whether it holds one of the texts, in any letter case."""
    lowered = sentences.str.to_lowercase()
    holds = pl.repeat(False, len(sentences), eager=True)
    for text in texts:
        holds |= lowered.str.contains(text.lower(), literal=True)
    return holds


def _words_of(text: str) -> frozenset[str]:
    """Returns a text's words of two letters or more, in lower case."""
    return frozenset(re.findall(r"[^\W\d_]{2,}", text.lower()))


def _doubtful_words(text: str) -> frozenset[str]:
    """Returns the words that may be part of a finding: all but routine ones and placeholders."""
    return frozenset(
        word for word in _words_of(text) - _ROUTINE if not _PLACEHOLDER.fullmatch(word)
    )


def _cut(sentence: str, told: list[str], named: list[str]) -> Cut:
    """Cuts off the clause in which a sentence's first aside stands, and all that follows it.

    `told` and `named` are the parts that say who was told, and those that sign or name someone.
    """
    first = min(map(sentence.find, (*told, *named)))
    breaks = [*_CLAUSE_BREAK.finditer(sentence, 0, first)]
    start = sentence[: breaks[-1].start()] if breaks else ""
    kept = ""
    removed = sentence
    if breaks and describes(start):
        kept = f"{start}."
        removed = sentence.removeprefix(start)
    nameless = removed
    for name in named:
        nameless = nameless.replace(name, " ")
    doubtful = _doubtful_words(_PROPER_NOUN.sub(_unless_describing, nameless))
    may_name = named or re.search(r"\W[A-Z]", removed)
    if doubtful and not may_name and describes(sentence):  # "A cavity communicated with the pleura"
        return Cut(sentence, "", frozenset())
    return Cut(kept, removed, doubtful)


def _unless_describing(word: re.Match[str]) -> str:
    """Replaces a capitalised word with a space, as a name, unless it describes an image.

    Capitals do not make a name of "Aortic Dissection". "Cardiology" is a department.
    """
    return word[0] if describes(word[0]) and "olog" not in word[0] else " "
