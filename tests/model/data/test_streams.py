import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from medcycle.model.data.arrays import PaddedTokens
from medcycle.model.data.streams import Stream, epoch_batches
from medcycle.model.methods import build_config


def batches_of(streams, size, seed, epoch):
    return epoch_batches(streams, build_config({"train.batch_size": size, "seed": seed}), epoch)


def numbers(name, count):
    return Stream({name: np.arange(count, dtype=np.float32)})


@given(st.integers(2, 40), st.integers(2, 40), st.integers(2, 16))
def test_an_epoch_covers_the_larger_stream_and_no_batch_repeats_a_row(x, y, size):
    streams = {"x": numbers("x", x), "y": numbers("y", y)}
    batches = list(batches_of(streams, size, seed=0, epoch=1))
    larger = torch.cat([batch["x" if x >= y else "y"] for batch in batches])
    assert max(x, y) - size < len(larger.unique()) == len(larger)
    assert all(len(rows.unique()) == len(rows) for batch in batches for rows in batch.values())


def test_streams_of_one_length_are_still_shuffled_apart():
    streams = {"x": numbers("x", 50), "y": numbers("y", 50)}
    orders = [
        tuple(rows.tolist())
        for seed, epoch in [(0, 1), (0, 2), (1, 1)]
        for rows in next(batches_of(streams, 50, seed, epoch)).values()
    ]
    assert len(set(orders)) == 6


def test_a_batch_keeps_only_the_padding_it_needs():
    tokens = PaddedTokens(np.array([[[5, 2, 0, 0]], [[5, 6, 7, 2]], [[2, 0, 0, 0]]]))
    assert tokens[np.array([2, 0])].tolist() == [[2, 0], [5, 2]]


def test_over_the_epochs_a_row_is_seen_in_each_of_its_own_wordings():
    stream = {
        "x": Stream({"x": PaddedTokens(np.arange(1, 61).reshape(20, 3, 1)), "row": np.arange(20)})
    }
    batches = [batch for epoch in range(40) for batch in batches_of(stream, 5, 0, epoch)]
    assert all(((batch["x"][:, 0] - 1) // 3).equal(batch["row"]) for batch in batches)
    assert len(torch.cat([batch["x"] for batch in batches]).unique()) == 60


def test_a_batch_is_sorted_by_length_with_its_columns_still_row_for_row():
    lengths = np.array([3, 1, 4, 2])
    tokens = (np.arange(4) < lengths[:, None])[:, None] * 5
    stream = Stream({"length": lengths, "text": PaddedTokens(tokens)})
    batch = stream.batch(np.arange(4), bucket_rows=2)
    assert batch["length"].tolist() == [1, 2, 3, 4] == (batch["text"] > 0).sum(dim=1).tolist()


def test_a_stream_refuses_columns_of_unequal_length():
    with pytest.raises(ValueError, match="equally long"):
        Stream({"images": np.zeros(3), "labels": np.zeros(4)})
    with pytest.raises(ValueError, match="equally long"):
        Stream({"images": np.zeros(3)}, np.full(4, 0.25))
