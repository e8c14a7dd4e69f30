"""The parts of recipe `grounded`, together, on an invented data set."""

import numpy as np
import pytest
import torch

from medcycle.harness.plan.data_flags import Sources, read_corpus
from medcycle.harness.plan.settings import Layers, settings_in
from medcycle.model.data.inputs import Inputs
from medcycle.model.data.texts import plain
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import POSITIVE
from medcycle.model.methods import build_network, prepare
from medcycle.model.training.loop_state import LoopState
from tests.invented import vocabulary_of


def test_plain_text_has_no_comparison_placeholder_or_rare_word():
    report = "Stable heart. The XXXX are intact. No effusion. A rare word. Lungs clear"
    words = vocabulary_of([report.replace("rare", "")], 1)
    assert plain(report, words) == "no effusion. lungs clear."
    assert plain("Stable heart.", words) == "Stable heart."


@pytest.fixture(scope="module")
def inputs(invented_iu, tmp_path_factory):
    cache = tmp_path_factory.mktemp("grounded")
    corpus = read_corpus(Sources(data=invented_iu), cache)
    layers = Layers([settings_in("preset", "smoke"), settings_in("recipe", "grounded")])
    return lambda changes: Inputs(corpus, layers.config(changes), cache)


BRIEF = {"decoder.language_epochs": 2, "train.epochs": 1, "generate.draws": 8}
BRIEF |= {"cues.normal_recall": 0, "train.log_every": 1}


def started(given):
    torch.manual_seed(0)
    network = build_network(given.config, len(given.vocabulary))
    return network, prepare(given, network)


def test_even_a_raw_decoder_states_what_compose_states(inputs):
    given, other = inputs(BRIEF), inputs({"method": "compose", "classifier.normal_recall": 0})
    stated = []
    for one in (other, given):
        network, prepared = started(one)
        list(network.learn(prepared, dict, LoopState()))
        reports = network.reports(one.case_column(one.corpus.val), one.vocabulary)
        stated.append(load_labeller().label(reports)[:, 1:] == POSITIVE)
    np.testing.assert_array_equal(*stated)
    assert stated[0].any()


def test_language_comes_first_trains_the_decoder_alone_and_resumes_exactly(inputs, tmp_path):
    network, prepared = started(inputs(BRIEF))
    before, state = {k: v.clone() for k, v in network.state_dict().items()}, LoopState()
    steps = network.learn(prepared, dict, state)
    assert [*next(steps).losses] == ["language"]
    state.save(network, tmp_path / "last")
    after = network.state_dict()
    assert torch.equal(before["patches.0.weight"], after["patches.0.weight"])
    assert not torch.equal(before["decoder.output.bias"], after["decoder.output.bias"])
    *_, last = steps
    resumed, prepared = started(inputs(BRIEF))
    *_, again = resumed.learn(prepared, dict, LoopState.load(resumed, tmp_path / "last"))
    assert again == last and "cm" in last.losses
    torch.testing.assert_close(resumed.state_dict(), network.state_dict(), rtol=0, atol=0)
