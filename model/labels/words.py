"""A short way to write the long sets of words that the rules use."""


def word_set(text: str) -> frozenset[str]:
    """Returns the set of the space-separated words in the text."""
    return frozenset(text.split())
