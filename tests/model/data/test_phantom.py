from collections import Counter

import numpy as np
import pytest

from medcycle.harness.plan.data_flags import Sources, read_corpus
from medcycle.model.data import phantom
from medcycle.model.data.findings import Finding
from medcycle.model.data.phantom import FINDINGS, SPLIT_SIZES, describe, draw, phantom_findings
from medcycle.model.data.text.pseudo_reports import pseudo_report
from medcycle.model.files import digest
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import OBSERVATIONS, POSITIVE
from medcycle.model.scoring.cleaning import clean_report

OBSERVATION_OF = {
    **{name: name.title() for name in FINDINGS},
    **{"nodule": "Lung Lesion", "pulmonary edema": "Edema"},
    "catheters, indwelling": "Support Devices",
}


def studies(split):
    return [f"{split}-{number:04}" for number in range(SPLIT_SIZES[split])]


def test_the_set_is_frozen():
    """A change here makes every recorded phantom score incomparable: it needs a new VERSION."""
    reports = [describe(phantom_findings(s), s) for split in SPLIT_SIZES for s in studies(split)]
    images = np.array([draw(phantom_findings(s), s) for s in studies("test")[:40]])
    assert (phantom.VERSION, digest(reports)) == (1, "535774f635715655")
    assert [images.mean(), images.std()] == pytest.approx([110.682, 54.684], abs=0.002)


@pytest.mark.parametrize("split", SPLIT_SIZES)
def test_each_finding_is_in_15_to_30_percent_of_studies(split):
    counts = Counter(f.name for study in studies(split) for f in phantom_findings(study))
    assert len(counts) >= 6
    assert all(0.15 <= count / SPLIT_SIZES[split] <= 0.30 for count in counts.values()), counts


@pytest.mark.parametrize("write", [describe, pseudo_report])
@pytest.mark.parametrize("clean", [str, clean_report])
def test_the_labeller_reads_the_true_findings_from_the_text(write, clean):
    truth = [phantom_findings(study) for study in studies("test")]
    texts = [clean(write(findings, str(i))) for i, findings in enumerate(truth)]
    for text, findings, labels in zip(texts, truth, load_labeller().label(texts), strict=True):
        read = {OBSERVATIONS[i] for i in np.flatnonzero(labels == POSITIVE)} - {"No Finding"}
        assert read == {OBSERVATION_OF[finding.name] for finding in findings}, text


@pytest.mark.parametrize("name", ["pleural effusion", "pneumothorax", "consolidation", "nodule"])
def test_a_left_finding_is_on_the_viewers_right_and_grows_with_its_grade(name):
    def film(*qualifiers):
        return np.mean([draw([Finding(name, qualifiers)], seed) for seed in "abcdef"], axis=0)

    denser = -1 if name == "pneumothorax" else 1
    for other in [film("right", "large"), film("left", "small")]:
        assert denser * (film("left", "large") - other)[:, 64:].mean() > 0.05


def test_it_is_drawn_once_and_its_parts_share_no_study(tmp_path, monkeypatch):
    monkeypatch.setattr(phantom, "SPLIT_SIZES", {"train": 10, "val": 3, "test": 3})
    corpus = read_corpus(Sources(), tmp_path)
    monkeypatch.setattr(phantom, "draw", pytest.fail)
    assert read_corpus(Sources(), tmp_path).fingerprint == corpus.fingerprint
    names = [*corpus.image_sources["phantom"].table["study"], *corpus.main_reports.table["study"]]
    assert set(corpus.pair_rows["study"]) == set(names[:5])
    names += [case.id for case in (*corpus.val.cases, *corpus.tests[0].cases)]
    assert (corpus.image_count, len(names), len(set(names))) == (5, 16, 16)
    assert corpus.synthetic and "synthetic" in corpus.description
