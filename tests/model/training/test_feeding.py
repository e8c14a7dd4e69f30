import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.arithmetic import gflop
from benchmarks.step_time import covered
from medcycle.model.data.streams import PaddedTokens, Stream
from medcycle.model.networks.buckets import Vectors, by_bucket
from medcycle.model.training.feeding import AHEAD, read_ahead

LENGTHS = st.lists(st.integers(1, 9), min_size=1, max_size=12)


def padded(lengths):
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    return Vectors(torch.arange(mask.numel() * 2.0).view(*mask.shape, 2), mask, tuple(lengths))


@given(LENGTHS, st.integers(2, 5))
def test_buckets_lose_no_real_vector_and_hold_no_spare_padding(lengths, rows):
    x = padded(lengths)
    assert x.unpadded().equal(x.values[x.mask])
    assert by_bucket(lambda part: 2 * part.values, x, rows).unpadded().equal(2 * x.unpadded())
    assert all(len(part.mask) <= rows and part.mask[:, -1].any() for part in x.buckets(rows))


@given(LENGTHS, st.integers(0, 100))
def test_only_the_kept_vectors_remain_in_their_order(lengths, seed):
    x = padded(lengths)
    kept = torch.rand(x.mask.shape, generator=torch.Generator().manual_seed(seed)) < 0.4
    left, wanted = x.only(kept), kept & x.mask
    assert left.values[left.mask].equal(x.values[wanted])
    assert left.lengths == tuple(wanted.sum(dim=1).clamp(min=1).tolist())


def test_a_batch_is_sorted_by_length_with_its_columns_still_row_for_row():
    lengths = np.array([3, 1, 4, 2])
    tokens = (np.arange(4) < lengths[:, None])[:, None] * 5
    stream = Stream({"length": lengths, "text": PaddedTokens(tokens)})
    batch = stream.batch(np.arange(4), bucket_rows=2)
    assert batch["length"].tolist() == [1, 2, 3, 4] == (batch["text"] > 0).sum(dim=1).tolist()


def test_reading_ahead_keeps_the_order_stays_near_and_passes_an_error_on():
    read = []

    def batches():
        for number in range(20):
            read.append(number)
            yield {"x": number}
        raise OSError("the disk is gone")

    ahead = read_ahead(batches())
    for number in range(20):
        assert next(ahead) == {"x": number} and len(read) <= number + 1 + AHEAD
    with pytest.raises(OSError, match="disk is gone"):
        next(ahead)
    assert list(read_ahead(iter([{}, {}]))) == [{}, {}]


def test_the_benchmarks_count_attention_and_overlapping_kernels_rightly():
    x = torch.zeros(1, 2, 10, 8)
    attention = gflop(lambda: torch.nn.functional.scaled_dot_product_attention(x, x, x))
    assert attention * 1e9 == pytest.approx(2 * (2 * 2 * 10 * 10 * 8))
    assert covered([(6, 10), (0, 4), (1, 2), (3, 5)]) == 0.9
