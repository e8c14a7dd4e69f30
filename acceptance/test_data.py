"""Checks of the readers that need real data or a real model."""

import polars as pl
import pytest

from acceptance.common import SHARED
from medcycle.harness.plan.data_flags import read_data_set
from medcycle.model.data.corpus.translations import load_translator, translate_reports
from medcycle.model.data.images.views import frontal_scores, seen_view


@pytest.mark.skipif(not (SHARED / "iu_openi").exists(), reason="needs IU X-ray in two forms")
def test_the_three_real_iu_forms_agree(tmp_path):
    """iu_xray is Kaggle's form with annotation.json, and iu_openi holds NLMCXR_reports.tgz."""
    folders = [SHARED / "iu_xray", SHARED / "iu_openi", tmp_path / "r2gen"]
    folders[2].mkdir()
    (folders[2] / "annotation.json").write_bytes((folders[0] / "annotation.json").read_bytes())
    kaggle, open_i, r2gen = (read_data_set([folder], tmp_path).table for folder in folders)

    def facts(table, *columns):
        return set(table.select("study", *columns).rows())

    assert [len(facts(table)) for table in (kaggle, open_i, r2gen)] == [3851, 3955, 2955]
    assert facts(kaggle, "report", "labels", "image") <= facts(open_i, "report", "labels", "image")
    in_a_split = kaggle.filter(pl.col("split") != "extra")
    assert facts(r2gen, "report", "id", "split") == facts(in_a_split, "report", "id", "split")


def with_seen_views(images):
    scores = pl.Series(frontal_scores(images["path"].to_list()), dtype=pl.Float64)
    return images.with_columns(score=scores).with_columns(seen=seen_view(pl.col("score"), "study"))


@pytest.mark.skipif(not (SHARED / "nih_more").exists(), reason="needs IU X-ray and NIH's images")
def test_the_pixels_tell_the_views_of_real_images(tmp_path):
    """Uses odd ids alone, since the rule was chosen on even ones. `-s` prints the counts."""
    odd = (pl.col("path") != "") & pl.col("patient").str.contains("[13579]$")
    iu, nih = (
        with_seen_views(read_data_set([SHARED / name], tmp_path).table.filter(odd))
        for name in ("iu_xray", "nih_more")
    )
    frontal = pl.col("view") == "frontal"
    groups = {
        "IU X-ray": iu,
        "its studies of one image": iu.filter(pl.len().over("study") == 1),
        "its studies with several frontals": iu.filter(frontal.sum().over("study") > 1),
        "NIH": nih,
        "its images with a finding": nih.filter(pl.col("labels") != ""),
    }
    missed = {}
    for name, images in groups.items():
        for (view,), rows in images.sort("view").group_by("view", maintain_order=True):
            wrong = rows["seen"].ne_missing(view)
            missed[name, view] = wrong.mean()
            print(f"{name}: {wrong.sum()} of {len(rows)} {view} images are missed")
    assert max(missed["IU X-ray", "lateral"], missed["IU X-ray", "frontal"]) < 0.01
    assert missed["NIH", "frontal"] < 0.01


def test_a_model_from_the_hub_translates(tmp_path):
    translate = load_translator("google/flan-t5-small", "Translate Spanish to English: ")
    reports = ["el corazón es normal . no hay fractura .", "el corazón es normal ."]
    english = translate_reports(reports, translate, tmp_path / "journal", 2)
    print(english)
    assert "normal" in english[reports[1]] and "corazón" not in english[reports[1]]
    assert english[reports[0]].startswith(english[reports[1]])
