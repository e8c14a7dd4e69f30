"""Labels as observations: for sampling and for real sentences."""

from itertools import islice

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from medcycle.model.data.corpus.phrases import phrases_for
from medcycle.model.data.findings import Finding
from medcycle.model.data.phantom import describe, phantom_findings
from medcycle.model.data.streams import Stream
from medcycle.model.data.text.observations import observed, sampling_probabilities
from medcycle.model.data.text.pseudo_reports import SentenceBank
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import OBSERVATIONS, POSITIVE

REPORTS = [describe(phantom_findings(f"r {n}"), str(n)) for n in range(80)]
PHRASES = phrases_for("chexpert", None)
BANK = SentenceBank(REPORTS, PHRASES)


def flags(*rows):
    return np.array([[name in row for name in OBSERVATIONS] for row in rows])


def test_a_schema_without_a_map_is_read_from_its_pseudo_report():
    rows = [[Finding("cardiomegaly"), Finding("hernia")], [Finding("nodule")]]
    expected = flags(["Cardiomegaly"], ["Lung Lesion"])
    np.testing.assert_array_equal(observed(rows, "nih", PHRASES)[:, 1:], expected[:, 1:])


def test_a_row_is_drawn_by_its_rarest_finding_and_never_twice_in_a_batch():
    rows = flags(*[["No Finding"]] * 16, *[["Edema"]] * 3, ["Edema", "Fracture"])
    weights = sampling_probabilities(rows, 0.5)
    np.testing.assert_allclose(weights / weights[0], [1] * 16 + [2] * 3 + [4])
    batches = np.array(list(islice(Stream({"x": rows}, weights).draws(2, [0]), 2000)))
    assert (batches[:, 0] != batches[:, 1]).all()
    assert (batches == 19).sum() > 3 * (batches < 16).sum() / 16


@given(st.sets(st.sampled_from(OBSERVATIONS[1:]), max_size=4), st.text(max_size=3))
def test_real_sentences_state_the_findings_and_no_others(present, seed):
    (wanted,) = flags(present)
    (labels,) = load_labeller().label([BANK.say(wanted, seed)])
    np.testing.assert_array_equal(labels[1:] == POSITIVE, wanted[1:])


def test_their_words_are_the_training_reports_own():
    said = {BANK.say(flags(["Pneumothorax"])[0], str(seed)) for seed in range(10)}
    assert len(said) > 5
    assert all(part in " ".join(REPORTS) for text in said for part in text.split(". "))
