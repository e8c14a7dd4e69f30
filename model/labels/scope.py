"""Decides how far each negation or hedge reaches within a sentence."""

from dataclasses import dataclass

from medcycle.model.labels.phrases import Term
from medcycle.model.labels.schema import NEGATIVE, POSITIVE, UNCERTAIN, UNMENTIONED

DEVICES = "Support Devices"
FORWARD = {"no": NEGATIVE, "maybe": UNCERTAIN, "concern": UNCERTAIN, "if": UNMENTIONED}
BACKWARD = {"absent": NEGATIVE, "not excluded": UNCERTAIN, "removed": NEGATIVE}
EITHER_WAY = {
    "resolved": ("no", "absent"),
    "possible": ("maybe", "not excluded"),
    "removed": ("removal of", "removed"),
}
CLAUSE_ENDS = ("stop", "there is", "with", "which")
ASSERTIONS = ("present", "stable")
REACH = 3  # words between a cue and the finding that it stands directly before
FAR = REACH + 1


@dataclass(slots=True)
class Mention:
    """A finding, and what the sentence says of it."""

    name: str
    value: int
    end: int
    link: str  # what joins it to the mention before: "and", "or", "comma", or "" for nothing
    asserted: bool  # introduced by "there is", "persistent" or the like


def read_mentions(terms: list[Term], length: int) -> list[Mention]:
    """One pass from left to right, carrying the value that the next finding will get."""
    mentions: list[Mention] = []
    clause: list[Mention] = []  # those that a cue after them can still reach
    value: int = POSITIVE
    lapsed = False  # a negation ended at its verb, and "to suggest" would resume it
    removal = asserted = False
    link = ""
    or_ahead = _or_ahead(terms)
    for i, term in enumerate(terms):
        cue = _directed(terms, i, length, has_subject=bool(clause))
        gap = term.start - clause[-1].end if clause else FAR
        # "No pneumothorax, small effusion" is two statements, while "no pneumothorax, small
        # effusion or edema" is one list.
        follows_item = gap <= 1 and terms[i - 1].kind in ("finding", "site")
        if (follows_item or link == "and") and not or_ahead[i] and _opens_statement(terms, i):
            value, removal = POSITIVE if value == NEGATIVE else value, False
        if term.kind == "finding":
            link = link or ("comma" if gap <= 1 else "")
            mention = Mention(term.name, value, term.end, link, asserted)
            if removal and term.name == DEVICES:
                mention.value = NEGATIVE
            elif link == "or":
                _doubt(mention)
            mentions.append(mention)
            clause.append(mention)
            link = ""
        elif cue in ("concern", "implies") and (lapsed or value == NEGATIVE):
            value = NEGATIVE  # "no opacity is seen to suggest pneumonia"
        elif cue in FORWARD and (value != UNMENTIONED or cue == "no"):
            value = FORWARD[cue]
        elif cue in BACKWARD:
            _reach_back(clause, cue)
            clause, lapsed = [], cue == "absent"
        elif cue == "removal of":
            removal = True
        elif cue in ("or", "versus"):
            if gap <= 1 or cue == "versus":
                link = "or"
                if clause:
                    _doubt(clause[-1])
            if lapsed and gap <= REACH:
                value = NEGATIVE
        elif cue == "and":
            link, lapsed = "and", False
            if clause and clause[-1].asserted and _name(terms, i + 1) != "verb":
                clause = []
        elif cue == "verb":
            lapsed, value, removal, link = lapsed or value == NEGATIVE, POSITIVE, False, ""
            if clause:
                clause[-1].asserted = True
        elif cue in CLAUSE_ENDS:
            lapsed = cue == "which" and (lapsed or value == NEGATIVE)
            value, removal, asserted, link = POSITIVE, False, cue == "there is", ""
            if cue != "which":
                clause = []
        elif cue in ASSERTIONS:
            asserted = True
    return mentions


def _name(terms: list[Term], i: int) -> str:
    return terms[i].name if 0 <= i < len(terms) else ""


def _opens_statement(terms: list[Term], i: int) -> bool:
    """Whether "mild ...", "heart ...", "the ... is" or "... is stable" starts here."""
    term = terms[i]
    if term.name == "the":
        return any(later.name == "verb" for later in terms[i + 1 : i + 4])
    if term.kind == "finding":
        return _name(terms, i + 1) == "verb" and _name(terms, i + 2) in ASSERTIONS
    return term.name in ASSERTIONS or (term.kind, term.name) == ("site", "Cardiomegaly")


def _directed(terms: list[Term], i: int, length: int, *, has_subject: bool) -> str:
    """A term's role, which for some words depends on the side that their finding is on."""
    term = terms[i]
    if term.name == "no" and term.end == length:
        return "absent"  # "Pneumothorax: no."
    if term.name not in EITHER_WAY:
        return term.name
    forward, backward = EITHER_WAY[term.name]
    if _name(terms, i - 1) == "verb" and term.start - terms[i - 1].end <= REACH:
        return backward
    leads = any(
        (later.kind == "finding" or later.name == "present") and later.start - term.end <= REACH
        for later in terms[i + 1 : i + 2]
    )
    trails = term.end == length if term.name == "possible" else not leads
    return backward if has_subject and trails else forward


def _or_ahead(terms: list[Term]) -> list[bool]:
    """For each term, whether an "or" follows it in its clause."""
    ahead, found = [], False
    for term in reversed(terms):
        ahead.append(found)
        if term.name in (*CLAUSE_ENDS, *FORWARD, "verb", "or"):
            found = term.name == "or"
    return ahead[::-1]


def _doubt(mention: Mention) -> None:
    """One of two alternatives. In "atelectasis or scarring" there is an opacity either way."""
    if mention.value == POSITIVE and mention.name != "Lung Opacity":
        mention.value = UNCERTAIN


def _reach_back(clause: list[Mention], cue: str) -> None:
    """Applies a cue to the last mention, and to the others in the same list."""
    if cue == "absent" and any(mention.name == "tip" for mention in clause):
        return  # A tube whose tip is not seen is still there.
    # "Basal opacity and pneumonia cannot be excluded" is two statements, so "and" is no link there.
    links = {"or"} if cue == "not excluded" else {"or", "and"}
    for mention in reversed(clause):
        if mention is not clause[-1] and mention.asserted:
            break
        if cue == "removed" and mention.name != DEVICES:
            break
        if mention.value != UNMENTIONED:
            mention.value = BACKWARD[cue]
        # "PICC line" and "ET tube, NG tube" need no conjunction to be one subject.
        if mention.link not in links and not (cue == "removed" and mention.link):
            break
        links.add("comma")
