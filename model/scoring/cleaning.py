"""R2Gen's text cleaning, on which most published language scores rest.

Its quirks are kept because they move the numbers: "1.5 cm" becomes "15 cm", "and/or" becomes
"andor", and "1. " goes wherever it stands, so "T11. The" becomes "t1the". R2Gen's MIMIC-CXR
variant collapses white space first and its IU X-ray variant does not; this follows the first.
"""

import re

from medcycle.model.labels.markup import prose

# In every signature. Raise the number with any change that moves a score.
CLEANING = "r2gen-2"
UNKNOWN_WORD = "<unk>"

_PUNCTUATION = str.maketrans("", "", "!\"%&'()*+,./:;<=>?@[\\]^_{}")
# The order matters: a number after a full stop is taken before one inside a sentence.
_LIST_NUMBERS = [f"{before} {number}. " for before in (".", "") for number in range(2, 6)]


def clean_report(text: str) -> str:
    """Lower-case words and free-standing full stops, one space apart; "" for an empty report.

    Markup goes first, unless the text is cleaned already.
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
    """`scored` with the runs of spaces that `given` has, if that came cleaned already.

    pycocoevalcap's ROUGE-L finds an empty word in each. Raw text keeps none: R2Gen rejoins its
    tokens before it scores them, and published figures depend on that.
    """
    if "  " not in given or not _is_clean(given.split()):
        return scored
    gaps = (gap if not gap.strip(" ") else " " for gap in re.findall(r"\s+", given.strip()))
    return re.sub(" ", lambda _: next(gaps), scored)


def _is_clean(tokens: list[str]) -> bool:
    """Cleaned text that a length limit cut in mid-sentence must not gain a final full stop."""
    if "." not in tokens:
        return False
    words = " ".join(token for token in tokens if token != ".")
    return words == _without_punctuation(words.lower())


def _without_punctuation(text: str) -> str:
    return UNKNOWN_WORD.join(part.translate(_PUNCTUATION) for part in text.split(UNKNOWN_WORD))
