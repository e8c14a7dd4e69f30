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


class GraphEmbedding(nn.Module):
    """Eq. 2. The graph itself is part of the state, so a checkpoint is whole."""

    edges: Tensor  # [K, K]
    spelling: Tensor  # [graph.nodes, V]: the weight of each word in each node's vector

    def __init__(self, settings: GraphSettings, width: int, vocabulary_size: int) -> None:
        super().__init__()
        self.settings, size = settings, settings.nodes
        self.graph: Graph | None = None
        self.register_buffer("edges", torch.zeros(size, size), persistent=False)
        self.register_buffer("spelling", torch.zeros(size, vocabulary_size))
        # Under `words` this is each node's own part, which starts at 0.
        self.vectors = nn.Parameter(torch.randn(size, width) * (settings.embedding == "free"))
        self.convolution = nn.Linear(width, width, bias=False)  # W_v

    def use(self, graph: Graph) -> None:
        self.graph = graph
        self.edges = torch.tensor(graph.edges(self.settings.normalise)).to(self.edges)

    def spell(self, phrases: list[list[int]]) -> None:
        """Gives each node its phrase's tokens. A sum over n words is divided by the root of n."""
        for row, tokens in zip(self.spelling, phrases, strict=False):
            row.zero_()[tokens] = max(1, len(set(tokens))) ** -0.5

    def forward(self, words: nn.Embedding) -> Tensor:
        """V' [K, D]."""
        count = len(self.edges)
        v = self.vectors[:count]
        if self.settings.embedding == "words":
            every_word = torch.arange(words.num_embeddings, device=v.device)
            v = v + self.spelling[:count] @ words(every_word)
        return v + F.relu(self.edges @ self.convolution(v))

    def get_extra_state(self) -> Tensor:
        text = self.graph.to_json() if self.graph else ""
        return torch.tensor(list(text.encode()), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        if text := bytes(state.tolist()).decode():
            self.use(Graph.from_json(text, "The checkpoint's graph"))


class StructuredPooling(nn.Module):
    """Lin et al. (2017): R' = softmax(W_2 tanh(W_1 H^T)) H, from [B, T, D] to [B, N, D]."""

    def __init__(self, width: int, vectors: int) -> None:
        super().__init__()
        self.scores = nn.Sequential(
            nn.Linear(width, width, bias=False), nn.Tanh(), nn.Linear(width, vectors, bias=False)
        )

    def forward(self, words: Vectors) -> Tensor:
        scores = self.scores(words.values).masked_fill(~words.mask[..., None], -torch.inf)
        return scores.softmax(dim=1).mT @ words.values


def mapping(width: int, hidden: int) -> nn.Module:
    """F of Eq. 4."""
    return nn.Sequential(linear(width, hidden), nn.ReLU(), linear(hidden, width))


class KnowledgeBank(nn.Module):
    """[G; softmax(G B^T) B] of Eq. 6 and 7, from [B, N, D] to [B, N, 2 D]."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.vectors = nn.Parameter(torch.randn(size, width) * width**-0.5)

    def forward(self, g: Tensor) -> Tensor:
        """With no bank, the second half is 0."""
        if not len(self.vectors):
            return F.pad(g, (0, g.shape[-1]))
        bank = self.vectors[None, None]
        distilled = F.scaled_dot_product_attention(g.flatten(0, 1)[None, None], bank, bank, scale=1)
        return torch.cat([g, distilled.reshape(g.shape)], dim=-1)
