"""Images in, reports out."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.arrays import DataColumn
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.generation.beam_search import beam_search
from medcycle.model.generation.consensus import draws, most_typical
from medcycle.model.generation.editing import bans
from medcycle.model.networks.devices import precision
from medcycle.model.networks.stages import Constraint, Network


@torch.no_grad()
def write(
    network: Network, images: DataColumn, vocabulary: Vocabulary, config: TrialConfig
) -> Iterator[tuple[list[list[int]], Constraint | None]]:
    """Yields each batch's reports as the decoder's own tokens, and the constraint on them."""
    decoder, settings = network.decoder, config.generate
    least, limit = settings.min_tokens, config.text.max_tokens
    for batch in _batches(network.eval(), images, config):
        with precision(batch.device):
            memory, constraint = network.read(batch, vocabulary, settings)
            banned = bans(vocabulary, settings, batch.device)
            if settings.draws:
                drawn = draws(decoder, memory, settings.draws, least, limit, constraint, banned)
                written = [most_typical(own, vocabulary, least) for own in drawn]
            else:
                beams, penalty = settings.beam_size, settings.length_penalty
                written = beam_search(decoder, memory, beams, limit, penalty, constraint, banned)
        yield written, constraint


@torch.no_grad()
def evidence(network: Network, images: DataColumn, config: TrialConfig) -> list[str] | None:
    """For each image, what the method attended to; None if it has no words for that."""
    lines: list[str] = []
    for batch in _batches(network.eval(), images, config):
        with precision(batch.device):
            found = network.evidence(batch)
        if found is None:
            return None
        lines += found
    return lines


def _batches(network: Network, images: DataColumn, config: TrialConfig) -> Iterator[Tensor]:
    device, size = next(network.parameters()).device, config.generate.batch_size
    for start in range(0, len(images), size):
        rows = np.arange(start, min(start + size, len(images)))
        yield torch.from_numpy(images[rows]).to(device)
