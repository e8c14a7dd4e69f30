"""How close pseudo-reports are to the real reports, by the two measures of Yu et al. (2023).

For MIMIC-CXR, the MedCycle paper publishes a BERTScore of 0.296 and a CheXbert similarity of 0.407.

Shapes: N pairs, T tokens, D features.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from medcycle.errors import InputError
from medcycle.model.scoring.corpus import Floats, ratio


@dataclass(frozen=True)
class BertModel:
    """The model, layer and baseline with which BERTScore is computed.

    A layer and a baseline are valid for one model only.
    """

    model: str  # a name on the Hugging Face hub, or a folder
    layer: int
    baseline: float  # the mean F1 of unrelated sentences, rescaled to 0; 0 leaves F1 as it is

    @property
    def signature(self) -> str:
        """The line that names this model, layer and baseline beside a BERTScore."""
        return f"model:{self.model}|layer:{self.layer}|idf:no|baseline:{self.baseline}"


# As Yu et al.'s code calls bert-score, with the layer and baseline that it has for this model.
DISTILROBERTA = BertModel("distilbert/distilroberta-base", layer=5, baseline=0.8473319)


def bertscores(
    candidates: Sequence[str], references: Sequence[str], encoder: BertModel = DISTILROBERTA
) -> Floats:
    """Returns the rescaled BERTScore F1 (Zhang et al., 2020) of each pair, as [N].

    The MedCycle paper reports their mean.
    """
    _check(candidates, references)
    embed = _token_embedder(encoder)
    scores = []
    for candidate, reference in zip(candidates, references, strict=True):
        cosines = embed(candidate) @ embed(reference).T  # [T, T]
        # The start and end tokens may be matched, but are not themselves scored.
        best = [cosines.max(axis=axis)[1:-1] for axis in (1, 0)]
        precision, recall = (float(side.mean()) if len(side) else 0.0 for side in best)
        scores.append(2 * precision * recall / (precision + recall) if precision * recall else 0.0)
    return (np.array(scores) - encoder.baseline) / (1 - encoder.baseline)


def embedding_cosines(
    candidates: Sequence[str],
    references: Sequence[str],
    embed: Callable[[Sequence[str]], ArrayLike],
) -> Floats:
    """Returns the cosine similarity of each pair's embeddings, as [N].

    With CheXbert's [N, D] states at [CLS] as `embed`, their mean is the paper's figure.
    """
    _check(candidates, references)
    return (_unit(embed(candidates)) * _unit(embed(references))).sum(axis=1)


def _token_embedder(encoder: BertModel) -> Callable[[str], Floats]:
    """Loads the model, and returns a function from a text to its tokens' [T, D] unit vectors."""
    try:
        transformers: Any = import_module("transformers")
    except ModuleNotFoundError as error:
        raise InputError(
            "BERTScore needs the transformers package: pip install transformers."
        ) from error
    try:
        # As in bert-score, RoBERTa reads the first word as it reads the others: after a space.
        # Under transformers 5 bert-score loses that space, which moves short reports by about 0.01.
        tokenizer = transformers.AutoTokenizer.from_pretrained(encoder.model, add_prefix_space=True)
        network = transformers.AutoModel.from_pretrained(encoder.model).requires_grad_(False).eval()
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load '{encoder.model}'. Name a model on the Hugging Face hub, or a folder "
            "that holds one with its tokenizer."
        ) from error
    layers = network.config.num_hidden_layers
    if not 0 <= encoder.layer <= layers:
        raise InputError(f"'{encoder.model}' has layers 0 to {layers}, and no {encoder.layer}.")
    longest = min(tokenizer.model_max_length, network.config.max_position_embeddings)

    def embed(text: str) -> Floats:
        tokens = tokenizer(
            " ".join(text.split()), truncation=True, max_length=longest, return_tensors="pt"
        )
        states = network(**tokens, output_hidden_states=True).hidden_states
        return _unit(states[encoder.layer][0].double().numpy())

    return embed


def _unit(vectors: ArrayLike) -> Floats:
    """Scales each row to length 1."""
    rows = np.asarray(vectors, dtype=float)
    return ratio(rows, np.linalg.norm(rows, axis=1, keepdims=True))


def _check(candidates: Sequence[str], references: Sequence[str]) -> None:
    """Raises InputError unless the texts form at least one pair, with none left over."""
    if len(candidates) != len(references) or len(references) == 0:
        raise InputError(
            f"Similarity needs pairs, not {len(candidates)} texts for {len(references)} reports."
        )
