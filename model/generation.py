"""Images in, reports out."""

import re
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
    settings, limit = config.generate, config.text.max_tokens
    for batch in _batches(network.eval(), images, config):
        with precision(batch.device):
            memory = network.memory(batch)
            found = beam_search(
                network.decoder, memory, settings.beam_size, limit, settings.length_penalty
            )
        reports += map(vocabulary.decode, found)
    return list(map(without_repeats, reports)) if settings.drop_repeats else reports


def sentences_of(report: str) -> list[str]:
    """Of a generated report, each with its full stop. The last may have been cut short."""
    return re.split(r"(?<= \.) ", report) if report else []


def without_repeats(report: str) -> str:
    """A last sentence that was cut short goes too, if an earlier one begins with it."""
    kept: list[str] = []
    for sentence in sentences_of(report):
        if not any(f"{earlier} ".startswith(f"{sentence} ") for earlier in kept):
            kept.append(sentence)
    return " ".join(kept)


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
