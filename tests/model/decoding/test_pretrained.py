"""A pretrained language model as the decoder."""

import shutil
from itertools import pairwise, product

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from medcycle.errors import InputError
from medcycle.model.checkpoints import Checkpoint, read_weights
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.decoding.spelling import Spelling
from medcycle.model.methods import build_network
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.tokens import END, PAD, START, UNKNOWN
from tests.language_models import save_language_model

WORDS = Vocabulary([".", "a", "aorta", "effusion", "heart", "lung", "lungs", "xxxx"])
MEMORY = Vectors(
    4 * torch.randn(3, 5, 16, generator=torch.Generator().manual_seed(0)),
    torch.arange(5) < torch.tensor([[5], [1], [3]]),
)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {k: save_language_model(tmp_path_factory.mktemp(k), k) for k in ("gpt2", "llama")}


@pytest.fixture
def network(tiny_config, folders):
    def build(changes=(), kind="gpt2", words=WORDS):
        torch.manual_seed(0)
        config = tiny_config({"decoder.weights": str(folders[kind]), **dict(changes)})
        return build_network(config, words).eval()

    return build


def saved(network, folder):
    position = {"stage": "", "epoch": 0, "step": 0}
    Checkpoint(network=network, config=network.config, vocabulary=WORDS, **position).save(folder)
    return folder


spellings = st.lists(
    st.lists(st.integers(0, 3), min_size=1, max_size=3), min_size=1, max_size=8, unique_by=tuple
)


@given(spellings, st.data())
def test_the_allowed_pieces_are_those_that_lead_to_allowed_words(spelled, data):
    spelling = Spelling(spelled, spare=1)
    count = len(spelling.pieces)
    allowed = data.draw(st.sets(st.integers(UNKNOWN, count - 1), min_size=1))
    words = data.draw(st.lists(st.sampled_from(sorted(allowed)), max_size=3))
    assert spelling.read(spelling.spell(words)) == words
    pieces = [START, *spelling.spell(words)]
    so_far = pieces[: data.draw(st.integers(1, len(pieces)))]
    texts = (text for n in (1, 2) for text in product(allowed, repeat=n))
    starts = [[START, *spelling.spell(words[:n])] for n in range(len(words) + 1)]
    longer = ([*start, *spelling.spell(text)] for text in texts for start in starts)
    expected = {one[len(so_far)] for one in longer if one[:-1][: len(so_far)] == so_far}
    rule = torch.tensor([word in allowed for word in range(count)]).expand(1, 1, -1)
    found = spelling.allowed(torch.tensor([[so_far]]), lambda _: rule)
    assert set(found[0, 0].nonzero()[:, 0].tolist()) == expected


@torch.no_grad()
@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_its_logits_are_the_language_models_own(network, folders, kind):
    decoder = network(kind=kind).decoder  # fresh adapters add nothing
    model = transformers.AutoModelForCausalLM.from_pretrained(folders[kind]).eval()
    ids = transformers.AutoTokenizer.from_pretrained(folders[kind])(" lungs heart.")["input_ids"]
    pieces = [START, *decoder.spelling.spell(decoder.tokenize("lungs heart ."))]
    own = decoder.spelling.own
    assert [decoder.spelling.tokenizers[piece - own] for piece in pieces[1:]] == ids
    before = torch.cat([decoder.prefix(MEMORY), decoder.own_words[START].expand(3, 1, -1)], 1)
    words = model.get_input_embeddings()(torch.tensor([ids] * 3))
    expected = model(inputs_embeds=torch.cat([before, words], 1)).logits[:, -1]
    past = decoder.start(MEMORY)
    for piece in pieces:
        logits = decoder(torch.full((3, 1), piece), past)
    expected = expected[:, decoder.spelling.tokenizers]
    torch.testing.assert_close(logits[:, 0, own:], expected, atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_the_loss_is_that_of_writing_piece_by_piece_whatever_the_padding(network):
    decoder = network({"network.bucket_rows": 2}).decoder
    targets = torch.tensor([[6, 10, 4, END], [UNKNOWN, END, PAD, PAD], [END, PAD, PAD, PAD]])
    expected = 0
    for values, mask, row in zip(*MEMORY[:2], targets, strict=True):
        past = decoder.start(Vectors(values[None, mask], mask[None, mask]))
        pieces = decoder.spelling.spell(row[row != PAD].tolist())
        for last, piece in zip([START, *pieces], pieces, strict=False):
            expected -= decoder(torch.tensor([[last]]), past)[0, 0].log_softmax(0)[piece]
    torch.testing.assert_close(decoder.negative_log_likelihood(MEMORY, targets), expected)


@pytest.mark.parametrize("search", [{"generate.length_penalty": 2}, {"generate.draws": 8}])
def test_the_decoding_options_count_words_and_no_report_depends_on_its_batch(network, search):
    options = {
        "generate.ban_ngrams": 2,
        "generate.ban_placeholders": True,
        "generate.min_tokens": 5,
    }
    net = network(search | options | {"text.max_tokens": 7})
    found = net.decoder.search(MEMORY, net.config.generate)
    for row, words in enumerate(found):
        alone = Vectors(MEMORY.values[row : row + 1], MEMORY.mask[row : row + 1])
        assert net.decoder.search(alone, net.config.generate) == [words]
        pairs = list(pairwise(words))
        assert len(set(pairs)) == len(pairs) and len(words) <= 6
        assert not {UNKNOWN, *WORDS.ids(["xxxx"])} & set(words)
    assert "generate.draws" in search or max(map(len, found)) == 6


def test_cues_are_stated_first_and_attention_sums_to_one(network):
    net = network({"text.cues": True, "loss.label": 1, "generate.length_penalty": 2})
    cues = [{"Edema": {}}, {}, {"Cardiomegaly": {}}]
    written = net.decoder.write(MEMORY, net.config.generate, cues)
    assert [one.tokens[0] >= len(WORDS) for one in written] == [True, False, True]
    tokens = [len(WORDS), *WORDS.ids(["aorta", "lungs", "."])]
    weights = net.decoder.attention(Vectors(MEMORY.values[:1], MEMORY.mask[:1]), tokens)
    torch.testing.assert_close(weights.sum(dim=1), torch.ones(3))


@pytest.mark.parametrize(
    ("tune", "mark"), [("lora", "lora_A"), ("all", "c_attn.weight"), ("none", "")]
)
def test_a_checkpoint_holds_just_what_is_trained(network, tmp_path, tune, mark):
    net = network({"decoder.tune": tune})
    pretrained = net.decoder.pretrained_parameters()
    for weight in pretrained:
        weight.data += 0.1 * torch.randn_like(weight)
    (own,) = (o for o in net.stages()[-1].objectives if o.parameters[0] is pretrained[0])
    assert own.learning_rate == (5e-5 if tune == "all" else 2e-3)
    inside = [name for name in read_weights(saved(net, tmp_path)) if ".transformer." in name]
    assert any(mark in name for name in inside) == bool(mark)
    assert any("wte" in name for name in inside) == (tune == "all")
    loaded = Checkpoint.load(tmp_path).network.eval()
    targets = torch.tensor([[6, 10, END]] * 3)
    assert loaded.decoder.loss(MEMORY, targets) == net.decoder.loss(MEMORY, targets)


def test_a_changed_or_missing_language_model_is_named(tiny_config, tmp_path):
    folder = save_language_model(tmp_path / "lm")
    saved(build_network(tiny_config({"decoder.weights": str(folder)}), WORDS), tmp_path)
    save_language_model(folder, seed=1)
    with pytest.raises(InputError, match="is not the one that this model was trained with"):
        Checkpoint.load(tmp_path)
    (folder / "tokenizer.json").unlink()
    with pytest.raises(InputError, match="tokenizer"):
        Checkpoint.load(tmp_path)
    shutil.rmtree(folder)
    with pytest.raises(InputError, match="there is no such folder"):
        Checkpoint.load(tmp_path)


def test_a_model_that_is_not_causal_is_refused(tiny_config, tmp_path):
    config = tiny_config({"decoder.weights": str(save_language_model(tmp_path, "bert"))})
    with pytest.raises(InputError, match="cannot write token by token"):
        build_network(config, WORDS)
