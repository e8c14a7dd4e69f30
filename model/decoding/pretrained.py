"""A pretrained language model as a decoder. It reads the method's vectors as a prefix.

To the method it is like our own decoder: its targets and its results are the vocabulary's words.
Only inside are they spelled in the model's own pieces.

Shapes: B reports, K beams, T pieces, M memory vectors, D their width, Q prefix vectors, H the
language model's width, V pieces, W words.
"""

import inspect
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from medcycle.errors import InputError
from medcycle.model.config.decoding import LanguageModelSettings
from medcycle.model.config.trial import GenerateSettings, NetworkSettings
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.decoding.decoder import Constraint, WordDecoder
from medcycle.model.decoding.search import beam_search, most_typical, sample, token_bans
from medcycle.model.decoding.spelling import Spelling
from medcycle.model.networks.buckets import Vectors, all_real
from medcycle.model.networks.devices import upload
from medcycle.model.networks.hub_backbones import load_library
from medcycle.model.networks.language_models import load_language_model, loaded_digest, spelled
from medcycle.model.networks.layers import Attention, linear
from medcycle.model.networks.tokens import END, PAD, START
from medcycle.model.training.stages import trainable
from medcycle.model.training.tensor_files import tensor_to_text, text_to_tensor


class Prefix(nn.Module):
    """Sums up a memory of any length as a few vectors in the language model's own space.

    A fixed length keeps the prefix alike in training, which hides most of the memory, and after it.
    """

    def __init__(self, count: int, size: NetworkSettings, width: int, scale: float) -> None:
        super().__init__()
        self.scale = scale
        self.queries = nn.Parameter(torch.randn(count, size.width))
        self.attention = Attention(size.width, size.heads, size.dropout)
        self.norm = nn.LayerNorm(size.width)
        hidden = 4 * size.width
        self.widen = nn.Sequential(linear(size.width, hidden), nn.GELU(), linear(hidden, width))

    def forward(self, memory: Vectors) -> Tensor:
        """Turns a memory [B, M, D] into [B, Q, H], as long as the model's own word vectors."""
        queries = self.queries.expand(len(memory.mask), -1, -1)
        read = self.attention(queries, self.attention.project(memory.values), memory.mask)
        wide = self.widen(self.norm(queries + read)).float()
        return self.scale * F.rms_norm(wide, wide.shape[-1:])

    def shares(self, memory: Vectors) -> Tensor:
        """Returns how much each prefix vector of one report draws on each memory vector: [Q, M]."""
        source = self.attention.project(memory.values)
        return self.attention.weights(self.queries[None], source)[0].mean(dim=0)


class PieceHead(nn.Module):
    """The language model's output layer, cut to the pieces in use, after rows for our own."""

    pieces: Tensor

    def __init__(self, whole: nn.Linear, spelling: Spelling) -> None:
        super().__init__()
        self.weight, self.bias = whole.weight, whole.bias
        self.register_buffer("pieces", torch.tensor(spelling.tokenizers).long(), persistent=False)
        self.own = nn.Parameter(whole.weight.detach().mean(dim=0).repeat(spelling.own, 1))

    def forward(self, hidden: Tensor) -> Tensor:
        bias = None if self.bias is None else self.bias[self.pieces]
        theirs = F.linear(hidden, self.weight[self.pieces], bias)
        return torch.cat([F.linear(hidden, self.own), theirs], dim=-1)


@dataclass
class Past:
    """The language model's keys and values, with a row for each beam."""

    layers: Any
    rows: int

    def keep_beams(self, rows: Tensor) -> None:
        self.layers.reorder_cache(rows)
        self.rows = len(rows)

    def keep_reports(self, rows: Tensor) -> None:
        """Does nothing, since each beam has its own copy of the prefix."""


class PretrainedDecoder(WordDecoder):
    """A causal language model of transformers, which writes after a prefix made of the memory.

    Its `state_dict` holds only what is trained, and a digest of the pretrained weights.
    """

    def __init__(
        self,
        settings: LanguageModelSettings,
        size: NetworkSettings,
        vocabulary: Vocabulary,
        spare: int,
        max_tokens: int,
    ) -> None:
        super().__init__(vocabulary, max_tokens)
        self.settings = settings
        self.size = size
        with torch.device("cpu"):  # even where a dry run builds the rest without memory
            self._load(spare)
            self._try_writing()
        self.register_state_dict_post_hook(_drop_frozen)
        self.register_load_state_dict_pre_hook(_add_frozen)

    def _load(self, spare: int) -> None:
        settings = self.settings
        model, tokenizer = load_language_model(settings.weights)
        self.digest = loaded_digest(model, tokenizer)
        self.spelling = Spelling(spelled(settings.weights, tokenizer, self.vocabulary.words), spare)
        model.requires_grad_(settings.tune == "all")
        if settings.tune == "lora":
            _add_adapters(model, settings.rank)
        self.model = model
        # Later releases of transformers have renamed this argument and output.
        is_renamed = "cache" in inspect.signature(model.forward).parameters
        self._cache = "cache" if is_renamed else "past_key_values"
        self.head = PieceHead(model.get_output_embeddings(), self.spelling)
        model.set_output_embeddings(self.head)
        with torch.no_grad():
            some = model.get_input_embeddings()(torch.arange(min(1000, len(tokenizer))))
        scale = float(some.square().mean().sqrt())
        self.own_words = nn.Parameter(scale * torch.randn(self.spelling.own, some.shape[1]))
        self.prefix = Prefix(settings.prefix, self.size, some.shape[1], scale)

    @torch.no_grad()
    def _try_writing(self) -> None:
        """Refuses a model that cannot write token by token, such as BERT."""
        try:
            past = self.eval().start(all_real(torch.zeros(1, 1, self.size.width)))
            self(torch.full((2, 1), START), past)
        except Exception as error:  # of many kinds, from any model's own code
            raise InputError(
                f"'{self.settings.weights}' cannot write token by token from cached keys and "
                f"values, as GPT-2 and Llama do ({type(error).__name__})."
            ) from error
        self.train()

    def train(self, mode: bool = True) -> Self:
        """Sets the training mode. The language model has its own dropout only if ours is on."""
        super().train(mode)
        self.model.train(mode and self.size.dropout > 0)
        return self

    def pretrained_parameters(self) -> list[nn.Parameter]:
        return trainable(self, but=self.prefix)

    def _embed(self, pieces: Tensor) -> Tensor:
        """Embeds pieces [B, T] as [B, T, H]."""
        own = self.spelling.own
        ids = F.pad(self.head.pieces, (own, 0))[pieces]
        ours = F.embedding(pieces.clamp(max=own - 1), self.own_words)
        return torch.where(pieces[..., None] < own, ours, self.model.get_input_embeddings()(ids))

    def _run(self, prefix: Tensor, previous: Tensor, **options: Any) -> Any:
        """Runs the language model on a prefix and the pieces after it. Padding must come last."""
        inputs = torch.cat([prefix, self._embed(previous)], dim=1)
        return self.model(inputs_embeds=inputs, use_cache=False, **options)

    def negative_log_likelihood(self, memory: Vectors, targets: Tensor) -> Tensor:
        rows = [self.spelling.spell(row[row != PAD].tolist())[: self.max_steps] for row in targets]
        prefix = self.prefix(memory)
        sums = []
        order = sorted(range(len(rows)), key=lambda row: len(rows[row]))  # for less padding
        for start in range(0, len(rows), self.size.bucket_rows):
            bucket = order[start : start + self.size.bucket_rows]
            padded = nn.utils.rnn.pad_sequence(
                [torch.tensor(rows[row]) for row in bucket], True, PAD
            )
            pieces = upload(padded, prefix.device)
            previous = F.pad(pieces[:, :-1], (1, 0), value=START)
            logits = self._run(prefix[bucket], previous).logits[:, prefix.shape[1] :].float()
            sums.append(
                F.cross_entropy(
                    logits.flatten(0, 1), pieces.flatten(), ignore_index=PAD, reduction="sum"
                )
            )
        return torch.stack(sums).sum()

    # Searching

    @property
    def max_steps(self) -> int:
        most = self.max_tokens * self.spelling.longest
        positions = getattr(self.model.config, "max_position_embeddings", None)
        return min(most, positions - self.settings.prefix) if positions else most

    def start(self, memory: Vectors) -> Past:
        output = self.model(inputs_embeds=self.prefix(memory), use_cache=True)
        return Past(output[self._cache], len(memory.mask))

    def forward(self, tokens: Tensor, past: Past) -> Tensor:
        """Returns the logits [B * K, 1, V] that follow each beam's last piece."""
        if len(tokens) > past.rows:  # the first call: each report becomes K beams
            reports = torch.arange(past.rows, device=tokens.device)
            past.keep_beams(reports.repeat_interleave(len(tokens) // past.rows))
        cache = {self._cache: past.layers}
        return self.model(inputs_embeds=self._embed(tokens), use_cache=True, **cache).logits

    def lengths(self, tokens: Tensor) -> Tensor:
        begins = torch.tensor(self.spelling.begins, device=tokens.device)
        return (begins[tokens] & (tokens != END)).sum(dim=-1)

    def search(
        self, memory: Vectors, settings: GenerateSettings, constraint: Constraint | None = None
    ) -> list[list[int]]:
        """Searches over pieces, while the bans, the constraint and the limits apply to words."""
        spelling = self.spelling
        word_bans = token_bans(self.vocabulary, settings, memory.mask.device)

        def even(words: Tensor) -> Tensor:
            """Returns logits [B, K, W] that favour no word."""
            return torch.zeros(*words.shape[:2], len(spelling.pieces), device=words.device)

        def constrain(logits: Tensor, tokens: Tensor, rows: Tensor) -> Tensor:
            def possible(words: Tensor) -> Tensor:
                counts = (words != PAD).sum(dim=-1, keepdim=True)
                free = even(words)
                if constraint:
                    free = constraint(free, words, rows)
                is_end = torch.arange(free.shape[-1], device=free.device) == END
                return torch.where(counts < self.max_tokens, free.isfinite(), is_end)

            return logits.masked_fill(~spelling.allowed(tokens, possible), -torch.inf)

        def banned(logits: Tensor, tokens: Tensor) -> Tensor:
            assert word_bans
            return ~spelling.allowed(tokens, lambda words: ~word_bans(even(words), words))

        bans = banned if word_bans else None
        if not settings.draws:
            beams = settings.beam_size
            found = beam_search(self, memory, beams, settings.length_penalty, constrain, bans)
            return [spelling.read(pieces) for pieces in found]
        samples = sample(self, memory, settings.draws, settings.min_tokens, constrain, bans)
        return [
            most_typical([*map(spelling.read, own)], self.vocabulary, settings.min_tokens)
            for own in samples
        ]

    def attention(self, memory: Vectors, tokens: list[int]) -> Tensor:
        """Returns each word's attention over the prefix, traced back to the memory."""
        prefix = self.prefix(memory)
        pieces = torch.tensor([[START, *self.spelling.spell(tokens)]], device=prefix.device)
        usual = self.model.config._attn_implementation
        self.model.set_attn_implementation("eager")  # the fast kinds give no weights
        layers = self._run(prefix, pieces[:, :-1], output_attentions=True).attentions
        self.model.set_attn_implementation(usual)
        count = prefix.shape[1]
        by_piece = torch.cat(layers).mean(dim=(0, 1))[count:, :count]  # [T, Q]
        parts = by_piece.split([len(self.spelling.pieces[word]) for word in tokens])
        words = [
            x.mean(dim=0) for x, t in zip(parts, tokens, strict=True) if t < self.first_spare_token
        ]
        return F.normalize(torch.stack(words), p=1, dim=1) @ self.prefix.shares(memory)

    # Saving

    def get_extra_state(self) -> Tensor:
        return text_to_tensor(self.digest)

    def set_extra_state(self, state: Tensor) -> None:
        if (trained_with := tensor_to_text(state)) != self.digest:
            raise InputError(
                f"The language model '{self.settings.weights}' is not the one that this model was "
                f"trained with: its digest is {self.digest}, and was {trained_with}."
            )


def _add_adapters(model: Any, rank: int) -> None:
    """Adds low-rank adapters to each linear layer of the model, apart from its output layer."""
    peft = load_library("peft", "decoder.tune=lora")
    is_transposed = any(type(module).__name__ == "Conv1D" for module in model.modules())  # GPT-2
    config = peft.LoraConfig(
        r=rank, lora_alpha=rank, target_modules="all-linear", fan_in_fan_out=is_transposed
    )
    peft.inject_adapter_in_model(config, model)


def _frozen(decoder: PretrainedDecoder) -> dict[str, Tensor]:
    """Returns the tensors that need no saving: the frozen ones, and second names of the others."""
    saved = {name for name, weight in decoder.named_parameters() if weight.requires_grad}
    parts = {"model": decoder.model, "head": decoder.head}
    every = (part.state_dict(prefix=f"{name}.").items() for name, part in parts.items())
    return {name: tensor for items in every for name, tensor in items if name not in saved}


def _drop_frozen(
    decoder: PretrainedDecoder, state: dict[str, Tensor], prefix: str, *_: Any
) -> None:
    for name in _frozen(decoder):
        del state[prefix + name]


def _add_frozen(decoder: PretrainedDecoder, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    state |= {prefix + name: tensor for name, tensor in _frozen(decoder).items()}
