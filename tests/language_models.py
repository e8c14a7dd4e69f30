"""Tiny random language models with their tokenizers, saved as transformers saves them."""

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

TEXT = "the heart is normal. the lungs are clear. no pleural effusion. there is a small lung."
SIZES = {
    "gpt2": {"n_embd": 16, "n_layer": 1, "n_head": 2},
    "llama": {
        **{"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1},
        **{"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 8},
    },
    "bert": {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2},
}


def save_language_model(folder, kind="gpt2", seed=0):
    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator([TEXT], vocab_size=290, min_frequency=1, show_progress=False)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer)
    tokenizer.save_pretrained(folder)
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, **SIZES[kind]
    )
    config.initializer_range = 0.5  # so that its choices depend on what it has read
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder
