import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcycle.errors import InputError
from medcycle.model.methods import build_config


def test_the_defaults_are_the_papers_appendix_d():
    appendix = {
        **{"image.backbone": "resnet101", "image.frozen": False},
        **{"image.resize": 256, "image.crop": 224, "network.width": 512, "network.heads": 8},
        **{f"network.{part}_layers": 3 for part in ("image", "report", "decoder")},
        **{"decoder.local_dropout": 0.9, "contrast.temperature": 0.1, "generate.beam_size": 3},
        **{"loss.cm": 3, "loss.cyc": 1, "loss.adv": 0.25, "loss.ae": 1.5},
        **{"train.beta1": 0.9, "train.beta2": 0.98, "train.weight_decay": 5e-5},
        **{"train.learning_rate": 1e-4, "discriminator.learning_rate": 2e-4},
        "train.batch_size": 128,
    }
    assert appendix.items() <= build_config({}).flat().items()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"loss.cmm": 1}, "Unknown setting 'loss.cmm'. Did you mean 'loss.cm'"),
        ({"method": "medcicle"}, "Did you mean 'medcycle'"),
        ({"loss.cm": -1}, "loss.cm must be at least 0"),
        ({"loss.cm": "nan"}, "a finite number"),
        ({"loss.cm": "0,5"}, "a number"),
        ({"loss.cm": True}, "a number"),
        ({"loss.cm": [1, 2]}, "a single value"),
        ({"image.weights": None}, "a single value"),
        ({"train.epochs": 1.5}, "a whole number"),
        ({"image.frozen": "maybe"}, "true or false"),
        ({"decoder.trained_on": "both"}, "one of encoded, cycled"),
        ({"network.width": 100}, "multiple of network.heads"),
        ({"image.crop": 300}, "exceeds image.resize"),
        ({"image.weights": "none"}, "needs pretrained weights"),
        ({"decoder.use_global": False, "decoder.use_local": False}, "The decoder needs"),
        ({f"loss.{name}": 0 for name in ("cm", "cyc", "adv", "ae")}, "nothing to train"),
    ],
)
def test_a_bad_setting_is_refused_by_name(values, message):
    with pytest.raises(InputError, match=message):
        build_config(values)


@given(st.floats(1e-12, 1e6), st.integers(0, 2**32 - 1), st.booleans())
def test_a_configuration_survives_being_written_as_text(rate, seed, flag):
    config = build_config({"train.learning_rate": rate, "seed": seed, "train.amsgrad": flag})
    assert (config.train.learning_rate, config.seed, config.train.amsgrad) == (rate, seed, flag)
    assert build_config({name: str(value) for name, value in config.flat().items()}) == config


@pytest.mark.parametrize("method", ["kgae", "medrat", "r2gen_cmn", "compose"])
@pytest.mark.parametrize("stored", [True, False])
def test_every_method_accepts_the_settings_of_cues_that_releases_gave_it(method, stored):
    values = build_config({"method": method}).flat()
    older = {"text.cues": "false", "generate.state_cued": False, "generate.threshold": 0.3}
    assert build_config(values | older, stored=stored).flat() == values


@pytest.mark.parametrize(
    ("values", "name", "ignored"),
    [
        ({}, "generate.beam_size", False),
        ({"generate.draws": 8}, "generate.beam_size", True),
        ({"generate.draws": 8}, "generate.length_penalty", True),
        ({}, "generate.min_tokens", True),
        ({"generate.draws": 8}, "generate.min_tokens", False),
        ({}, "generate.threshold", False),
        ({"cues.classifier": "linear"}, "generate.threshold", True),
        ({"method": "kgae"}, "generate.threshold", True),
        ({}, "score.defect_limit", True),
        ({"method": "compose"}, "generate.drop_repeats", True),
        ({"method": "compose"}, "score.uncertain", False),
    ],
)
def test_a_configuration_knows_what_its_trained_model_ignores(values, name, ignored):
    assert build_config(values).ignores(name) == ignored
