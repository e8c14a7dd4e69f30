import json
import re

import numpy as np
import polars as pl
import pytest

from medcycle.errors import InputError
from medcycle.model.labels.schema import FINDINGS
from medcycle.results import store
from medcycle.results.recorded.sweeps import choose_sweeps
from medcycle.results.report import build_page
from medcycle.results.tables.cases import cases_frame
from medcycle.results.tables.measurements import Measurements
from medcycle.results.tables.summary import summary
from medcycle.tabular import csv_text
from tests.invented_runs import InventedStore


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    monkeypatch.setattr("medcycle.results.report.sweep_plots", lambda _: [])


def page_of(runs, read=None, **options):
    sweeps = [Measurements(one) for one in choose_sweeps(runs)]
    page, sensitive = build_page(sweeps, read, **{"patient_data": True} | options)
    return page, json.loads(re.search('id="data">(.*?)</script>', page)[1]), sensitive


def edit_reports(runs, run, **columns):
    key = (run.id, store.reports_file("iu_xray"))
    runs.files[key] = csv_text(pl.read_csv(runs.files[key]).with_columns(**columns)).encode()


@pytest.mark.parametrize("allowed", [True, False])
@pytest.mark.parametrize("test_set", ["phantom", "iu_xray"])
def test_the_test_set_decides_what_is_patient_data(test_set, allowed):
    runs = InventedStore({test_set: 12})
    runs.trial(runs.sweep("s", {"a": {}}, tags={store.SYNTHETIC: "true"}), "a", 0.5)
    page, data, sensitive = page_of(runs, patient_data=allowed)
    assert sensitive == ("holds patient data" in page) == (allowed and test_set == "iu_xray")
    assert ("case11" in page) == bool(data["sentences"]) == (allowed or test_set == "phantom")
    assert sum(data["sets"][0]["runs"][0]["counts"]["found"]) > 0


def test_the_counts_are_those_of_the_scores_and_of_the_cases_command(runs):
    sweep = runs.sweep("s", {"a": {}, "b": {}})
    runs.trial(sweep, "a", 0.2)
    run = runs.trial(sweep, "b", 0.6)
    (cases,) = page_of(runs)[1]["sets"]
    assert [one["name"] for one in cases["runs"]] == ["b-seed0", "a-seed0"], "the winner first"
    column = FINDINGS.index("Pleural Effusion")
    counts = {kind: x[column] for kind, x in cases["runs"][0]["counts"].items()}
    support, predicted = (
        run.metrics[f"test/iu_xray/pleural_effusion_{x}"] for x in ("support", "predicted")
    )
    assert (counts["found"] + counts["missed"], counts["found"] + counts["invented"]) == (
        support,
        predicted,
    )
    for kind, count in counts.items():
        frame = cases_frame(runs, "s/b-seed0", None, {kind: ["pleural_effusion"]})
        in_page = [
            i for i, x in zip(cases["ids"], cases["runs"][0][kind], strict=True) if x >> column & 1
        ]
        assert (frame["id"].to_list(), len(frame) == count > 0) == (in_page, True)
        assert frame[kind].str.contains("Pleural Effusion").all()
    both = cases_frame(runs, "s/b-seed0", None, {"missed": ["any"], "invented": ["ANY"]})
    assert len(both) and "" not in [*both["missed"], *both["invented"]]
    with pytest.raises(InputError, match="Did you mean 'Pleural Effusion'"):
        cases_frame(runs, "s/b-seed0", None, {"missed": ["plural effusion"]})


def test_a_report_stays_text_and_the_rarest_errors_get_the_images(runs):
    run = runs.trial(runs.sweep("s", {"a": {}}), "a", 0.8)
    hostile = "</script><img src=x onerror=alert(1)><!--"
    edit_reports(runs, run, report=pl.lit(hostile), image=pl.col("id"))
    page, data, _ = page_of(runs, lambda _: np.zeros((900, 600), np.uint8), most_images=4)
    assert hostile in "".join(data["sentences"]) and "<img src=x" not in page
    (cases,) = data["sets"]
    errors = np.add(cases["runs"][0]["missed"], cases["runs"][0]["invented"])
    embedded = [row for row, image in enumerate(cases["images"]) if image is not None]
    assert (len(embedded), data["wanted"], errors[embedded].all()) == (4, 60, True)


def test_withheld_reports_are_found_on_this_machine(runs, tmp_path):
    run = runs.trial(runs.sweep("s", {"a": {}}), "a", 0.5)
    text = runs.files.pop((run.id, name := store.reports_file("iu_xray")))
    run.tags[store.WITHHELD] = str(tmp_path)
    assert "reports" not in page_of(runs)[1]["sets"][0]["runs"][0]
    with pytest.raises(InputError, match="holds no such cases"):
        cases_frame(runs, "s", None, {})
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_bytes(text)
    assert len(page_of(runs)[1]["sets"][0]["runs"][0]["reports"]) == 60


def test_the_first_sentences_name_broken_reports_and_what_was_never_detected(runs):
    run = runs.trial(runs.sweep("s", {"a": {}}), "a", 1)
    run.metrics["test/iu_xray/broken_share"] = 1
    runs.files[run.id, store.VAL_STATISTICS] = runs.files[run.id, "test/iu_xray/statistics.npz"]
    said = summary(Measurements(*choose_sweeps(runs)))
    assert ". Its reports are poor: 100% broken. Its test" in said
    never = said.partition("never detected")[2]
    assert "pneumonia" in never and "effusion" not in never
