"""What a report's status says: HL7's letters, and the words of record systems."""

import re

# A status has the first kind of which it holds a word.
WORDS = {
    "withdrawn": "x w d cancelled canceled cancel error deleted void voided withdrawn retracted",
    "draft": "p r i s draft preliminary prelim provisional interim pending partial incomplete wet "
    "progress process dictated transcribed unsigned unverified unapproved unauthorised "
    "unauthorized unedited",
    "addendum": "addendum addenda addended appended",
    "corrected": "c corrected correction amended amendment edited revised modified",
    "final": "f final finalised finalized signed verified approved authorised authorized complete "
    "completed reported",
}
FILLERS = "report result results status read entered in with and electronically"
NEGATIONS = {"not", "non", "no", "awaiting"}
_KINDS = {kind: {*words.split()} for kind, words in WORDS.items()}
_KNOWN = set[str]().union(FILLERS.split(), *_KINDS.values())


def status_kind(status: str) -> str:
    """A key of WORDS; "" for none; "negated", as of "Not corrected"; or else "unknown"."""
    words = {*re.findall(r"\w+", status.lower())}
    if words & NEGATIONS:
        return "draft" if words & _KINDS["final"] else "negated"
    kind = next((kind for kind, names in _KINDS.items() if names & words), "unknown")
    # "Cancelled by ward" is cancelled, but "Final pathology" may be no report.
    if kind in ("withdrawn", "draft") and any(len(word) > 1 for word in words & _KINDS[kind]):
        return kind
    return "" if not words else kind if words <= _KNOWN else "unknown"
