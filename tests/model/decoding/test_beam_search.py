import pytest
import torch

from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.decoding.search import beam_search, next_token_scores
from medcycle.model.decoding.transformer import TransformerDecoder
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.layers import WordEmbedding
from medcycle.model.networks.tokens import END, PAD, START

WORDS = 9


def setup(config, seed):
    torch.manual_seed(seed)
    decoder = TransformerDecoder(
        config.network, WordEmbedding(WORDS, 16), Vocabulary("abcde"), 8
    ).eval()
    mask = torch.arange(5) < torch.tensor([5, 1, 3, 4, 2, 5])[:, None]
    return decoder, Vectors(4 * torch.randn(6, 5, 16), mask)


def plain_search(decoder, vectors, beams, max_tokens, penalty):
    """One report, no cache, no padding and no early stop."""
    memory = Vectors(vectors[None], torch.ones(1, len(vectors), dtype=torch.bool))
    kept = [(0.0, [START])]
    for _ in range(max_tokens - 1):
        candidates = [beam for beam in kept if beam[1][-1] == END]
        for score, tokens in kept:
            if tokens[-1] != END:
                logits = decoder(torch.tensor([tokens]), decoder.start(memory))[0, -1]
                candidates += [
                    (score + log_p, [*tokens, word])
                    for word, log_p in enumerate(logits.log_softmax(0).tolist())
                    if word not in (PAD, START)
                ]
        kept = sorted(candidates, key=lambda c: -c[0] / (len(c[1]) - 1) ** penalty)[:beams]
    return [token for token in kept[0][1][1:] if token != END]


@pytest.mark.parametrize(("beams", "penalty"), [(1, 0), (3, 0), (10, 0), (3, 0.7)])
def test_the_cached_search_equals_an_uncached_one(tiny_config, beams, penalty):
    lengths = set()
    for seed in range(6):
        decoder, memory = setup(tiny_config(), seed)
        found = beam_search(decoder, memory, beams, penalty)
        unpadded = [values[mask] for values, mask in zip(*memory[:2], strict=True)]
        assert found == [plain_search(decoder, vectors, beams, 8, penalty) for vectors in unpadded]
        lengths |= set(map(len, found))
    assert len(lengths) >= 3, "reports must leave the batch at different times"
    assert max(lengths) == 7


def test_token_by_token_logits_equal_those_of_the_whole_report(tiny_config):
    decoder, memory = setup(tiny_config(), 0)
    tokens, cache = torch.randint(WORDS, (6, 7)), decoder.start(memory)
    stepwise = torch.cat([decoder(tokens[:, [t]], cache) for t in range(7)], dim=1)
    torch.testing.assert_close(stepwise, decoder(tokens, decoder.start(memory)))


def test_bf16_logits_are_scored_in_fp32():
    logits = torch.randn(1, 1, 50, generator=torch.Generator().manual_seed(0)).bfloat16()
    scores = next_token_scores(logits, None, torch.zeros(1, 1, dtype=torch.bool))
    assert torch.equal(scores[..., 4:], logits.float().log_softmax(-1)[..., 4:])
