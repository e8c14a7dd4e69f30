"""Decides how far each negation or hedge reaches within a sentence."""

from dataclasses import dataclass

from medcycle.model.labels.phrases import Term
from medcycle.model.labels.schema import NEGATIVE, POSITIVE, UNCERTAIN, UNMENTIONED

DEVICES = "Support Devices"
FORWARD = {"no": NEGATIVE, "maybe": UNCERTAIN, "concern": UNCERTAIN, "if": UNMENTIONED}
FORWARD |= {"resolution of": NEGATIVE}
BACKWARD = {"absent": NEGATIVE, "not excluded": UNCERTAIN, "removed": NEGATIVE}
BACKWARD |= {"unseen": UNMENTIONED}
EITHER_WAY = {
    "resolved": ("no", "absent"),
    "possible": ("maybe", "not excluded"),
    "removed": ("removal of", "removed"),
    "negative": ("no", "absent"),
    "if any": ("maybe", "not excluded"),
}
ANSWERS = FORWARD | BACKWARD | {"possible": UNCERTAIN, "if any": UNCERTAIN}
ANSWERS |= dict.fromkeys(("resolved", "negative", "removal of"), NEGATIVE)
VAGUE = (("abnormality",), ("disease",), ("process",))
OPINIONS = {"think", "believe", "feel", "convinced"}
ADJECTIVE = ("ic", "ive", "ou")  # endings, without a last "s"
CLAUSE_ENDS = ("stop", "there is", "with", "which")
ASSERTIONS = ("present", "stable")
SIDES = {"left", "right", "bilateral", "bilat", "l", "r", "lt", "rt", "b"}
SIDES |= {"rul", "rml", "rll", "lul", "lll"}
MODIFIERS = SIDES | {"sided", "pleural", "apical", "basal", "rib", "lung", "upper", "lower", "lobe"}
# What a list of alternatives for one opacity is made of.
CAUSES = ("Atelectasis", "Consolidation", "Edema", "Pneumonia", "unlabelled")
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
    link = opener = ""  # the opener is the cue that set the value
    topics: list[tuple[list[Mention], int, int]] = []  # a field's findings, colon and next mention
    or_ahead = _or_ahead(terms)
    governs = False  # a cue has yet to meet its finding
    for i, term in enumerate(terms):
        cue = _directed(terms, i, length, has_subject=bool(clause))
        if governs and cue in ("there is", "which", "verb") and _is_reported(term, value):
            continue
        governs = cue in FORWARD
        gap = term.start - clause[-1].end if clause else FAR
        # "No pneumothorax, small effusion" is two statements, while "no pneumothorax, small
        # effusion or edema" is one list.
        follows_item = gap <= 1 and terms[i - 1].kind in ("finding", "site")
        if (follows_item or link == "and") and not or_ahead[i] and _opens_statement(terms, i):
            ended = value == NEGATIVE or (value == UNCERTAIN and not link)
            value, removal = POSITIVE if ended else value, False
        if term.kind == "finding":
            if gap == 0 and terms[i - 1].words[-1].endswith(ADJECTIVE):
                link = "and"  # "infective consolidation" is one subject
            link = link or ("comma" if gap <= 1 else "")
            mention = Mention(term.name, value, term.end, link, asserted)
            if removal and term.name == DEVICES:
                mention.value = NEGATIVE
            elif link == "or":
                _doubt(mention)
            elif opener == "no" and value == NEGATIVE and not or_ahead[i]:
                mention.value = POSITIVE if _is_presupposed(terms, i, clause) else value
            mentions.append(mention)
            clause.append(mention)
            link = ""
        elif cue in ("concern", "implies") and (lapsed or value == NEGATIVE):
            value = NEGATIVE  # "no opacity is seen to suggest pneumonia"
        elif cue in FORWARD and (value != UNMENTIONED or cue == "no"):
            value, opener = FORWARD[cue], cue
        elif cue == "the other" and mentions and mentions[-1].value == NEGATIVE:
            if terms[i - 1].kind != "finding" or term.words[0] in SIDES:
                mentions.append(Mention(mentions[-1].name, POSITIVE, mentions[-1].end, "", True))
        elif cue == "not excluded" and not clause:
            if mentions and (not term.gap or "one" in term.gap):  # "a small one may be present"
                mentions.append(Mention(mentions[-1].name, UNCERTAIN, mentions[-1].end, "", True))
        elif cue == "field":
            if value == POSITIVE and clause:
                topics.append((clause, i, len(mentions)))
                clause, link = [], ""
        elif cue == "likewise" and mentions:
            value = mentions[-1].value
        elif cue == "than" and gap == 0 and mentions[-1].name in CAUSES and _leads(terms, i, 0):
            value = UNCERTAIN  # "more likely atelectasis than pneumonia"
        elif cue in BACKWARD:
            _reach_back(clause, cue)
            clause, lapsed = [], cue == "absent"
        elif cue == "removal of":
            removal = True
        elif cue in ("or", "versus"):
            if gap <= 1 or cue == "versus" or (clause and _leads(terms, i, reach=0)):
                link = "or"
                _doubt_list(clause)
            if lapsed and gap <= REACH:
                value = NEGATIVE
        elif cue == "and":
            link, lapsed = "and", False
            if clause and clause[-1].asserted and _name(terms, i + 1) != "verb":
                clause = []
        elif cue == "verb":
            if link == "and" and term.gap and term.words[0] in ("is", "has", "was"):
                clause = []  # "an effusion, and the diaphragm is not seen"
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
    for topic, colon, start in topics:
        _answer(topic, terms[colon + 1 : colon + FAR], mentions[start : start + FAR])
    return mentions


def _answer(topic: list[Mention], answer: list[Term], named: list[Mention]) -> None:
    """Gives the findings that name a template's field the value that follows its colon."""
    cue = answer[0].name if answer and len(answer[0].gap) <= 1 else ""
    if topic[-1].name == DEVICES and any(term.name in ("metal", "unlabelled") for term in answer):
        cue = "unseen" if cue in ("", "metal", "unlabelled") else cue  # "Devices: sternal wires"
    if cue in ("no", "maybe", "possible", "concern") and (named or answer[0].words == ("not",)):
        cue = ""  # "Opacity: possible pneumonia", "NG tube: not in the stomach"
    for mention in topic:
        if any(later.name == mention.name for later in named):
            mention.value = UNMENTIONED  # "Effusion: no effusion"
        elif cue not in ("removed", "removal of") or mention.name == DEVICES:
            mention.value = ANSWERS.get(cue, mention.value)


def _is_reported(term: Term, value: int) -> bool:
    """Whether a clause is the object of the cue before it: "I do not think there is ..."."""
    if value == NEGATIVE:
        return not OPINIONS.isdisjoint(term.gap)
    return value == UNCERTAIN and term.gap in ((), ("thi",), ("these",), ("it",))  # "this", folded


def _name(terms: list[Term], i: int) -> str:
    return terms[i].name if 0 <= i < len(terms) else ""


def _opens_statement(terms: list[Term], i: int) -> bool:
    """Whether "mild ...", "heart ...", "the ... is" or "... is stable" starts here."""
    term = terms[i]
    if term.name == "the":
        return any(later.name == "verb" for later in terms[i + 1 : i + 4])
    if term.kind == "finding":
        if terms[i - 1].kind == "finding" and _is_telegraphic(terms, i):
            return True
        said = i + 2 if _name(terms, i + 1) == "verb" else i + 1
        if said == i + 2 and terms[i + 1].words == ("persist",):
            return True
        is_last = said == i + 2 or (said == len(terms) - 1 and not terms[said].gap)
        return _name(terms, said) in ASSERTIONS and is_last
    return term.name in (*ASSERTIONS, "likely") or (term.kind, term.name) == (
        "site",
        "Cardiomegaly",
    )


def _is_telegraphic(terms: list[Term], i: int) -> bool:
    """Whether a finding straight after another is stated on its own: "no edema, left effusion"."""
    before = terms[i - 1]
    if terms[i].gap:
        return terms[i].gap[0] in SIDES
    if before.name == terms[i].name or before.words[-1].endswith(ADJECTIVE):
        return False
    if _name(terms, i - 2) not in FORWARD:
        return False  # it ends a longer list
    located = any(later.words == ("at",) and not later.gap for later in terms[i + 1 : i + 2])
    is_last = _name(terms, i + 1) == "" or terms[i + 1].kind != "finding"
    return located or (is_last and (terms[i].name == "Cardiomegaly" or before.words in VAGUE))


def _is_presupposed(terms: list[Term], i: int, clause: list[Mention]) -> bool:
    """Whether a negation denies only something about this finding: "no kink in the tube"."""
    is_device = terms[i].name == DEVICES
    if is_device and clause and clause[-1].name != DEVICES and terms[i - 1].name != "and":
        return True  # "no pneumothorax, chest drain at the apex"
    the = i - 2 if _name(terms, i - 1) in ASSERTIONS else i - 1
    if the < 2 or terms[the].name != "the" or not (is_device or MODIFIERS.issuperset(terms[i].gap)):
        return False
    preposition = terms[the - 1]
    if preposition.name == "of":
        noun = (*terms[the - 2].words, *preposition.gap)[-1]
        return noun not in ("evidence", "sign", "trace", "recurrence", "reaccumulation")
    return preposition.words[0] in ("in", "within", "to", "from")


def _leads(terms: list[Term], i: int, reach: int = REACH) -> bool:
    """Whether a term stands directly before a finding."""
    return any(
        (later.kind == "finding" or later.name == "present") and len(later.gap) <= reach
        for later in terms[i + 1 : i + 2]
    )


def _directed(terms: list[Term], i: int, length: int, *, has_subject: bool) -> str:
    """A term's role, which for some words depends on the side that their finding is on."""
    term = terms[i]
    if term.name == "no" and term.end == length:
        return "absent"  # "Pneumothorax: no."
    if term.name == "maybe" and term.end == length:
        return "not excluded"  # "Pneumothorax: equivocal."
    if term.words == ("excluded",) and term.gap:
        return ""  # "an effusion, with the apices excluded"
    if term.name not in EITHER_WAY:
        return term.name
    forward, backward = EITHER_WAY[term.name]
    if _name(terms, i - 1) == "verb" and len(term.gap) <= REACH and has_subject:
        return backward
    trails = not _leads(terms, i)
    if term.name == "removed":
        trails = trails or DEVICES not in (_name(terms, i + 1), _name(terms, i + 2))
        trails = trails or (_name(terms, i - 1) == DEVICES and not term.gap)
    elif term.name == "resolved":  # "effusion resolved, edema unchanged"
        trails = trails or _name(terms, i + 2) in ("verb", *ASSERTIONS)
        trails = trails or _name(terms, i + 1) == "present"
    elif term.name == "possible":  # but not "a nodule, possible artefact"
        trails = term.end == length or (_name(terms, i + 1) == "place" and not terms[i + 1].gap)
    elif term.name == "negative":  # but not "cardiomegaly, otherwise negative"
        trails = i > 0 and terms[i - 1].kind == "finding" and not term.gap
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


def _doubt_list(clause: list[Mention]) -> None:
    """Doubts the mention before an "or", and the other causes listed with it."""
    for mention in reversed(clause[-4:]):
        if mention is not clause[-1] and mention.name not in CAUSES:
            break
        _doubt(mention)
        if mention.link != "comma":
            break


def _reach_back(clause: list[Mention], cue: str) -> None:
    """Applies a cue to the last mention, and to the others in the same list."""
    if cue == "absent" and any(mention.name == "tip" for mention in clause):
        return  # A tube whose tip is not seen is still there.
    # "Basal opacity and pneumonia cannot be excluded" is two statements, so "and" is no link there.
    links = {"or"} if cue == "not excluded" else {"or", "and"}
    for n in reversed(range(len(clause))):
        mention = clause[n]
        if mention is not clause[-1] and mention.asserted:
            break
        if cue == "removed" and mention.name != DEVICES:
            break
        if mention.value != UNMENTIONED:
            mention.value = BACKWARD[cue]
        # "PICC line" and "ET tube, NG tube" need no conjunction to be one subject.
        if mention.link and n and clause[n - 1].name == mention.name:
            continue
        if mention.link not in links and not (cue == "removed" and mention.link):
            break
        links.add("comma")
