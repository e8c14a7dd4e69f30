import torch
from hypothesis import given
from hypothesis import strategies as st

from medcycle.model.networks.buckets import Vectors, by_bucket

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
