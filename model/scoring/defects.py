"""Rules that find defects: faults that make a report unfit to read, whatever the image shows.

Each rule reads raw and R2Gen-cleaned text, in time proportional to its length. `has_prior` and
`has_placeholder` judge a single sentence as well as a whole report.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import combinations, dropwhile, takewhile
from typing import NamedTuple

from medcycle.model.labels.language import is_missing
from medcycle.model.labels.markup import prose
from medcycle.model.labels.phrases import OTHER, Term, builtin_phrases, word_set
from medcycle.model.labels.schema import FINDINGS, NEGATIVE, POSITIVE
from medcycle.model.labels.scope import read_mentions
from medcycle.model.labels.sections import DESCRIPTIVE, sections
from medcycle.model.labels.sentences import sentences
from medcycle.model.labels.sizes import read_sizes

# The version of these rules, in hexadecimal. Add one whenever a change can alter any report's
# verdicts, and whenever the labeller's version rises, because they use its rules.
# tests/known_reports.py holds what this version gives.
DEFECTS_VERSION = "6da86ad5"


# Placeholders

_UNKNOWN = word_set("xxxx unk")
_PLACEHOLDER = re.compile(r"xxxx|___|\[\*\*|\bunk\b", re.IGNORECASE)


def has_placeholder(text: str) -> bool:
    """Returns whether the text has `<unk>` or a mark of anonymisation: `XXXX`, `___` or `[**`."""
    return bool(_PLACEHOLDER.search(text))


# Comparisons

_STUDY = (
    r"(?:stud(?:y|ies)|exam(?:ination)?s?|films?|radiographs?|x ?rays?|cxr|ct|scans?"
    r"|imag(?:es?|ing)|comparisons?)"
)
_EARLIER = r"(?:prior|previous|preceding|earlier|last|recent)"
_COMPARISON = re.compile(
    r"\b(?:(?<!hemodynamically )stable|stability|unchanged|changed|again|no longer|previously"
    r"|(?<!atlantodental )(?<!acromiohumeral )interval|interim|persist\w*|re ?demonstrat\w*"
    r"|new|newly|improve(?:d|ments?)|improving|worse\w*|resolved|resolving|cleared|continue[sd]"
    r"|progress(?:ed|ion)|enlarging|removed|removal|yesterday|now|remains?(?! (?:a|in the) )"
    r"|(?<!document )(?<!ensure )(?<!confirm )(?<!until )(?<!to )resolution"
    r"|(?:has|have) (?:\w+ )?(?:increased|decreased|developed|grown|diminished)"
    r"|(?:increased?|decreased?) in size|(?:in|de)creasing"
    r"|(?:no|without|little) (?:significant |substantial |appreciable )?change"
    r"|similar(?: in)? (?:appearance|configuration|position)|(?:is|are|appears?) similar$"
    r"|^(?:grossly )?similar(?! to)|similar to (?:the )?(?:xxxx|unk)"
    rf"|(?:{_EARLIER}|comparison|old) (?:chest |xxxx |unk )?{_STUDY}"
    rf"|(?:to|from|than|on|since|with|as) (?:the )?(?:prior|before|comparison)$"
    rf"|(?:to|than|on|since) (?:the )?(?:{_EARLIER}|comparison|before)|since (?:xxxx|unk)"
    r"|(?:compared|comparison)(?: is made)? (?:to|with)"
    r"(?! (?:the |that |on |of ){0,4}(?:left|right|contralateral|other|opposite|adjacent))"
    r")\b"
)
# A report may say that it has nothing to compare with, or ask for it.
_NO_COMPARISON = re.compile(
    r"\b(?:(?:no|without|absence of|lack of) (?:prior|previous|old|comparisons?)"
    r"|recommend\w*|follow ?up|helpful|if available)\b"
)
_SENTENCE_END = re.compile(r"[.;!?](?!\d)")
_WORD = re.compile(r"[a-z]+")


def has_prior(text: str) -> bool:
    """Returns whether the text refers to an earlier study, even by "stable" or "new" alone."""
    parts = (" ".join(_WORD.findall(part)) for part in _SENTENCE_END.split(text.lower()))
    return any(_COMPARISON.search(part) and not _NO_COMPARISON.search(part) for part in parts)


# Repeats and unfinished sentences

# In words. A shorter phrase counts as repeated only where it follows itself at once.
REPEAT_IN_SENTENCE = 5
REPEAT_IN_REPORT = 7
_DANGLING = word_set(
    "a an the and or but nor of in on at to with without within for from by as than into over is"
    " are was were has have be been may could appear appears there which that no not any this"
    " these demonstrate demonstrates show shows reveal reveals represent representing suggest"
    " suggesting suggestive consistent compatible likely including specifically evidence focal"
    " pleural pulmonary mediastinal cardiomediastinal cardiac hilar thoracic osseous bony airspace"
    " degenerative costophrenic definite suspicious acute soft upper lower"
)
_VERDICTS = word_set(
    "normal clear unremarkable intact limits stable unchanged seen present midline absent negative"
    " none sharp bilaterally spine thorax contour contours size appearance changes volumes lobe"
    " lobes base bases apex findings position place svc atrium stomach carina change study xxxx"
    " no yes"
)
_VERBS = word_set("is are was were has have appear appears remain remains show shows")
_OPENERS = word_set("there is are the a")
_TOKEN = re.compile(r"[a-z0-9]+(?:\.\d+)?")


def is_broken(text: str) -> bool:
    """Returns whether the report is missing, repeats a phrase, or ends in mid-sentence."""
    if is_missing(text):
        return True
    # An impression may repeat the findings.
    parts = [part for kind, part in sections(text) if kind in DESCRIPTIVE]
    return any(map(_repeats, parts)) or (bool(parts) and _is_unfinished(parts[-1]))


def _tokenised(text: str) -> list[tuple[str, ...]]:
    """Splits the text into sentences, each a tuple of lower-case words and numbers."""
    found = (tuple(_TOKEN.findall(part)) for part in _SENTENCE_END.split(text.lower()))
    return [words for words in found if words]


def _repeats(text: str) -> bool:
    """Returns whether the text repeats a long phrase, a sentence, or words within a sentence."""
    tokenised = _tokenised(text)
    long_phrases = [gram for words in tokenised for gram in _ngrams(words, REPEAT_IN_REPORT)]
    if len(set(long_phrases)) < len(long_phrases) or _repeats_sentence(tokenised):
        return True
    return any(
        _stutters(words) or _has_twice(_ngrams(words, REPEAT_IN_SENTENCE)) for words in tokenised
    )


def _repeats_sentence(tokenised: list[tuple[str, ...]]) -> bool:
    """Returns whether a short sentence occurs again, alone or as the start of another."""
    cores = [tuple(dropwhile(_OPENERS.__contains__, words)) for words in tokenised]
    starts = Counter(
        core[:n] for core in cores for n in range(2, min(len(core), REPEAT_IN_REPORT) + 1)
    )
    return any(starts[core] > 1 and _UNKNOWN.isdisjoint(core) for core in cores)


def _ngrams(words: tuple[str, ...], length: int) -> list[tuple[str, ...]]:
    return [words[i : i + length] for i in range(len(words) - length + 1)]


def _has_twice(phrases: list[tuple[str, ...]]) -> bool:
    """Returns whether any phrase occurs twice, not counting phrases with a placeholder.

    Two placeholders may stand for different words.
    """
    known = [phrase for phrase in phrases if _UNKNOWN.isdisjoint(phrase)]
    return len(set(known)) < len(known)


def _stutters(words: tuple[str, ...]) -> bool:
    """Returns whether a phrase follows itself at once: "in size in size", "edema or edema"."""
    words = tuple(word for word in words if word not in ("or", "and"))
    for length in range(1, REPEAT_IN_SENTENCE):
        phrases = _ngrams(words, length)
        for first, second in zip(phrases, phrases[length:], strict=False):
            if first == second and _UNKNOWN.isdisjoint(first) and "".join(first).isalpha():
                return True
    return False


def _is_unfinished(text: str) -> bool:
    """Returns whether the text's last sentence breaks off before its end.

    Radiologists often leave out the last full stop, so that alone is not enough.
    """
    tokenised = _tokenised(text)
    if not tokenised:
        return False
    last = tokenised[-1]
    ending = text.rstrip()[-1]
    if last[-1] in _DANGLING and not (last[-1] == "no" and ":" in text):  # "Effusion: no"
        return True
    if ending in ".!?)" or len(tokenised) == 1:
        return False
    if last[0] == "the" and _VERBS.isdisjoint(last):
        return True
    terms, length = builtin_phrases().find(list(last))
    names_finding = any(term.kind == "finding" and term.end == length for term in terms)
    return not (names_finding or last[-1] in _VERDICTS or last[-1].endswith(("ed", "my")))


# Contradictions. Words are written as the labeller stems them, without a final "s".

HEART, MEDIASTINUM = "Cardiomegaly", "Enlarged Cardiomediastinum"
OPAQUE = "opaque lung"  # what "the lungs are clear" denies
# These observations gather different things: a report may deny a mass and state a nodule.
_MIXED = {"Edema", "Lung Opacity", "Lung Lesion", "Pleural Other", "Support Devices", OTHER}
_UNCLEAR = {"Lung Opacity", "Consolidation", "Pneumonia", "Atelectasis", "Edema"}
_SIDES = word_set("left right")
_BOTH = word_set("bilateral bilaterally both bibasilar bibasal biapical")
_AIRSPACE = word_set("airspace space")
# A denial with one of these words covers only a statement that has it too.
_NARROWING = (_SIDES | _AIRSPACE) | word_set(
    "large larger moderate sizable sizeable significant tension acute displaced suspiciou overt"
    " frank lobar dense confluent upper middle lower apical rib vertebral compression alveolar"
    " interstitial calcified noncalcified pericardial free xxxx unk"
)
_FAINT = word_set(
    "streaky linear bandlike interstitial reticular diffuse scattered minimal mild subtle vague"
    " hazy chronic bibasilar basilar nodular calcified"
)
# These set a denial apart from what the report has stated.
_EXCEPTING = word_set(
    "other otherwise additional else elsewhere remainder remaining rest except aside apart"
    " besides beside new further superimposed associated but however contralateral"
)
_SCARS = word_set("scar scarring scarred prior previou old remote healed calcified")
_PART = word_set("not upper lower apices bases xxxx unk")
MOST_DETAILS = 3  # a denial with more is too narrow to contradict anything
REACH = 6  # words on either side of a finding that may describe it


class _Claim(NamedTuple):
    """A finding that a sentence states or denies, with details such as its side or size."""

    finding: str
    value: int
    details: frozenset[str] = frozenset()


class Stance(NamedTuple):
    """The denials that a text makes, and those that would contradict it."""

    denials: frozenset[_Claim]
    ruled_out: frozenset[_Claim]

    def contradicts(self, other: "Stance") -> bool:
        return bool(self.denials & other.ruled_out or other.denials & self.ruled_out)


def has_contradiction(text: str) -> bool:
    """Returns whether the report both states and denies a finding.

    Clear lungs beside an opacity count too. A narrower denial does not, such as "no large effusion"
    beside a small one, or a denial on the other side.
    """
    whole = stance(text)
    return whole.contradicts(whole)


def stance(text: str) -> Stance:
    """Returns what a text denies, and which denials its statements rule out."""
    claims = {claim for sentence in sentences(text) for claim in _claims(tuple(sentence))}
    ruled_out = (
        _Claim(claim.finding, NEGATIVE, frozenset(details))
        for claim in claims
        if claim.value == POSITIVE
        for count in range(MOST_DETAILS + 1)
        for details in combinations(claim.details, count)
    )
    return Stance(frozenset(one for one in claims if one.value == NEGATIVE), frozenset(ruled_out))


@lru_cache(maxsize=2**14)
def _claims(sentence: tuple[str, ...]) -> tuple[_Claim, ...]:
    """Returns what one sentence states and denies."""
    terms, length = builtin_phrases().find(list(sentence))
    words = [word for term in terms for word in (*term.gap, *term.words)]
    words += sentence[len(sentence) - (length - len(words)) :]
    terms, sizes = read_sizes(terms, length)
    claims = [_Claim(name, value) for name, value in sizes]
    sides = _SIDES.intersection(sentence)
    findings = [term for term in terms if term.kind == "finding"]
    ends = [0, *(term.end for term in findings)]
    starts = [*(term.start for term in findings), length]
    places = {term.end: i for i, term in enumerate(findings)}
    for mention in read_mentions(terms, length):
        i = places[mention.end]
        term = findings[i]
        before = words[max(ends[i], term.start - REACH) : term.end]
        after = words[term.end : min(starts[i + 1], term.end + REACH)]
        after = list(takewhile(lambda word: word not in ("no", "without"), after))
        if mention.value == NEGATIVE:
            claims += _about(term, NEGATIVE, _denied_details(before, after) | sides)
        elif mention.value == POSITIVE:
            details = _stated_details({*before, *after})
            claims += _about(term, POSITIVE, details)
            if term.name in _UNCLEAR and _SCARS.isdisjoint(before):
                claims.append(_Claim(OPAQUE, POSITIVE, details & _SIDES))
    if _says_clear(sentence):
        claims.append(_Claim(OPAQUE, NEGATIVE, sides))
    if "cardiomediastinal" in sentence and _Claim(MEDIASTINUM, NEGATIVE) in claims:
        claims.append(_Claim(HEART, NEGATIVE))
    excepts = not _EXCEPTING.isdisjoint(sentence)
    return tuple(claim for claim in claims if not (excepts and claim.value == NEGATIVE))


def _denied_details(before: list[str], after: list[str]) -> frozenset[str]:
    """Returns the words around a denied finding that narrow the denial, such as "large"."""
    place = after if {"in", "on", "at", "within"}.intersection(after[:3]) else []
    return (_NARROWING | {"focal"}).intersection(before) | _NARROWING.intersection(place)


def _stated_details(near: set[str]) -> frozenset[str]:
    """Returns the details of a stated finding. It is focal unless it is described as faint."""
    details = (_NARROWING - _UNKNOWN) & near
    if near & _BOTH:
        details |= _SIDES
    if not near & _FAINT:
        details |= {"focal"}
    return details


def _about(term: Term, value: int, details: frozenset[str]) -> Iterator[_Claim]:
    """Yields the claims that one finding's phrase makes, named so that only like ones conflict."""
    for name in term.name.split(" + "):
        if name in (HEART, MEDIASTINUM):
            yield _Claim(name, value)
        elif name == "Lung Opacity" and details & _AIRSPACE:
            yield _Claim("airspace opacity", value, details - _AIRSPACE)
            if value == POSITIVE:
                yield _Claim(f"{name}: opac", value, details)
        elif name in _MIXED:
            yield _Claim(f"{name}: {term.words[-1][:4]}", value, details)
        elif name in FINDINGS:
            yield _Claim(name, value, details - _AIRSPACE - {"focal"})


def _says_clear(sentence: tuple[str, ...]) -> bool:
    """Returns whether the sentence calls a whole lung clear, and not just clear of something."""
    for i, word in enumerate(sentence):
        if word == "clear" and {"of", "airspace"}.isdisjoint(sentence[i + 1 : i + 2]):
            near = set(sentence[max(i - REACH, 0) : i + 2])
            if near & {"lung", "lungs"} and not near & _PART:
                return True
    return False


# By metric, in the order of the columns that stored statistics have.
RULES: dict[str, Callable[[str], bool]] = {
    "contradiction_share": has_contradiction,
    "prior_share": has_prior,
    "placeholder_share": has_placeholder,
    "broken_share": is_broken,
}


def defects(text: str) -> tuple[bool, ...]:
    """Returns for each of the RULES, in order, whether the report has that defect."""
    # A contradiction may rest on a heading, so that rule reads the report as the labeller does.
    plain = prose(text, sections=True)
    return tuple(rule(text if rule is has_contradiction else plain) for rule in RULES.values())
