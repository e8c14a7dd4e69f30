"""A tiny random checkpoint in the published layout. The published file itself is not tested."""

import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from typing import Any

import pytest
import torch

from medcycle.errors import InputError
from medcycle.model.labels import load_labeller

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "no", "small", "effusion", "edema", "."]


@pytest.fixture
def network(tmp_path: Path) -> Any:
    transformers = pytest.importorskip("transformers")
    (tmp_path / "vocab.txt").write_text("\n".join(WORDS) + "\n")
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(WORDS),
        hidden_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=16,
        initializer_range=0.3,  # Large enough for the labels to depend on the text.
    )
    heads = torch.nn.ModuleList(torch.nn.Linear(128, classes) for classes in [4] * 13 + [2])
    bert = transformers.BertModel(config)
    return torch.nn.ModuleDict({"bert": bert, "linear_heads": heads}).eval()


def save(weights: dict[str, Any], folder: Path) -> str:
    prefixed = {f"module.{key}": value for key, value in weights.items()}
    torch.save({"epoch": 1, "model_state_dict": prefixed}, folder / "chexbert.pth")
    return f"chexbert:{folder / 'chexbert.pth'}"


@pytest.mark.parametrize("extra", [{}, {"bert.embeddings.position_ids": torch.arange(512)[None]}])
def test_labels_equal_a_plain_pass(network: Any, tmp_path: Path, extra: dict[str, Any]) -> None:
    reports = {
        "No\n EFFUSION.": [2, 5, 7, 9, 3],
        "small edema " * 400: [2, *[6, 8] * 255, 3],
        "**No** edema": [2, 5, 8, 3],
        "small qqq": [2, 6, 1, 3],
    }
    expected = []
    for ids in reports.values():
        state = network.bert(torch.tensor([ids])).last_hidden_state[0, 0]
        *findings, normal = ([-2, 1, 0, -1][head(state).argmax()] for head in network.linear_heads)
        expected.append([normal, *findings])
    assert len(set(map(tuple, expected))) == len(reports)
    labeller = load_labeller(save(network.state_dict() | extra, tmp_path))
    assert labeller.label([*reports, *reports]).tolist() == expected * 2
    assert (labeller.label(["", "nan", "Derrame pleural."]) == -2).all()
    assert labeller.label([]).shape == (0, 14)


def test_signature_follows_the_weights(network: Any, tmp_path: Path) -> None:
    before = load_labeller(save(network.state_dict(), tmp_path)).signature
    changed = network.state_dict() | {"linear_heads.0.bias": torch.ones(4)}
    assert load_labeller(save(changed, tmp_path)).signature != before


def test_loading_leaves_the_random_state_alone(network: Any, tmp_path: Path) -> None:
    state = torch.get_rng_state()
    load_labeller(save(network.state_dict(), tmp_path))
    assert torch.equal(torch.get_rng_state(), state)


def test_bad_checkpoints(network: Any, tmp_path: Path) -> None:
    weights = network.state_dict()
    with pytest.raises(InputError, match="no CheXbert checkpoint"):
        load_labeller(f"chexbert:{tmp_path / 'absent.pth'}")
    with pytest.raises(InputError, match="holds more than tensors"):
        load_labeller(save(weights | {"object": Fraction(1, 2)}, tmp_path))
    with pytest.raises(InputError, match="damaged"):
        load_labeller(f"chexbert:{tmp_path / 'vocab.txt'}")
    with pytest.raises(InputError, match="layout"):
        load_labeller(save({k: v for k, v in weights.items() if "heads.13" not in k}, tmp_path))
    (tmp_path / "vocab.txt").write_text("\n".join(WORDS[:-1]))
    with pytest.raises(InputError, match="knows 10 tokens, but the vocabulary has 9"):
        load_labeller(save(weights, tmp_path))


def test_the_missing_extra_is_named(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delitem(sys.modules, "medcycle.model.labels.chexbert", raising=False)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match="pip install transformers"):
        load_labeller("chexbert:chexbert.pth")


def test_the_builtin_labeller_imports_no_torch() -> None:
    code = (
        "import sys; from medcycle.model.labels import load_labeller; "
        "load_labeller().label(['Edema.']); sys.exit('torch' in sys.modules)"
    )
    root = Path(__file__).parents[3]
    assert subprocess.run([sys.executable, "-c", code], cwd=root, check=False).returncode == 0
