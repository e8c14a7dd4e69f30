import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from medcycle.model.training.stages import label_loss


@given(st.lists(st.tuples(st.floats(-9, 9), st.sampled_from([0, 1, np.nan])), min_size=1))
def test_an_unknown_label_adds_nothing_to_the_loss(rows):
    logits, labels = torch.tensor(rows, dtype=torch.float64).T
    known = ~labels.isnan()
    total = F.binary_cross_entropy_with_logits(logits[known], labels[known], reduction="sum")
    torch.testing.assert_close(label_loss(logits, labels), total / len(rows))
