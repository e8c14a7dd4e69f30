import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from medcycle.model.data.arrays import PaddedTokens
from medcycle.model.data.text.vocabulary import Vocabulary, padded, sentences_of
from medcycle.model.medrat import ShuffledSentences

WORDS = Vocabulary(".abc")
(STOP,) = WORDS.ids(".")


def column(reports):
    tokens = padded(map(WORDS.ids, reports), len(reports), 12)
    return ShuffledSentences(PaddedTokens(tokens[:, None]), STOP)


@given(st.lists(st.text(".abc", max_size=14), min_size=1, max_size=4))
def test_sentences_stay_whole_and_what_follows_the_last_stays_last(reports):
    shuffled, rows = column(reports), np.arange(len(reports))
    for before, after in zip(shuffled.reports[rows], shuffled[rows], strict=True):
        *theirs, tail = WORDS.decode(before).split(".")
        *ours, end = WORDS.decode(after).split(".")
        assert (sorted(map(str.strip, ours)), end) == (sorted(map(str.strip, theirs)), tail)


def test_every_order_comes_up_and_a_batch_has_the_same_each_time():
    shuffled, rows = column(["a.b.c."] * 60), np.arange(60)
    assert len({tuple(sentences_of(WORDS.decode(row))) for row in shuffled[rows]}) == 6
    assert (shuffled[rows] == shuffled[rows]).all()
    assert (shuffled[rows] != shuffled[rows[::-1]]).any()
