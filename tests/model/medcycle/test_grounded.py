"""The parts of recipe `grounded`, together, on an invented data set."""

import re

import numpy as np
import pytest
import torch

from medcycle.harness.plan.data_flags import Sources, read_corpus
from medcycle.harness.plan.settings import Layers, settings_in
from medcycle.model.compose import cues
from medcycle.model.compose.editor import lexicon
from medcycle.model.data import phantom
from medcycle.model.data.text.tokens import plain_sentences
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import POSITIVE
from medcycle.model.training.loop_state import LoopState
from tests.invented import vocabulary_of
from tests.prepared import Setup


def test_plain_text_has_no_comparison_placeholder_or_rare_word():
    report = "Stable heart. The XXXX are intact. No effusion. A rare word. Lungs clear"
    words = vocabulary_of([report.replace("rare", "")], 1)
    assert plain_sentences(report, words) == "no effusion. lungs clear."
    assert plain_sentences("Stable heart.", words) == "Stable heart."


@pytest.fixture(scope="module")
def inputs(invented_iu, tmp_path_factory):
    cache = tmp_path_factory.mktemp("grounded")
    corpus = read_corpus(Sources(data=invented_iu), cache)
    layers = Layers([settings_in("preset", "smoke"), settings_in("recipe", "grounded")])
    return lambda changes: Setup(corpus, layers.config(changes))


BRIEF = {"decoder.language_epochs": 2, "train.epochs": 1, "generate.draws": 8}
BRIEF |= {"cues.normal_recall": 0, "train.log_every": 1}


def test_even_a_raw_decoder_states_what_compose_states(inputs):
    given, other = inputs(BRIEF), inputs({"method": "compose", "classifier.normal_recall": 0})
    stated = []
    for one in (other, given):
        network, prepared = one.started()
        list(network.learn(prepared, dict, LoopState()))
        reports = network.reports(one.images_of(one.corpus.val))
        stated.append(load_labeller().label(reports)[:, 1:] == POSITIVE)
    np.testing.assert_array_equal(*stated)
    assert stated[0].any()


def test_language_comes_first_trains_the_decoder_alone_and_resumes_exactly(inputs, tmp_path):
    network, prepared = inputs(BRIEF).started()
    before, state = {k: v.clone() for k, v in network.state_dict().items()}, LoopState()
    steps = network.learn(prepared, dict, state)
    assert [*next(steps).losses] == ["language"]
    state.save(network, tmp_path / "last")
    after = network.state_dict()
    assert torch.equal(before["patches.0.weight"], after["patches.0.weight"])
    assert not torch.equal(before["decoder.output.bias"], after["decoder.output.bias"])
    *_, last = steps
    resumed, prepared = inputs(BRIEF).started()
    *_, again = resumed.learn(prepared, dict, LoopState.load(resumed, tmp_path / "last"))
    assert again == last and "cm" in last.losses
    torch.testing.assert_close(resumed.state_dict(), network.state_dict(), rtol=0, atol=0)


def test_every_detail_of_the_lexicon_has_a_column():
    known = {(group, word) for group, own in lexicon().details.items() for word in own.values()}
    assert set(cues.DETAILS) == known


def test_an_effusions_side_is_the_classifiers_and_an_older_model_states_none(tmp_path, monkeypatch):
    monkeypatch.setattr(phantom, "SPLIT_SIZES", {"train": 800, "val": 60, "test": 2})
    layers = Layers([settings_in("preset", "smoke"), settings_in("recipe", "grounded")])
    config = layers.config(BRIEF | {"decoder.language_epochs": 8, "train.learning_rate": 0.01})
    given = Setup(read_corpus(Sources(), tmp_path), config)
    network, prepared = given.started()
    list(network.learn(prepared, dict, LoopState()))

    def reports():
        return network.reports(given.images_of(given.corpus.val))

    sides = [
        (finding.qualifiers[0], side)
        for case, report in zip(given.corpus.val.cases, reports(), strict=True)
        for finding in phantom.phantom_findings(case.id)
        for sentence in report.split(" .")
        if finding.name == "pleural effusion" and re.search("effusion|fluid", sentence)
        for side in re.findall("left|right", sentence)
    ]
    assert set(sides) == {("left", "left"), ("right", "right")}

    network.load_state_dict({k: x for k, x in network.state_dict().items() if "detail" not in k})
    assert "effusion" in " ".join(reports())
    assert not re.search(r"\b(left|right|small|large|mild|moderate|severe)", " ".join(reports()))
