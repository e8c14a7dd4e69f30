"""CheXbert (Smit et al., 2020), from the user's copy of the published checkpoint."""

import hashlib
import pickle
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import BertConfig, BertModel, BertTokenizer

from medcycle.errors import InputError
from medcycle.model import gpu_use
from medcycle.model.labels.builtin import BuiltinLabeller
from medcycle.model.labels.markup import prose
from medcycle.model.labels.schema import (
    FINDINGS,
    NEGATIVE,
    OBSERVATIONS,
    POSITIVE,
    UNCERTAIN,
    UNMENTIONED,
)
from medcycle.model.labels.sentences import is_readable

HEADS = (*FINDINGS, "No Finding")
CLASSES = (UNMENTIONED, POSITIVE, NEGATIVE, UNCERTAIN)  # No Finding has only the first two
TOKENIZER = "bert-base-uncased"
ATTENTION_HEAD_WIDTH = 64  # The one size that the weights' shapes do not give.
BATCH_SIZE = 32


class ChexbertLabeller:
    """Labels reports with CheXbert: BERT with one linear head for each observation.

    It runs on a GPU if there is one.
    """

    def __init__(self, checkpoint: Path) -> None:
        weights = _read_weights(checkpoint)
        try:
            self._bert, self._heads = _networks(weights)
        except (KeyError, RuntimeError, ValueError) as error:
            raise InputError(
                f"{checkpoint} does not have the layout of CheXbert's checkpoint: {error}"
            ) from error
        self._tokenizer = _tokenizer(checkpoint.parent)
        vocabulary = sorted(self._tokenizer.get_vocab().items())
        if len(vocabulary) != self._bert.config.vocab_size:
            raise InputError(
                f"{checkpoint} knows {self._bert.config.vocab_size} tokens, but the vocabulary has "
                f"{len(vocabulary)}. Put the vocab.txt of {TOKENIZER} beside the checkpoint."
            )
        on_gpu = gpu_use.allowed and torch.cuda.is_available()
        self._device = torch.device("cuda" if on_gpu else "cpu")
        self._bert.to(self._device).eval()
        self._heads.to(self._device)
        with checkpoint.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(repr(vocabulary).encode())
        # The built-in rules take the markup out, and say which reports can be read.
        digest.update(BuiltinLabeller().signature.encode())
        self.signature = f"chexbert-{digest.hexdigest()[:8]}"

    @torch.inference_mode()
    def label(self, reports: Sequence[str]) -> NDArray[np.int8]:
        """Returns the reports' labels as [reports, 14]. An unreadable report gets no label."""
        states = torch.from_numpy(self.embed(reports)).to(self._device)
        labels = np.empty((len(reports), len(OBSERVATIONS)), dtype=np.int8)
        for name, head in zip(HEADS, self._heads, strict=True):
            classes = head(states).argmax(dim=1).cpu().numpy()
            labels[:, OBSERVATIONS.index(name)] = np.take(CLASSES, classes)
        labels[[not is_readable(report) for report in reports]] = UNMENTIONED
        return labels

    @torch.inference_mode()
    def embed(self, reports: Sequence[str]) -> NDArray[np.float32]:
        """Returns BERT's last hidden state at [CLS] for each report, as [reports, width]."""
        texts = [" ".join(prose(report).split()) for report in reports]
        # Sorted, so that batches need little padding and do not depend on the reports' order.
        distinct = sorted(set(texts), key=lambda text: (len(text), text))
        states = np.empty((len(distinct), self._bert.config.hidden_size), dtype=np.float32)
        for start in range(0, len(distinct), BATCH_SIZE):
            tokens = self._tokenizer(
                distinct[start : start + BATCH_SIZE],
                padding=True,
                truncation=True,
                max_length=self._bert.config.max_position_embeddings,
                return_tensors="pt",
            ).to(self._device)
            states[start : start + BATCH_SIZE] = self._bert(**tokens).last_hidden_state[:, 0].cpu()
        row = {text: i for i, text in enumerate(distinct)}
        return states[[row[text] for text in texts]]


def _read_weights(path: Path) -> dict[str, torch.Tensor]:
    """Returns the tensors of CheXbert's checkpoint. Raises InputError for any other file."""
    if not path.is_file():
        raise InputError(f"There is no CheXbert checkpoint at {path}.")
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError) as error:
        raise InputError(
            f"Cannot load {path}: it is damaged, unreadable, or holds more than tensors. "
            "Download chexbert.pth again."
        ) from error
    if not isinstance(saved, dict) or not isinstance(saved.get("model_state_dict"), dict):
        raise InputError(f"{path} is not CheXbert's checkpoint: it has no model_state_dict.")
    return {key.removeprefix("module."): value for key, value in saved["model_state_dict"].items()}


def _networks(weights: dict[str, torch.Tensor]) -> tuple[BertModel, torch.nn.ModuleList]:
    """Builds BERT and the 14 heads, and loads the weights into them.

    The sizes come from the weights' shapes, so no configuration has to be downloaded.
    """
    tokens, width = weights["bert.embeddings.word_embeddings.weight"].shape
    config = BertConfig(
        vocab_size=tokens,
        hidden_size=width,
        num_hidden_layers=sum(key.endswith("self.query.weight") for key in weights),
        num_attention_heads=max(width // ATTENTION_HEAD_WIDTH, 1),
        intermediate_size=len(weights["bert.encoder.layer.0.intermediate.dense.weight"]),
        max_position_embeddings=len(weights["bert.embeddings.position_embeddings.weight"]),
    )
    # Building a network draws random numbers, which must not move a seeded training run.
    with torch.random.fork_rng(devices=[]):
        bert = BertModel(config, add_pooling_layer=False)
        heads = torch.nn.ModuleList(
            torch.nn.Linear(width, 2 if name == "No Finding" else len(CLASSES)) for name in HEADS
        )
    unused = ("bert.pooler.", "bert.embeddings.position_ids")
    torch.nn.ModuleDict({"bert": bert, "linear_heads": heads}).load_state_dict(
        {key: value for key, value in weights.items() if not key.startswith(unused)}
    )
    return bert, heads


def _tokenizer(folder: Path) -> BertTokenizer:
    """Loads BERT's tokenizer from the folder's vocab.txt, or from the hub if it has none."""
    source = str(folder) if (folder / "vocab.txt").is_file() else TOKENIZER
    try:
        return BertTokenizer.from_pretrained(source)
    except OSError as error:
        raise InputError(
            f"Cannot fetch the vocabulary of {TOKENIZER}. Put its vocab.txt in {folder}."
        ) from error
