"""Where in the image the decoder attended while it wrote each sentence.

Shapes: T tokens, M memory vectors, P = G * G patches, H heads.
"""

import math
from contextlib import ExitStack

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from medcycle.model.data.text.vocabulary import Vocabulary, sentences_of
from medcycle.model.networks.decoder import DecoderLayer
from medcycle.model.networks.layers import Attention
from medcycle.model.networks.stages import Network
from medcycle.model.networks.tokens import START


@torch.no_grad()
def attention_maps(
    network: Network, image: Tensor, report: str, tokens: list[int], vocabulary: Vocabulary
) -> list[tuple[str, NDArray[np.float32]]]:
    """Each sentence of the report that is among the decoder's tokens, with [G, G] that sums to 1.

    It is the decoder's attention over its memory, as a mean over layers, heads and the sentence's
    words, passed back to the patches that each memory vector drew on.
    """
    words = [token for token in tokens if token < len(vocabulary)]
    if not (sentences := sentences_of(vocabulary.decode(words))):
        return []
    seen: list[Tensor] = []

    def watch(attention: Attention, inputs: tuple) -> None:
        seen.append(attention.weights(*inputs[:2]))  # [1, H, T, M]

    decoder, images = network.eval().decoder, image[None]
    written = torch.tensor([START, *tokens], device=image.device)
    with ExitStack() as hooks:
        for layer in (module for module in decoder.modules() if isinstance(module, DecoderLayer)):
            hooks.enter_context(layer.memory_attention.register_forward_pre_hook(watch))
        decoder(written[None, :-1], decoder.start(network.memory(images)))
    by_word = torch.cat(seen).mean(dim=(0, 1))[written[1:] < len(vocabulary)]
    if (drawn_on := network.patch_shares(images)) is not None:
        by_word = by_word @ drawn_on[0]
    side, parts = math.isqrt(by_word.shape[1]), by_word.split([len(s.split()) for s in sentences])
    maps = (part.mean(dim=0).view(side, side).cpu().numpy() for part in parts)
    panels = dict(reversed([*zip(sentences, maps, strict=True)]))  # of a repeat, the first
    return [(sentence, panels[sentence]) for sentence in sentences_of(report) if sentence in panels]
