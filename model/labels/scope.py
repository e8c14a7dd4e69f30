"""Decides how far each negation or hedge reaches within a sentence."""

from dataclasses import dataclass

from medcycle.model.labels.phrases import Term
from medcycle.model.labels.schema import NEGATIVE, POSITIVE, UNCERTAIN, UNMENTIONED

DEVICES = "Support Devices"
FORWARD = {"no": NEGATIVE, "maybe": UNCERTAIN, "if": UNMENTIONED}
BACKWARD = {"absent": NEGATIVE, "not excluded": UNCERTAIN, "removed": NEGATIVE}
CLAUSE_ENDS = ("stop", "there is", "with", "which")
ASSERTIONS = ("present", "stable", "the")
REACH = 3  # words between a cue and the finding that it stands directly before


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
    value = POSITIVE
    lapsed = False  # a negation ended at its verb, and "to suggest" would resume it
    removal = asserted = False
    link = ""
    list_goes_on = _or_ahead(terms)
    for i, term in enumerate(terms):
        cue = _directed(terms, i, length, has_subject=bool(clause))
        gap = term.start - clause[-1].end if clause else length
        if term.kind == "finding":
            link = link or ("comma" if gap <= 1 else "")
            mention = Mention(term.name, value, term.end, link if clause else "", asserted)
            if removal and term.name == DEVICES:
                mention.value = NEGATIVE
            elif link == "or" and gap <= REACH + 1:
                _doubt(mention)
            mentions.append(mention)
            clause.append(mention)
            link = ""
        elif cue in FORWARD:
            if cue == "maybe" and (lapsed or value == NEGATIVE):
                value = NEGATIVE  # "no opacity concerning for pneumonia"
            elif value != UNMENTIONED or cue == "no":
                value = FORWARD[cue]
        elif cue in BACKWARD:
            _reach_back(clause, cue)
            clause, lapsed = [], cue == "absent"
        elif cue == "removal of":
            removal = True
        elif cue == "implies" and lapsed:
            value = NEGATIVE
        elif cue in ("or", "versus"):
            if clause and (gap <= 1 or cue == "versus"):
                link = "or"
                _doubt(clause[-1])
            if cue == "versus" and value == POSITIVE:
                value = UNCERTAIN
            elif lapsed and gap <= REACH:
                value = NEGATIVE
        elif cue == "and":
            link, lapsed = "and", False
        elif cue == "verb":
            lapsed = lapsed or value == NEGATIVE
            value = UNMENTIONED if value == UNMENTIONED else POSITIVE
            removal = False
            if clause:
                clause[-1].asserted = True
        elif cue in CLAUSE_ENDS:
            lapsed = cue == "which" and (lapsed or value == NEGATIVE)
            value, removal, asserted, link = POSITIVE, False, cue == "there is", ""
            if cue != "which":
                clause = []
        elif cue in ASSERTIONS:
            asserted = asserted or cue != "the"
            # "No pneumothorax, small effusion" starts afresh; "no pneumothorax, small effusion
            # or edema" is one list.
            fresh = link != "or" and gap <= 1 and not list_goes_on[i]
            if fresh and value == NEGATIVE and terms[i - 1].name not in ("place", "of"):
                value = POSITIVE
            removal = removal and not (clause and cue != "the")
    return mentions


def _directed(terms: list[Term], i: int, length: int, *, has_subject: bool) -> str:
    """A term's role, for words that can stand on either side of their finding."""
    term = terms[i]
    if term.name == "no" and term.end == length:
        return "absent"  # "Pneumothorax: no."
    if term.name not in ("resolved", "possible", "removed"):
        return term.name
    attributive = any(
        later.kind == "finding" and later.start - term.end <= REACH for later in terms[i + 1 : i + 2]
    )
    after_verb = any(earlier.name == "verb" for earlier in terms[max(i - 2, 0) : i])
    backward = has_subject and (after_verb or not attributive) and term.end >= length
    if term.name != "possible":
        backward = has_subject and (after_verb or not attributive)
    elif has_subject and after_verb:
        backward = True
    return {
        "resolved": ("no", "absent"),
        "possible": ("maybe", "not excluded"),
        "removed": ("removal of", "removed"),
    }[term.name][backward]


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
