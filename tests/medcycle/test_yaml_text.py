import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from medcycle import InputError
from medcycle.harness.plan.settings import Layers
from medcycle.harness.plan.space import load_space
from medcycle.yaml_text import read_yaml

LAUGHS = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
CHAIN = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    file = tmp_path_factory.mktemp("yaml") / "mine.yaml"

    def save(text):
        file.write_text(text)
        return file

    return save


@pytest.mark.parametrize("names", [("1.1", "1.10"), ("on", "off"), ("010", "8"), ("null", "1e3")])
def test_names_stay_as_typed(saved, names):
    first, second = names
    text = f"title: {second}\narms:\n  {second}: {{}}\n  {first}: {{start_from: {second}}}"
    space = load_space(str(saved(text)))[1]
    assert [(name, arm.start_from) for name, arm in space.all_arms().items()] == [
        (second, None),
        (first, second),
    ]
    assert space.title == second


def test_settings_are_decimal_and_yes_and_off_are_switches(saved):
    text = "set: {train.epochs: 012, seed: 077, train.amsgrad: off, decoder.rescale: yes}\n"
    config = Layers([load_space(str(saved(text + "arms: {a: {}}")))[1].set]).config({})
    assert (config.train.epochs, config.seed) == (12, 77)
    assert (config.train.amsgrad, config.decoder.rescale) == (False, True)


def test_a_merged_mapping_can_be_overridden(saved):
    found = read_yaml(saved("a: &a {x: 1, on: 2}\nb: {<<: *a, x: 3}"))
    assert found["b"] == {"x": 3, "on": 2}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param(LAUGHS, "more than 200,000 values", id="laughs"),
        pytest.param(CHAIN, "20 levels", id="chain"),
        pytest.param("a: " + "[" * 50_000, "nested more than 20", id="deep"),
        pytest.param("#" * 2_000_000, "longer than", id="long"),
        ("set: &x {a: {b: *x}}", r"\*x stands inside itself"),
        ("seeds: 1\ntitle:\xa0A\ntest: no", "line 2: a no-break space"),
        ("[a]: 1", "plain text"),
        ("a: 1\n'a': 2", "line 2: 'a' is repeated"),
        ("a: !!int [1]", "mine.yaml"),
        ("a: !!bool maybe", "maybe"),
        ("hours: 1:30\nsearch: {loss.cm: {low: 1, high: 2}}", "hours: Input should be a valid"),
    ],
)
def test_what_cannot_be_meant_is_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        load_space(str(saved(text)))


WORDS = st.text("ab01.: #yesno-", max_size=4)
SCALARS = st.booleans() | st.integers() | st.floats(allow_nan=False) | WORDS
TREES = st.recursive(SCALARS, lambda x: st.lists(x) | st.dictionaries(WORDS, x), max_leaves=8)


@given(content=st.dictionaries(WORDS, TREES, max_size=3))
def test_what_a_library_wrote_reads_back(saved, content):
    assert read_yaml(saved(yaml.safe_dump(content))) == content
