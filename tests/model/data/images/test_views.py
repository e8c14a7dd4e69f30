import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

from tests.invented_export import Export, chest


def imported_views(cli, studies):
    """`studies` lists, for each study, its images as (pixels, ViewPosition)."""
    export = Export(Path("export")).add(range(len(studies)))
    for number, images in enumerate(studies):
        tags = export.images.pop(f"{number}/a")
        del export.images[f"{number}/b"]
        for name, (pixels, position) in enumerate(images):
            export.images[f"{number}/{name}"] = tags | {"pixels": pixels, "ViewPosition": position}
    done = cli("data", "import", *export.flags(), "--out", "t.csv")
    return pl.read_csv("t.csv")["view"].fill_null("").to_list(), done.stdout


@pytest.mark.parametrize(
    "views",
    [
        ["lateral", "frontal"],
        ["lateral"],
        ["frontal"],
        ["frontal", "frontal"],
        ["lateral", "lateral"],
        ["frontal", "lateral", "frontal"],
    ],
)
@pytest.mark.parametrize("position", ["PA", ""])
def test_the_pixels_decide_even_in_an_export_of_one_study(cli, views, position):
    images = [(chest(view, seed), position) for seed, view in enumerate(views)]
    seen, said = imported_views(cli, [images])
    assert seen == views
    assert ("look lateral" in said) == (position == "PA" and "lateral" in views)


@pytest.mark.parametrize(
    "change",
    [
        np.fliplr,
        lambda pixels: pixels // 3,
        lambda pixels: np.pad(pixels, 40),
        lambda pixels: np.pad(pixels, ((0, 0), (12, 12)), constant_values=255),
        lambda pixels: pixels.repeat(5, axis=0).repeat(4, axis=1),
    ],
)
def test_side_contrast_borders_and_size_do_not_matter(cli, change):
    views = ["frontal", "lateral"] * 3
    studies = [[(change(chest(view, seed)), "AP")] for seed, view in enumerate(views)]
    assert imported_views(cli, studies)[0] == views


def test_a_header_stands_if_it_says_lateral_or_the_pixels_say_nothing(cli):
    blank = np.zeros((32, 32))
    images = [(chest("frontal"), "LL"), (blank, "PA"), (None, "PA"), (blank, "")]
    assert imported_views(cli, [images])[0] == ["lateral", "frontal", "frontal", ""]


@pytest.mark.parametrize("form", ["open_i", "r2gen"])
def test_iu_without_its_table_of_views_uses_no_lateral(sets, copy, data_set, form):
    folder, laterals = copy(getattr(sets, form)), set()
    for seed, path in enumerate(sorted(folder.rglob("*.png"))):
        if first := path.stem == "0" or path.stem.endswith("1001"):
            laterals.add(str(path))
        Image.fromarray(chest("lateral" if first else "frontal", seed)).save(path)
    data = data_set(folder)
    assert {*data.table.filter(data.imaged)["path"]} == {
        *map(str, folder.rglob("*.png"))
    } - laterals
    assert laterals.isdisjoint(data.cases("test")["path"]) and len(data.cases("test")) == 12


def test_a_test_study_of_iu_keeps_its_best_image(sets, copy, data_set):
    folder = copy(sets.r2gen)
    study = json.loads((folder / "annotation.json").read_text())["test"][0]
    for seed, name in enumerate(study["image_path"]):
        Image.fromarray(chest("lateral", seed)).save(folder / "images" / name)
    assert (data_set(folder).cases("test")["path"] != "").all()
