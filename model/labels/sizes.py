"""Joins the heart or mediastinum to what is said of its size, before or after it."""

from itertools import groupby

from medcycle.model.labels.phrases import Term
from medcycle.model.labels.schema import NEGATIVE, OBSERVATIONS, UNCERTAIN

# CheXpert counts "stable heart size" as uncertain: it does not say whether the heart is large.
VERDICTS = {"normal": NEGATIVE, "borderline": UNCERTAIN, "stable": UNCERTAIN}
GRADED = ("engorgement", "marking", "pattern")  # findings that a report may call normal
LINKS = ("verb", "place", "field")
REACH_BEFORE = 2  # words between a size and the site after it
REACH_AFTER = 8  # terms between a site and the size after it


def read_sizes(terms: list[Term], length: int) -> tuple[list[Term], list[tuple[str, int]]]:
    """Reads what a sentence says about the size of the heart and the mediastinum.

    Returns the terms with each enlargement turned into a finding, and an (observation, value) for
    each other statement of size. An enlargement stays among the terms because a cue may still deny
    it, as in "is not enlarged".
    """
    findings: dict[int, list[Term]] = {}
    labels = []
    for i, term in enumerate(terms):
        verdict = _graded(terms, i, length) if term.kind == "finding" else None
        if verdict is not None:
            findings[i] = []
            labels.append((term.name, verdict))
    taken = -1  # terms up to here describe an earlier site
    for sites in _site_lists(terms):
        before = _size_before(terms, sites[0], taken)
        if before is None and _is_place(terms, sites[0]):
            continue
        after = _size_after(terms, sites[-1], length, described=before is not None)
        taken = sites[-1] if after is None else after
        for site in sites:
            # In "enlarged heart, mediastinum is normal" the first site keeps its own word.
            own = before is not None and site == sites[0] and terms[before].name != "stable"
            size = before if own or after is None else after
            name = terms[site].name
            if size is None or name not in OBSERVATIONS:
                continue
            if terms[size].name in VERDICTS:
                labels.append((name, VERDICTS[terms[size].name]))
            else:
                last = max(site, size)
                findings.setdefault(last, []).append(
                    terms[last]._replace(kind="finding", name=name)
                )
    return [new for i, term in enumerate(terms) for new in findings.get(i, [term])], labels


def _graded(terms: list[Term], i: int, length: int) -> int | None:
    """Returns the value that a size word gives the finding at term `i`, or None if none does.

    "Borderline cardiomegaly" is uncertain, and "markings are normal" is negative.
    """
    term = terms[i]
    if term.name != "Cardiomegaly" and term.words[-1] not in GRADED:
        return None
    before = terms[i - 1].name if i and not term.gap else ""
    after = next((j for j in range(i + 1, len(terms))[:4] if terms[j].name not in LINKS), None)
    following = ""
    if after is not None and len(terms[after].gap) <= 1:
        has_noun = _describes_next(terms, after, length)
        following = "" if has_noun else terms[after].name
    if term.name == "Cardiomegaly" and "borderline" in (before, following):
        return UNCERTAIN
    return NEGATIVE if term.words[-1] in GRADED and "normal" in (before, following) else None


def _site_lists(terms: list[Term]) -> list[list[int]]:
    """Returns the indices of each run of sites that share a description: "heart and hila"."""
    content = (i for i, term in enumerate(terms) if term.name not in ("and", "the", "aspect"))
    runs = groupby(content, key=lambda i: terms[i].kind == "site")
    return [list(run) for is_site, run in runs if is_site]


def _previous(terms: list[Term], site: int) -> int | None:
    """Returns the index of the term that leads into a site, or None if none is near.

    In "enlargement of the heart", that term is "enlargement".
    """
    i = site - 1
    while i >= 0 and terms[i].name in ("the", "of", "aspect"):
        i -= 1
    return i if i >= 0 and terms[i + 1].start - terms[i].end <= REACH_BEFORE else None


def _is_place(terms: list[Term], site: int) -> bool:
    """Returns whether the site only says where something else is: "a hernia behind the heart"."""
    i = _previous(terms, site)
    return i is not None and terms[i].name == "place"


def _size_before(terms: list[Term], site: int, taken: int) -> int | None:
    """Returns the index of the size word before a site, as in "enlarged heart", or None.

    Terms up to `taken` describe an earlier site, so they do not count.
    """
    i = _previous(terms, site)
    if i is None or i <= taken or terms[i].kind != "size":
        return None
    return None if i > 0 and terms[i - 1].name == "verb" and _has_verb(terms, site) else i


def _has_verb(terms: list[Term], site: int) -> bool:
    """Returns whether a verb follows the site, which then opens its own clause: "heart is big"."""
    return any(term.name == "verb" for term in terms[site + 1 : site + 3])


def _size_after(terms: list[Term], site: int, length: int, *, described: bool) -> int | None:
    """Returns the index of the size word after a site, as in "heart is enlarged", or None.

    The first such word counts, except that "stable" gives way to a later one, as in "is stable and
    enlarged". `described` says that the site already has a size word before it.
    """
    found = None
    for i in range(site + 1, min(site + 1 + REACH_AFTER, len(terms))):
        term = terms[i]
        if term.words[-1] in GRADED and terms[i - 1].name == "and":
            continue  # "heart size and vascular engorgement are normal"
        if term.kind in ("site", "finding") or term.name in ("with", "there is"):
            break
        if term.name == "stop" and not any(later.name == "verb" for later in terms[i + 1 : i + 2]):
            break  # "... but remains enlarged" has the same subject.
        if term.name in ("verb", "field") and found is None:
            described = False
        if term.kind != "size":
            continue
        if (terms[i - 1].name == "field" or "a" in term.gap) and _stands_before_finding(terms, i):
            break  # "Heart: large effusion", "is lost behind a large effusion"
        if term.name == "enlarged" and ("by" in term.gap[-2:] or terms[i - 1].name == "the"):
            break  # "is hidden by a large effusion"
        if (described or found is not None) and _describes_next(terms, i, length):
            break
        found = i
        if term.name != "stable":
            break
    return found


def _stands_before_finding(terms: list[Term], size: int) -> bool:
    """Returns whether the size word is "large" and the next term is a finding."""
    is_large = terms[size].words == ("large",)
    return is_large and any(term.kind == "finding" for term in terms[size + 1 : size + 2])


def _describes_next(terms: list[Term], size: int, length: int) -> bool:
    """Returns whether the size word describes a noun after it, as in "large left effusion"."""
    if size + 1 == len(terms) or terms[size + 1].start > terms[size].end:
        return terms[size].end < length
    return terms[size + 1].kind in ("site", "finding")
