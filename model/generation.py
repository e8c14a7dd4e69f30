"""Images in, reports out."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from medcycle.model.beam_search import beam_search
from medcycle.model.config import TrialConfig
from medcycle.model.data.vocabulary import Vocabulary
from medcycle.model.devices import precision
from medcycle.model.stages import Method
from medcycle.model.streams import Column


@torch.no_grad()
def generate(
    network: Method, images: Column, vocabulary: Vocabulary, config: TrialConfig
) -> list[str]:
    """One report for each image, or for each row of a frozen backbone's features."""
    reports: list[str] = []
    for batch in _batches(network.eval(), images, config):
        with precision(batch.device):
            memory = network.memory(batch)
            found = beam_search(
                network.decoder, memory, config.generate.beam_size, config.text.max_tokens
            )
        reports += map(vocabulary.decode, found)
    return reports


@torch.no_grad()
def evidence(network: Method, images: Column, config: TrialConfig) -> list[str] | None:
    """For each image, what the method attended to; None if it has no words for that."""
    lines: list[str] = []
    for batch in _batches(network.eval(), images, config):
        with precision(batch.device):
            found = network.evidence(batch)
        if found is None:
            return None
        lines += found
    return lines


def _batches(network: Method, images: Column, config: TrialConfig) -> Iterator[Tensor]:
    device, size = next(network.parameters()).device, config.generate.batch_size
    for start in range(0, len(images), size):
        rows = np.arange(start, min(start + size, len(images)))
        yield torch.from_numpy(images[rows]).to(device)
