from dataclasses import replace

import numpy as np
import pytest
import torch

from medcycle.errors import InputError
from medcycle.harness.plan.data_flags import Sources, read_corpus
from medcycle.model.methods import build_config
from medcycle.model.scoring.cleaning import clean_report
from medcycle.model.training.loop import adam, train_step
from tests.prepared import Setup


@pytest.fixture(scope="module")
def inputs(invented_iu, tmp_path_factory, tiny_config):
    cache = tmp_path_factory.mktemp("pairs")
    corpus = read_corpus(Sources(data=invented_iu), cache)

    def build(method, share):
        shared = {k: v for k, v in tiny_config().flat().items() if k.startswith(SHARED)}
        own = {"bank.size": 4, "encoder.hidden": 16} if method == "kgae" else {}
        config = build_config(shared | own | {"method": method, "pairs.share": share})
        return Setup(corpus, config)

    return build


SHARED = ("image.", "network.", "text.")


@pytest.mark.parametrize("method", ["medcycle", "kgae"])
def test_pairs_add_a_last_stage_and_its_stream_and_nothing_else(inputs, method):
    (unpaired, few), (paired, more) = (inputs(method, share).started() for share in (0, 0.25))
    assert "pairs" not in few and more.keys() == few.keys() | {"pairs"}
    assert len(more["pairs"]) == 11  # of 41
    reading = [[list(s.streams) for s in network.stages()] for network in (unpaired, paired)]
    assert reading[1] == [*reading[0], ["pairs"]]
    torch.testing.assert_close(paired.state_dict(), unpaired.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("method", ["medcycle", "kgae"])
def test_fine_tuning_learns_each_images_own_report(inputs, method):
    given = inputs(method, 0.07)
    network, streams = given.started()
    stage, batch = network.stages()[-1], streams["pairs"].batch(np.arange(3), 64)
    optimisers = [adam(stage.objectives[0], given.config.train)]
    for _ in range(80):
        train_step(stage, optimisers, batch, rate=100)
    pairs = given.data().pairs
    expected = [" ".join(clean_report(text).split()[:11]) for text in pairs.texts]
    assert len(set(expected)) == 3
    assert network.reports(pairs.inputs) == expected


def test_shares_are_nested_training_studies_and_the_same_for_any_seed_and_method(inputs):
    def studies(given):
        pairs = given.selection.all_pairs.table[: len(given.data().pairs.texts)]
        assert pairs["report"].to_list() == given.data().pairs.texts
        return pairs["study"].to_list()

    few, more, every = (studies(inputs("kgae", share)) for share in (0.2, 0.6, 1))
    assert [len(set(studies)) for studies in (few, more, every)] == [9, 25, 41]
    assert few == more[:9] and more == every[:25]
    other = inputs("medcycle", 0.2)
    assert studies(replace(other, config=other.config.updated({"seed": 7}))) == few
    assert set(every) == {f"CXR{uid}" for uid in (*range(1, 41), 63)}  # none of val or test


def test_a_share_of_no_pairs_is_refused(inputs):
    def without_pairs(given):
        return replace(given, corpus=replace(given.corpus, pair_rows=given.corpus.pair_rows[:0]))

    without_pairs(inputs("medcycle", 0)).check()
    with pytest.raises(InputError, match="needs pairs"):
        without_pairs(inputs("medcycle", 0.2)).check()


def test_medcycle_cannot_say_in_words_what_it_attended_to(inputs):
    given = inputs("medcycle", 0)
    assert given.started()[0].attended(given.data().images.inputs) is None
