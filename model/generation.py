"""Images in, reports out."""

import numpy as np
import torch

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
    network.eval()
    device, size = next(network.parameters()).device, config.generate.batch_size
    reports: list[str] = []
    for start in range(0, len(images), size):
        batch = torch.from_numpy(images[np.arange(start, min(start + size, len(images)))])
        with precision(device):
            memory = network.memory(batch.to(device))
            found = beam_search(
                network.decoder, memory, config.generate.beam_size, config.text.max_tokens
            )
        reports += map(vocabulary.decode, found)
    return reports
