import pytest
import torch

from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.methods import build_network
from medcycle.model.networks.tokens import END, PAD

WORDS = Vocabulary("abcdefghijk")


@pytest.fixture
def batch():
    generator = torch.Generator().manual_seed(1)

    def texts(lengths):
        tokens = torch.randint(4, len(WORDS), (len(lengths), max(lengths) + 1), generator=generator)
        for row, length in zip(tokens, lengths, strict=True):
            row[length], row[length + 1 :] = END, PAD
        return tokens

    batch = {
        "images": torch.randint(256, (4, 32, 32), generator=generator, dtype=torch.uint8),
        "pseudo_reports": texts([3, 5, 2, 4]),
        "label_sets": torch.tensor([0, 1, 0, 2]),
        "reports": texts([6, 1, 4, 8, 3]),
        "summaries": texts([2, 3, 1, 2, 4]),
    }
    return batch | {"targets": batch["reports"]}


@pytest.fixture
def network(tiny_config):
    def build(changes=(), **options):
        torch.manual_seed(0)
        return build_network(tiny_config(changes, **options), WORDS)

    return build
