from pathlib import Path

import numpy as np
import pytest
import torch

from medcycle.errors import InputError
from medcycle.model.scoring.similarity import BertModel, bertscores, embedding_cosines

VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "no", "mild", "edema", "effusion"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> str:
    transformers = pytest.importorskip("transformers")
    path = tmp_path_factory.mktemp("bert")
    (path / "vocab.txt").write_text("\n".join(VOCABULARY))
    config = transformers.BertConfig(
        vocab_size=len(VOCABULARY),
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=12,
        initializer_range=0.5,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        transformers.BertModel(config).save_pretrained(path)
    return str(path)


def test_bertscore_equals_a_plain_loop(folder: str) -> None:
    network = pytest.importorskip("transformers").BertModel.from_pretrained(folder).eval()
    a, b = (
        network(torch.tensor([ids]), output_hidden_states=True).hidden_states[1][0].detach()
        for ids in ([2, 6, 7, 3], [2, 5, 8, 5, 7, 3])
    )
    precision, recall = (
        np.mean([max(float(torch.cosine_similarity(x, y, 0)) for y in other) for x in own[1:-1]])
        for own, other in ((a, b), (b, a))
    )
    f1 = 2 * precision * recall / (precision + recall)
    found = bertscores(
        ["Mild  edema"], ["no effusion\nno edema"], BertModel(folder, 1, baseline=0.2)
    )
    assert found == pytest.approx([(f1 - 0.2) / 0.8], abs=1e-6)


def test_equal_empty_and_overlong_texts(folder: str) -> None:
    candidates, references = ["edema", "", "no " * 50], ["edema", "edema", "no " * 60]
    assert bertscores(candidates, references, BertModel(folder, 2, 0)) == pytest.approx([1, 0, 1])


def test_bad_input(folder: str, tmp_path: Path) -> None:
    with pytest.raises(InputError, match="layers 0 to 2"):
        bertscores(["a"], ["a"], BertModel(folder, 5, 0))
    with pytest.raises(InputError, match="Cannot load"):
        bertscores(["a"], ["a"], BertModel(str(tmp_path), 1, 0))
    with pytest.raises(InputError, match="1 texts for 2 reports"):
        bertscores(["a"], ["a", "b"])


def test_embedding_cosines() -> None:
    vectors = {"a": [3, 4], "b": [4, 3], "c": [-6, -8], "": [0, 0]}
    found = embedding_cosines(["a"] * 4, list(vectors), lambda texts: [vectors[t] for t in texts])
    assert found == pytest.approx([1, 24 / 25, -1, 0])
