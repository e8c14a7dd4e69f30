"""The model and the batches that the speed benchmarks share. Weights and pixels are random."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.arrays import PaddedTokens
from medcycle.model.data.streams import Stream
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.methods import build_config, build_network
from medcycle.model.networks.tokens import END, PAD, RESERVED
from medcycle.model.training.stages import Network

VOCABULARY = Vocabulary(f"word{number}" for number in range(len(RESERVED), 4000))
# Tokens of the reports and of the pseudo-reports, the end marker included.
PADDED = ((100,), (40,))
# The middles of 20 equal parts of IU X-ray's training reports and pseudo-reports, cut at 100.
IU_XRAY = (
    (15, 20, 22, 24, 26, 27, 29, 31, 33, 34, 36, 38, 39, 42, 45, 48, 51, 57, 64, 78),
    (10, 13, 15, 16, 18, 19, 20, 21, 23, 24, 26, 27, 29, 31, 33, 36, 38, 42, 47, 58),
)


def paper_model(changes: Mapping[str, object] | None = None) -> tuple[TrialConfig, Network]:
    """Builds MedCycle at the paper's size, and returns its settings and its network.

    It has the default recipe, which costs a little more than recipe `paper`.
    """
    config = build_config({"decoder.trained_on": "cycled", **(changes or {})})
    torch.manual_seed(0)
    return config, build_network(config, VOCABULARY)


def invented_streams(
    config: TrialConfig, rows: int, lengths: tuple[Sequence[int], Sequence[int]] = PADDED
) -> dict[str, Stream]:
    """Returns MedCycle's training streams, with random images and texts of the given lengths."""
    generator = np.random.default_rng(0)
    side = config.image.resize
    reports, pseudo_reports = (_texts(np.resize(each, rows), generator) for each in lengths)
    images = {
        "images": generator.integers(256, size=(rows, side, side), dtype=np.uint8),
        "pseudo_reports": pseudo_reports,
        "label_sets": np.arange(rows),
    }
    return {"images": Stream(images), "reports": Stream({"reports": reports, "targets": reports})}


def streams_of_any_method(
    config: TrialConfig, rows: int, lengths: tuple[Sequence[int], Sequence[int]] = PADDED
) -> dict[str, Stream]:
    """Returns the invented streams with what other methods add: labels, pairs, shuffled reports."""
    images, reports = (each.columns for each in invented_streams(config, rows, lengths).values())
    labels = np.zeros((rows, 14), np.float32)
    texts = reports["reports"]
    return {
        "images": Stream({**images, "image_labels": labels}),
        "reports": Stream({**reports, "shuffled": texts, "report_labels": labels}),
        "pairs": Stream({"paired_images": images["images"], "paired_reports": texts}),
    }


def _texts(lengths: np.ndarray, generator: np.random.Generator) -> PaddedTokens:
    """Returns rows of random tokens, each of its given length with the end marker included."""
    words = generator.integers(len(RESERVED), len(VOCABULARY), (len(lengths), lengths.max()))
    after_end = np.arange(1, lengths.max() + 1) - lengths[:, None]
    tokens = np.select([after_end < 0, after_end == 0], [words, END], PAD)
    return PaddedTokens(tokens[:, None].astype(np.int32))
