import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from medcycle.errors import InputError
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.decoding.search import TEMPERATURE, most_typical, sample
from medcycle.model.methods import build_network
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.tokens import END

WORDS = Vocabulary([".", *"abcdefgh", "xxxx"])
A, B, C = WORDS.ids("abc")
CUE = len(WORDS)


@pytest.fixture
def drawn(tiny_config):
    """Reports of at most 11 tokens, from a decoder that always gives these probabilities."""

    def draw(probabilities, count=50, least=0):
        decoder = build_network(tiny_config(), WORDS).decoder.eval()
        decoder.output.weight.data.zero_()
        decoder.output.bias.data.fill_(-50)
        decoder.output.bias.data[[*probabilities]] = torch.tensor([*probabilities.values()]).log()
        memory = Vectors(torch.ones(1, 2, 16), torch.ones(1, 2, dtype=torch.bool))
        return sample(decoder, memory, count, least)[0]

    return draw


def test_words_are_drawn_by_their_tempered_probabilities_and_rare_ones_never(drawn):
    words = np.ravel(drawn({A: 0.7, B: 0.296, C: 0.004}, count=1000))
    odds = (0.7 / 0.296) ** (1 / TEMPERATURE)
    assert set(words) == {A, B}
    assert np.mean(words == A) == pytest.approx(odds / (1 + odds), abs=0.015)


def test_a_draw_goes_on_only_while_it_has_a_likely_word(drawn):
    assert min(map(len, drawn({END: 0.9, A: 0.1}))) == 0
    assert min(map(len, drawn({END: 0.9, A: 0.1}, least=7))) == 7
    assert max(map(len, drawn({END: 0.999, A: 0.001}, least=7))) == 0


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_an_image_gets_one_report_whatever_the_batch_and_bans_hold(tiny_config, device):
    torch.manual_seed(0)
    config = tiny_config({"generate.draws": 64, "generate.ban_placeholders": True})
    network = build_network(config, WORDS).to(device)
    network.patches[0].weight.data *= 300  # else every image gets the same report
    network.decoder.output.bias.data[WORDS.ids(["xxxx", "a", "b", "."])] = 5
    images = np.random.default_rng(0).integers(256, size=(6, 32, 32), dtype=np.uint8)
    reports = network.reports(images)
    assert reports[::-1] == network.reports(images[::-1].copy())
    assert all(reports) and "xxxx" not in "".join(reports)


def typical(reports, least=0):
    return WORDS.decode(most_typical([WORDS.ids(text.split()) for text in reports], WORDS, least))


def test_the_typical_report_wins_over_the_commonest():
    middle = "a b c . d e f ."
    others = ["a b c . g h .", "a b c . h g .", "h h . d e f .", "g g . d e f ."]
    assert typical(["f a h c .", "f a h c .", middle, *others]) == middle


def test_a_longer_report_wins_if_one_is_asked_for():
    reports = ["a b c ."] * 6 + ["a b c . d e ."] * 2
    assert (typical(reports), typical(reports, least=7)) == (reports[0], reports[-1])


def test_a_fragment_and_a_sentence_that_no_other_draw_supports_go_but_their_cues_stay():
    assert typical(["a b . c . d e f .", "a b . c . d e g ."]) == "a b ."
    assert most_typical([[CUE, A, B], [CUE, B, A]], WORDS, 0) == [CUE]


@given(st.lists(st.lists(st.sampled_from([A, B, CUE, *WORDS.ids(".")]), max_size=9), min_size=1))
def test_the_choice_is_part_of_one_draw_with_all_its_cues(drawn):
    chosen = most_typical(drawn, WORDS, 5)
    alike = [iter(one) for one in drawn if one.count(CUE) == chosen.count(CUE)]
    assert any(all(token in one for token in chosen) for one in alike)


def test_too_few_draws_are_refused(tiny_config):
    with pytest.raises(InputError, match="at least 8"):
        tiny_config({"generate.draws": 2})
