"""R2Gen's text cleaning, on which most published language scores rest.

Its quirks are kept because they move the numbers: "1.5 cm" becomes "15 cm", "and/or" becomes
"andor", and "1. " goes wherever it stands, so "T11. The" becomes "t1the". R2Gen's MIMIC-CXR
variant collapses white space first and its IU X-ray variant does not; this follows the first.
"""

import re

from medcycle.model.labels.markup import prose

# The version of the cleaning, which is in every signature. Raise the number with any change that
# moves a score. tests/known_reports.py holds what this version gives.
CLEANING = "r2gen-2"
UNKNOWN_WORD = "<unk>"

_PUNCTUATION = str.maketrans("", "", "!\"%&'()*+,./:;<=>?@[\\]^_{}")
# The order matters: a number after a full stop is taken before one inside a sentence.
_LIST_NUMBERS = [f"{before} {number}. " for before in (".", "") for number in range(2, 6)]


def clean_report(text: str) -> str:
    """Cleans a report as R2Gen does: lower-case words and full stops, one space apart.

    Markup is removed first, unless the text is cleaned already. An empty report gives "".
    """
    if "\n" in text.strip() or not _is_clean(text.split()):
        text = prose(text)
    tokens = text.split()
    if not tokens or _is_clean(tokens):
        return " ".join(tokens)
    text = re.sub(r"\.{2,}", ".", re.sub(r"\s+", " ", text)).replace("1. ", "")
    for number in _LIST_NUMBERS:
        text = text.replace(number, ". ")
    sentences = text.strip().lower().split(". ")
    return " ".join(" ".join(f"{_without_punctuation(part)} ." for part in sentences).split())


def spaced_as(given: str, scored: str) -> str:
    """Returns `scored` with the runs of spaces of `given`, if `given` came already cleaned.

    pycocoevalcap's ROUGE-L counts an empty word in each run. Raw text keeps no runs, because R2Gen
    rejoins its tokens before it scores them, and published figures depend on that.
    """
    if "  " not in given or not _is_clean(given.split()):
        return scored
    gaps = (gap if not gap.strip(" ") else " " for gap in re.findall(r"\s+", given.strip()))
    return re.sub(" ", lambda _: next(gaps), scored)


def _is_clean(tokens: list[str]) -> bool:
    """Returns whether the tokens are already cleaned: lower case, with free-standing full stops.

    Such text is left alone, so that a report cut in mid-sentence does not gain a full stop.
    """
    if "." not in tokens:
        return False
    words = " ".join(token for token in tokens if token != ".")
    return words == _without_punctuation(words.lower())


def _without_punctuation(text: str) -> str:
    """Removes punctuation from the text, but keeps the brackets of `<unk>`."""
    return UNKNOWN_WORD.join(part.translate(_PUNCTUATION) for part in text.split(UNKNOWN_WORD))
