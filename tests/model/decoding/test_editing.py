import numpy as np
import pytest
import torch

from medcycle.model.config.trial import GenerateSettings
from medcycle.model.data.text.vocabulary import Vocabulary, sentences_of
from medcycle.model.decoding.decoder import drop_sentences
from medcycle.model.methods import build_network
from medcycle.model.networks.tokens import END, UNKNOWN

WORDS = Vocabulary([".", "a", "b", "c", "xxxx", "___", "xxxxday"])


@pytest.mark.parametrize(
    ("option", "report", "left"),
    [
        ("drop_repeats", "a b . c . a b . a", "a b . c ."),
        ("drop_repeats", "a b . a .", "a b . a ."),
        ("drop_repeats", "ab . a", "ab . a"),
        ("drop_repeats", "", ""),
        ("drop_broken", "no edema . the heart is", "no edema ."),
        ("drop_broken", "normal in size in size . no edema .", "no edema ."),
        ("drop_broken", "there is no . no edema .", "no edema ."),
        ("drop_contradictions", "mild edema . no edema . no mass .", "mild edema . no mass ."),
        ("drop_contradictions", "the lungs are clear . left opacity .", "the lungs are clear ."),
    ],
)
def test_sentences_go_only_if_asked(option, report, left):
    assert (
        " ".join(drop_sentences(sentences_of(report), GenerateSettings(**{option: True}))) == left
    )
    assert " ".join(drop_sentences(sentences_of(report), GenerateSettings())) == report


@pytest.fixture(params=[1, 3])
def written(tiny_config, request):
    """The tokens of a decoder that likes some tokens far more than the rest."""

    def write(liked, changes):
        torch.manual_seed(0)
        config = tiny_config({"generate.beam_size": request.param} | changes)
        network = build_network(config, WORDS)
        network.decoder.output.bias.data[END] = -20
        network.decoder.output.bias.data[liked] = 20
        return network.write(np.zeros((1, 32, 32), np.uint8))[0].tokens

    return write


def test_no_placeholder_is_written(written):
    marks = [UNKNOWN, *WORDS.ids(["xxxx", "___", "xxxxday"])]
    assert set(written(marks, {})) <= set(marks)
    tokens = written(marks, {"generate.ban_placeholders": True})
    assert len(tokens) == 11 and set(tokens).isdisjoint(marks)


@pytest.mark.parametrize("n", [2, 3, 5])
def test_no_run_is_written_twice_but_shorter_ones_are(written, n):
    tokens = written(WORDS.ids(["a"]), {"generate.ban_ngrams": n})
    runs, shorter = ([tuple(tokens[i : i + k]) for i in range(12 - k)] for k in (n, n - 1))
    assert len(set(runs)) == len(runs) and len(set(shorter)) < len(shorter)
