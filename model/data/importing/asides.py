"""Finds the asides in a report: text that signs it, names someone or says who was told.

Urgent findings are the ones that are phoned through, so such a sentence often states a finding as
well. No list knows every finding. The list here is therefore of the words that are safe to lose.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from medcycle.model.data.corpus.prose import bare_names, describes, found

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


class Cut(NamedTuple):
    """How one sentence is divided into the part that stays and the aside that goes."""

    kept: str  # the start of the sentence, as a sentence of its own, or ""
    removed: str
    doubtful: frozenset[str]  # the removed words that may be part of a finding


def aside_cuts(sentences: pl.Series, drop: Sequence[str]) -> dict[str, Cut]:
    """Returns how to cut each distinct sentence that holds an aside or a text to `drop`."""
    sentence = pl.col("sentence")
    marked = sentences.to_frame("sentence").with_columns(
        told=sentence.str.extract_all(NOT_OF_THE_IMAGE),
        named=pl.concat_list(found(sentence, "a signature"), found(sentence, "a name")),
    )
    marked = marked.filter(pl.col("told").list.len() + pl.col("named").list.len() > 0)
    cuts = {text: _cut(text, told, named) for text, told, named in marked.iter_rows()}
    for text in (*bare_names(sentences), *sentences.filter(holds_any(sentences, drop))):
        cuts[text] = Cut("", text, frozenset())
    return {text: cut for text, cut in cuts.items() if cut.removed}


def holds_any(sentences: pl.Series, texts: Sequence[str]) -> pl.Series:
    """Returns for each sentence whether it holds one of the texts, in any letter case."""
    lowered = sentences.str.to_lowercase()
    holds = pl.repeat(False, len(sentences), eager=True)
    for text in texts:
        holds |= lowered.str.contains(text.lower(), literal=True)
    return holds


def words_of(text: str) -> frozenset[str]:
    """Returns a text's words of two letters or more, in lower case."""
    return frozenset(re.findall(r"[^\W\d_]{2,}", text.lower()))


def doubtful_words(text: str) -> frozenset[str]:
    """Returns the words that may be part of a finding: all but routine ones and placeholders."""
    return frozenset(word for word in words_of(text) - _ROUTINE if not _PLACEHOLDER.fullmatch(word))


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
    doubtful = doubtful_words(_PROPER_NOUN.sub(_unless_describing, nameless))
    may_name = named or re.search(r"\W[A-Z]", removed)
    if doubtful and not may_name and describes(sentence):  # "A cavity communicated with the pleura"
        return Cut(sentence, "", frozenset())
    return Cut(kept, removed, doubtful)


def _unless_describing(word: re.Match[str]) -> str:
    """Replaces a capitalised word with a space, as a name, unless it describes an image.

    Capitals do not make a name of "Aortic Dissection". "Cardiology" is a department.
    """
    return word[0] if describes(word[0]) and "olog" not in word[0] else " "
