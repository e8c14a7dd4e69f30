"""Finds and loads a causal language model of transformers, with its tokenizer."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from medcycle.errors import InputError, examples
from medcycle.model.files import digest, steady_digest
from medcycle.model.networks.hub_backbones import load_library

WEIGHTS = ("*.safetensors", "pytorch_model*.bin")  # older models have only the second
OTHER_FILES = ("*.json", "*.txt", "*.model")


def model_folder(name: str) -> Path:
    """Returns the folder that `decoder.weights` names, and downloads it if need be."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        # A copy on disk is used without asking the hub, so a later sweep contacts nothing.
        cached = try_to_load_from_cache(name, "config.json")
        if isinstance(cached, str) and _is_whole(Path(cached).parent):
            return Path(cached).parent
        for weights in WEIGHTS:
            wanted = {"allow_patterns": [weights, *OTHER_FILES], "ignore_patterns": ["*/*"]}
            folder = Path(snapshot_download(name, **wanted))  # type: ignore[call-overload]
            if _is_whole(folder):
                break
        return folder
    except Exception as error:  # the hub client raises its HTTP library's errors too
        raise InputError(
            f"Cannot load the language model '{name}': there is no such folder, and the Hugging "
            f"Face hub did not give it ({type(error).__name__}). A model that was trained with it "
            "needs it under that same name."
        ) from error


def _is_whole(folder: Path) -> bool:
    """Tells whether a download has a tokenizer, and all the files of its weights."""
    indices = (json.loads(file.read_bytes()) for file in folder.glob("*.safetensors.index.json"))
    shards = {name for index in indices for name in index["weight_map"].values()}
    has_tokenizer = any(folder.glob("tokenizer*")) or any(folder.glob("vocab*"))
    has_weights = any(any(folder.glob(pattern)) for pattern in WEIGHTS)
    return has_tokenizer and has_weights and all((folder / name).exists() for name in shards)


def folder_digest(name: str) -> str:
    """Hashes a language model's files, without loading it."""
    files = (file for kind in (*WEIGHTS, *OTHER_FILES) for file in model_folder(name).glob(kind))
    return digest({file.name: steady_digest(file) for file in files})


def load_language_model(name: str) -> tuple[Any, Any]:
    """Returns a model in fp32 and its tokenizer. It runs no code that came with them."""
    transformers = load_library("transformers", "decoder.weights")
    folder = model_folder(name)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:  # of many kinds, from any model's own code
        raise InputError(
            f"'{name}' is not a causal language model of transformers with its tokenizer "
            f"({type(error).__name__}: {str(error)[:200]})."
        ) from error
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"'{name}' lacks the weights {examples(missing, 3)}.")
    return model, tokenizer


def loaded_digest(model: Any, tokenizer: Any) -> str:
    """Hashes a model's weights and its tokenizer's pieces, whichever files they came from."""
    total = hashlib.sha256(digest(tokenizer.get_vocab()).encode())
    for weight in model.parameters():
        total.update(weight.detach().contiguous().numpy().data)
    return total.hexdigest()[:16]


def spelled(name: str, tokenizer: Any, words: Sequence[str]) -> list[list[int]]:
    """Returns the tokenizer's ids for each word, as it stands within a sentence."""
    texts = ["a", *("a." if word == "." else f"a {word}" for word in words)]
    before, *rows = tokenizer(texts, add_special_tokens=False)["input_ids"]
    spellings = [row[len(before) :] for row in rows]
    if not all(spellings) or len(set(map(tuple, spellings))) < len(words):
        raise InputError(
            f"The tokenizer of '{name}' cannot tell the reports' words apart. Are its files there?"
        )
    return spellings
