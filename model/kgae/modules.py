"""The parts that are KGAE's own: the embedded graph, the report's pooling and the knowledge bank.

Shapes: B batch, K graph nodes, N vectors of an image or report, T tokens, D width, V vocabulary.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from medcycle.model.kgae.config import GraphSettings
from medcycle.model.kgae.graph import Graph
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.layers import linear
from medcycle.model.training.tensor_files import tensor_to_text, text_to_tensor


class GraphEmbedding(nn.Module):
    """Embeds the graph's nodes with one graph convolution (Eq. 2).

    The graph itself is part of the `state_dict`, so a checkpoint needs no other file.
    """

    edges: Tensor  # [K, K]
    spelling: Tensor  # [graph.nodes, V]: the weight of each word in each node's vector

    def __init__(self, settings: GraphSettings, width: int, vocabulary_size: int) -> None:
        super().__init__()
        self.settings = settings
        size = settings.nodes
        self.graph: Graph | None = None
        self.register_buffer("edges", torch.zeros(size, size), persistent=False)
        self.register_buffer("spelling", torch.zeros(size, vocabulary_size))
        # Under `words`, these are added to the phrases' word vectors, and start at 0.
        scale = 1 if settings.embedding == "free" else 0
        self.vectors = nn.Parameter(torch.randn(size, width) * scale)
        self.convolution = nn.Linear(width, width, bias=False)  # W_v

    def use(self, graph: Graph) -> None:
        """Sets the graph to embed, and computes its edge weights."""
        self.graph = graph
        self.edges = torch.tensor(graph.edges(self.settings.normalise)).to(self.edges)

    def spell(self, phrases: list[list[int]]) -> None:
        """Sets the words of each node's vector. A sum of n words is divided by the root of n."""
        for row, tokens in zip(self.spelling, phrases, strict=False):
            row.zero_()[tokens] = max(1, len(set(tokens))) ** -0.5

    def forward(self, words: nn.Embedding) -> Tensor:
        """Returns the embedded nodes V' as [K, D]."""
        count = len(self.edges)
        v = self.vectors[:count]
        if self.settings.embedding == "words":
            every_word = torch.arange(words.num_embeddings, device=v.device)
            v = v + self.spelling[:count] @ words(every_word)
        return v + F.relu(self.edges @ self.convolution(v))

    def get_extra_state(self) -> Tensor:
        return text_to_tensor(self.graph.to_json() if self.graph else "")

    def set_extra_state(self, state: Tensor) -> None:
        if text := tensor_to_text(state):
            self.use(Graph.from_json(text, "The checkpoint's graph"))


class StructuredPooling(nn.Module):
    """Pools a report's word vectors [B, T, D] into a fixed number of vectors [B, N, D].

    It follows Lin et al. (2017): R' = softmax(W_2 tanh(W_1 H^T)) H.
    """

    def __init__(self, width: int, vectors: int) -> None:
        super().__init__()
        self.scores = nn.Sequential(
            nn.Linear(width, width, bias=False), nn.Tanh(), nn.Linear(width, vectors, bias=False)
        )

    def forward(self, words: Vectors) -> Tensor:
        scores = self.scores(words.values).masked_fill(~words.mask[..., None], -torch.inf)
        return scores.softmax(dim=1).mT @ words.values


def mapping(width: int, hidden: int) -> nn.Module:
    """Builds the mapping F of Eq. 4, a two-layer perceptron."""
    return nn.Sequential(linear(width, hidden), nn.ReLU(), linear(hidden, width))


class KnowledgeBank(nn.Module):
    """Learned vectors B, which G attends over before the decoder reads it (Eq. 6 and 7)."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.vectors = nn.Parameter(torch.randn(size, width) * width**-0.5)

    def forward(self, g: Tensor) -> Tensor:
        """Turns G [B, N, D] into [G; softmax(G B^T) B]. With no bank, the second half is 0."""
        if not len(self.vectors):
            return F.pad(g, (0, g.shape[-1]))
        bank = self.vectors[None, None]
        distilled = F.scaled_dot_product_attention(g.flatten(0, 1)[None, None], bank, bank, scale=1)
        return torch.cat([g, distilled.reshape(g.shape)], dim=-1)
