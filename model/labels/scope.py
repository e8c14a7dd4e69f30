"""Decides how far each negation or hedge reaches within a sentence.

A *cue* is a phrase such as "no", "possible" or "has resolved". Cues are named as in phrases.yaml.
"""

from dataclasses import dataclass, replace

from medcycle.model.labels.phrases import Term
from medcycle.model.labels.schema import NEGATIVE, POSITIVE, UNCERTAIN, UNMENTIONED

DEVICES = "Support Devices"
# Cues that act on the findings after them, and the value that they give.
FORWARD = {
    "no": NEGATIVE,
    "maybe": UNCERTAIN,
    "concern": UNCERTAIN,
    "if": UNMENTIONED,
    "resolution of": NEGATIVE,
}
# Cues that act on the findings before them.
BACKWARD = {
    "absent": NEGATIVE,
    "not excluded": UNCERTAIN,
    "removed": NEGATIVE,
    "unseen": UNMENTIONED,
}
# Cues that can do either, and the cue that each counts as when it acts forward or backward.
EITHER_WAY = {
    "resolved": ("no", "absent"),
    "possible": ("maybe", "not excluded"),
    "removed": ("removal of", "removed"),
    "negative": ("no", "absent"),
    "if any": ("maybe", "not excluded"),
}
# The value that a cue gives when it follows a field's colon.
ANSWERS = FORWARD | BACKWARD | {"possible": UNCERTAIN, "if any": UNCERTAIN}
ANSWERS |= dict.fromkeys(("resolved", "negative", "removal of"), NEGATIVE)
VAGUE = (("abnormality",), ("disease",), ("process",))
PRONOUNS = ((), ("it",), ("they",), ("thi",), ("these",))  # "this" is stemmed like a plural
QUALIFYING = ("with", "after", "following")
OPINIONS = {"think", "believe", "feel", "convinced", "look", "appear", "seem"}
REASONS = {"given", "because", "by", "amid", "beneath", "under", "through"}
ADJECTIVE = ("ic", "ive", "ou")  # endings, without a last "s"
CLAUSE_ENDS = ("stop", "there is", "with", "which")
ASSERTIONS = ("present", "stable")
SIDES = {"left", "right", "bilateral", "bilat", "l", "r", "lt", "rt", "b"}
SIDES |= {"rul", "rml", "rll", "lul", "lll"}
MODIFIERS = SIDES | {"sided", "pleural", "apical", "basal", "rib", "lung", "upper", "lower", "lobe"}
# The findings that a report lists as alternative causes of one opacity.
CAUSES = ("Atelectasis", "Consolidation", "Edema", "Pneumonia", "unlabelled")
REACH = 3  # words between a cue and the finding that it stands directly before
FAR = REACH + 1


@dataclass(slots=True)
class Mention:
    """A finding named in a sentence, with its label: positive, negative, uncertain or none."""

    name: str
    value: int
    end: int
    link: str  # what joins it to the mention before: "and", "or", "comma", or "" for nothing
    asserted: bool  # introduced by "there is", "persistent" or the like


def read_mentions(terms: list[Term], length: int) -> list[Mention]:
    """Returns the findings among a sentence's terms, each with the value that the cues give it.

    `length` is the number of words in the sentence.
    """
    if not any(term.kind == "finding" for term in terms):
        return []
    reading = _Reading(terms, length)
    for i in range(len(terms)):
        reading.step(i)
    for topic, colon, start in reading.fields:
        _answer(topic, terms[colon + 1 : colon + FAR], reading.mentions[start : start + FAR])
    return reading.mentions


class _Reading:
    """The state of one left-to-right pass over a sentence, which collects its mentions."""

    def __init__(self, terms: list[Term], length: int) -> None:
        self.terms = terms
        self.length = length
        self.or_ahead = _or_ahead(terms)
        self.mentions: list[Mention] = []
        self.clause: list[Mention] = []  # mentions that a cue after them can still reach
        # Mentions that wait for their verb: "the edema after surgery has resolved".
        self.subject: list[Mention] = []
        self.fields: list[tuple[list[Mention], int, int]] = []  # findings, colon, next mention
        self.value: int = POSITIVE  # what the next finding will get
        self.opener = ""  # the cue that set the value
        self.link = ""  # what will join the next finding to the last one
        self.lapsed = False  # a negation ended at its verb, and "to suggest" would resume it
        self.denied_clause = False  # within the clause after "no opacity that"
        self.governs = False  # the last term was a cue for the findings after it
        self.removal = False  # within the reach of "removal of"
        self.asserted = False  # after "there is", "persistent" or the like
        self.has_verb = False  # a verb has been read
        self.subject_with = False  # the waiting subject was followed by "with"

    def step(self, i: int) -> None:
        """Reads term `i`, which either adds a mention or changes how mentions are valued."""
        term = self.terms[i]
        cue = _directed(self.terms, i, self.length, has_subject=bool(self.clause))
        if self.governs and cue in ("there is", "which", "verb") and _is_reported(term, self.value):
            return
        self.governs = cue in FORWARD
        if self._continues_denial(i, cue):
            return
        gap = term.start - self.clause[-1].end if self.clause else FAR
        self._end_list(i, gap)
        if term.kind == "finding":
            self._finding(i, gap)
        elif cue == "example":
            if self.lapsed:
                self.value = NEGATIVE
            self.link = "example"
        elif cue == "in general":
            _reach_back(self.clause, "unseen")
            self.value = UNMENTIONED
        elif cue in ("concern", "implies") and (self.lapsed or self.value == NEGATIVE):
            self.value = NEGATIVE  # "no opacity is seen to suggest pneumonia"
        elif cue in FORWARD and (self.value != UNMENTIONED or cue == "no"):
            self.value = FORWARD[cue]
            self.opener = cue
        elif cue in ("the other", "likewise", "than") or (
            cue == "not excluded" and not self.clause
        ):
            self._refer_back(i, cue, gap)
        elif cue == "field" and self.value == POSITIVE and self.clause:
            self.fields.append((self.clause, i, len(self.mentions)))
            self.clause = []
            self.link = ""
        elif cue in BACKWARD:
            _reach_back(self.clause, cue)
            self.clause = []
            self.lapsed = cue == "absent"
        elif cue == "removal of":
            self.removal = True
        elif cue in ("or", "versus"):
            self._alternative(i, gap)
        elif cue == "and":
            self.link = "and"
            self.lapsed = False
            if self.value == NEGATIVE and _name(self.terms, i + 1) == "implies":
                self.value = POSITIVE  # "lacks air bronchograms and represents atelectasis"
            if self.clause and self.clause[-1].asserted and _name(self.terms, i + 1) != "verb":
                self.clause = []
        elif cue == "verb":
            self._verb(i)
        elif cue in CLAUSE_ENDS:
            self._end_clause(term)
        elif cue in ASSERTIONS:
            self.asserted = True

    def _continues_denial(self, i: int, cue: str) -> bool:
        """Tracks a denied relative clause, and returns whether term `i` only continues it.

        In "no opacity that would be seen with edema", the verb and "with" do not end the denial.
        """
        term = self.terms[i]
        is_denied = self.lapsed or self.value == NEGATIVE
        if (cue == "which" and is_denied) or (cue == "no" and term.words[-1] == "that"):
            self.value = NEGATIVE
            self.opener = "no"
            self.denied_clause = True
            return True
        names_it = term.kind in ("finding", "size")
        is_known = names_it and _name(self.terms, i - 1) == "the" and not term.gap
        if self.denied_clause and (is_known or cue in ("stop", "and", *ASSERTIONS)):
            self.denied_clause = False
            if cue != "and":
                self.value = POSITIVE
        if self.denied_clause and cue in ("verb", "with", "there is", "maybe", "likely"):
            self.clause = []
            return True
        return False

    def _end_list(self, i: int, gap: int) -> None:
        """Ends a negation's or hedge's reach if term `i` starts a new statement after a list.

        "No edema, small effusion" is two statements, but it is one list if "or mass" follows.
        """
        follows = self.link == "and" or (gap <= 1 and self.terms[i - 1].kind in ("finding", "site"))
        if follows and not self.or_ahead[i] and _opens_statement(self.terms, i):
            hedged = self.value == UNCERTAIN and (not self.link or self.opener == "maybe")
            if hedged or self.value == NEGATIVE:
                self.value = POSITIVE
            self.removal = False

    def _finding(self, i: int, gap: int) -> None:
        """Adds a mention for the finding at term `i`, with the value now in force."""
        term = self.terms[i]
        if gap == 0 and self.terms[i - 1].words[-1].endswith(ADJECTIVE):
            self.link = "and"  # "infective consolidation" is one subject
        link = self.link or ("comma" if gap <= 1 else "")
        mention = Mention(term.name, self.value, term.end, link, self.asserted)
        questioned = self.opener in ("no", "maybe") and self.value == FORWARD[self.opener]
        if self.removal and term.name == DEVICES:
            mention.value = NEGATIVE
        elif link == "or":
            _doubt(mention)
        elif questioned and not self.or_ahead[i] and _is_presupposed(self.terms, i, self.clause):
            mention.value = POSITIVE
        self.lapsed = self.lapsed and mention.value != POSITIVE
        self.mentions.append(mention)
        self.clause.append(mention)
        self.link = ""

    def _refer_back(self, i: int, cue: str, gap: int) -> None:
        """Applies a cue that refers to the last finding without naming it.

        Examples are "a small one may be present" and "as has the edema".
        """
        if not self.mentions:
            return
        term, last = self.terms[i], self.mentions[-1]
        if cue == "likewise":
            self.value = last.value
        elif cue == "than" and gap == 0 and last.name in CAUSES and _leads(self.terms, i, 0):
            self.value = UNCERTAIN  # "more likely atelectasis than pneumonia"
        elif cue == "not excluded" and (not term.gap or "one" in term.gap):
            self.mentions.append(replace(last, value=UNCERTAIN))
        elif cue == "the other" and last.value == NEGATIVE:
            opens = self.terms[i - 1].kind != "finding" or term.words[0] in SIDES
            self.mentions.append(replace(last, value=POSITIVE if opens else NEGATIVE))

    def _alternative(self, i: int, gap: int) -> None:
        """Reads "or" or "versus", and makes the findings that it joins uncertain.

        It joins no findings in "acute or old" and "upper or lower lobe".
        """
        near = gap <= 1 or self.terms[i].name == "versus"
        if gap == 0 or ((near or self.clause) and _leads(self.terms, i, REACH if near else 0)):
            self.link = "or"
            _doubt_list(self.clause)
        if self.lapsed and gap <= REACH:
            self.value = NEGATIVE

    def _verb(self, i: int) -> None:
        """Reads a verb: ends any forward cue's reach, and picks the verb's subject."""
        term = self.terms[i]
        if self.link == "and" and term.gap and term.words[0] in ("is", "has", "was"):
            self.clause = []  # "an effusion, and the diaphragm is not seen"
        elif _name(self.terms, i - 1) == "stop" and not self.clause and term.gap in PRONOUNS:
            self.clause = self.mentions[-1:]  # "there was an effusion, but it has resolved"
        elif self.subject and self.subject_with:
            self.clause = self.subject + self.clause
            self.clause[-1].link = "and"
        elif self.subject:
            self.clause = self.subject
        self.lapsed = self.lapsed or self.value == NEGATIVE
        self._end_scope()
        self.subject = []
        self.has_verb = True
        if self.clause:
            self.clause[-1].asserted = True

    def _end_clause(self, term: Term) -> None:
        """Reads a term such as "but" or "with", which ends the reach of the cues before it."""
        self._end_scope()
        self.lapsed = False
        self.asserted = term.name == "there is"
        if self.terms[0].name == "the" and not self.has_verb and term.words[0] in QUALIFYING:
            self.subject = self.subject or self.clause
            self.subject_with = term.name == "with"
        if term.name != "which":
            self.clause = []

    def _end_scope(self) -> None:
        """Ends the reach of any forward cue, so that the next finding is positive."""
        self.value = POSITIVE
        self.removal = False
        self.link = ""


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
    """Returns whether a clause is the object of the cue before it: "I do not think there is"."""
    if value == NEGATIVE:
        return not OPINIONS.isdisjoint(term.gap) or term.words == ("have",)
    if value == UNMENTIONED:
        return not term.gap  # "to assess whether there is ..."
    return value == UNCERTAIN and term.gap in PRONOUNS


def _name(terms: list[Term], i: int) -> str:
    """Returns the name of term `i`, or "" if there is no such term."""
    return terms[i].name if 0 <= i < len(terms) else ""


def _opens_statement(terms: list[Term], i: int) -> bool:
    """Returns whether a new statement starts at term `i`.

    Such a start looks like "mild ...", "heart ...", "the ... is" or "... is stable".
    """
    term = terms[i]
    if term.name == "the":
        return any(later.name == "verb" for later in terms[i + 1 : i + 4])
    if term.kind == "finding":
        if terms[i - 1].kind == "finding" and _is_telegraphic(terms, i):
            return True
        if _name(terms, i + 1) == "verb":
            return terms[i + 1].words == ("persist",) or _name(terms, i + 2) in ASSERTIONS
        next_is_last = i + 2 == len(terms) and not terms[i + 1].gap
        return next_is_last and terms[i + 1].name in ASSERTIONS
    is_heart = term.kind == "site" and term.name == "Cardiomegaly"
    return is_heart or term.name in (*ASSERTIONS, "likely")


def _is_telegraphic(terms: list[Term], i: int) -> bool:
    """Returns whether a finding straight after another is a statement of its own.

    An example is the effusion in "no edema, left effusion".
    """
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
    """Returns whether the finding at term `i` is present although a cue stands before it.

    In "no kink in the tube", the cue denies the kink and not the tube.
    """
    is_device = terms[i].name == DEVICES
    if is_device and clause and clause[-1].name != DEVICES and terms[i - 1].name != "and":
        return True  # "no pneumothorax, chest drain at the apex"
    the = i - 2 if _name(terms, i - 1) in ASSERTIONS else i - 1
    if the < 2 or terms[the].name != "the" or not (is_device or MODIFIERS.issuperset(terms[i].gap)):
        return False
    preposition = terms[the - 1]
    if terms[the - 2].kind == "size":
        return False  # "no widening of the mediastinum"
    if preposition.name == "of":
        noun = (*terms[the - 2].words, *preposition.gap)[-1]
        return noun not in ("evidence", "sign", "trace", "recurrence", "reaccumulation")
    return preposition.words[0] in ("in", "within", "to", "from")


def _leads(terms: list[Term], i: int, reach: int = REACH) -> bool:
    """Returns whether a finding follows term `i`, with at most `reach` words between them."""
    return any(
        (later.kind == "finding" or later.name == "present") and len(later.gap) <= reach
        for later in terms[i + 1 : i + 2]
    )


def _directed(terms: list[Term], i: int, length: int, *, has_subject: bool) -> str:
    """Returns the cue that term `i` acts as in this sentence.

    Words such as "resolved" act forward or backward, depending on where their finding stands.
    """
    term = terms[i]
    if term.name == "no" and term.end == length:
        return "absent"  # "Pneumothorax: no."
    if term.name == "maybe" and term.end == length and terms[i - 1].kind != "size":
        return "not excluded"  # "Pneumothorax: equivocal."
    if term.words == ("excluded",) and term.gap:
        return ""  # "an effusion, with the apices excluded"
    if term.name == "cannot tell":
        has_object = _leads(terms, i) and REASONS.isdisjoint(terms[i + 1].gap)
        return "if" if has_object else "stop"
    if term.name == "not assessed":  # but not "the size of the effusion cannot be assessed"
        is_subject = i > 0 and terms[i - 1].kind == "finding" and not term.gap
        return "unseen" if is_subject and _name(terms, i - 2) != "the" else "stop"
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
    """Returns for each term whether an "or" follows it in its clause."""
    ahead = []
    found = False
    for term in reversed(terms):
        ahead.append(found)
        if term.name in (*CLAUSE_ENDS, *FORWARD, "verb", "or"):
            found = term.name == "or"
    return ahead[::-1]


def _doubt(mention: Mention) -> None:
    """Makes a positive mention uncertain, because it is one of two alternatives.

    An opacity stays positive: in "atelectasis or scarring" there is one either way.
    """
    if mention.value == POSITIVE and mention.name != "Lung Opacity":
        mention.value = UNCERTAIN


def _doubt_list(clause: list[Mention]) -> None:
    """Makes the mention before an "or" uncertain, along with the other causes listed with it."""
    for mention in reversed(clause[-4:]):
        if mention is not clause[-1] and mention.name not in CAUSES:
            break
        _doubt(mention)
        if mention.link != "comma":
            break


def _reach_back(clause: list[Mention], cue: str) -> None:
    """Applies a backward cue to the last mention, and to the others in the same list."""
    if cue == "absent" and any(mention.name == "tip" for mention in clause):
        return  # A tube whose tip is not seen is still there.
    # "Basal opacity and pneumonia cannot be excluded" is two statements, so "and" is no link there.
    links = {"or", "example"} if cue == "not excluded" else {"or", "example", "and"}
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
