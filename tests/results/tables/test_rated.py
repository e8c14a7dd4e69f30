"""A reading study, from the draw to the raters' agreement."""

import json

import numpy as np
import polars as pl
import pytest

from medcycle.errors import InputError
from medcycle.results.reading import reading_page
from medcycle.results.tables.cases import cases_frame
from medcycle.results.tables.rated import agreement, rating_tables
from medcycle.results.tables.ratings import CaseDraw, blind_sheet
from medcycle.results.tables.table import Column

NAMES = ["s/good-seed0", "s/poor-seed0"]


@pytest.fixture
def study(runs):
    sweep = runs.sweep("s", {"good": {}, "poor": {}})
    runs.trial(sweep, "good", 0.9)
    runs.trial(sweep, "poor", 0.1)
    return runs


def test_alpha_is_that_of_krippendorffs_worked_example():
    raters = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    units = [[int(x) for x in unit if x != "."] for unit in zip(*raters, strict=True)]
    assert agreement(units, are_counts=False) == pytest.approx(0.743, abs=5e-4)
    assert agreement(units, are_counts=True) == pytest.approx(0.849, abs=5e-4)
    assert agreement([[1], [2]], False) is agreement([[1, 1]], False) is None


@pytest.mark.parametrize(("share", "abnormal"), [(1, 10), (0.3, 3)])
def test_the_draw_has_the_share_of_abnormal_cases_that_was_asked(study, share, abnormal):
    items = json.loads(blind_sheet(study, NAMES, CaseDraw(None, 10, 0, share)).key)["items"]
    drawn = cases_frame(study, NAMES[0], None, {}).filter(
        pl.col("id").is_in([item["case"] for item in items.values()])
    )
    assert (len(drawn), (drawn["found"] + drawn["missed"] != "").sum()) == (10, abnormal)
    with pytest.raises(InputError, match="Lower --cases"):
        blind_sheet(study, NAMES, CaseDraw(None, 200, 0, share))


def test_the_page_shows_images_and_gives_no_run_or_case_away(study):
    sheet = blind_sheet(study, NAMES, CaseDraw(None, 3, 0))._replace(images=["case1.png", "", ""])
    page, lacking = reading_page(sheet, "r", lambda _: np.zeros((9, 9), np.uint8))
    assert (page.count("data:image/jpeg"), lacking) == (1, 2)
    assert not [word for word in ("good", "poor", "case1") if word in page]


def test_errors_are_counted_for_the_run_that_made_them(study, tmp_path):
    sheet = blind_sheet(study, NAMES, CaseDraw(None, 8, 0))
    (key := tmp_path / "key.json").write_text(sheet.key)
    firsts = pl.Series([item["first"] for item in json.loads(sheet.key)["items"].values()])
    filled = sheet.rows.with_columns(
        faithfulness=firsts.clone().scatter(0, "tie"),
        significant_a=3 * (firsts == "b").cast(int),
        significant_b=3 * (firsts == "a").cast(int),
    )
    files = [tmp_path / "one.csv", tmp_path / "two.csv"]
    for file in files:
        filled.write_csv(file)
    wins, errors = rating_tables(files, [key], "t")
    group = " vs. ".join(NAMES)
    assert wins.rows[0].cells[Column(group, "Win")].mean == 87.5
    assert [errors.rows[0].cells[Column(group, name)].mean for name in NAMES] == [0, 3]
    assert wins.rows[0].labels == errors.rows[0].labels == {"ratings": 16, "agreement": 1}
    filled.with_columns(significant_a=pl.lit("some")).write_csv(files[0])
    with pytest.raises(InputError, match="not a whole number"):
        rating_tables(files, [key], "t")
