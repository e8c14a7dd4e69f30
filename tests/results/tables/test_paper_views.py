import pytest

from medcycle.harness.plan.space import load_space
from medcycle.results import store
from medcycle.results.published import paper_tables
from medcycle.results.tables.paper_views import published_view
from medcycle.results.tables.table import Column, emphasis
from tests.invented_runs import InventedStore

PAPERS = {paper.stem: paper for paper in paper_tables()}
AS_THE_PAPER = {"score.protocol": "paper"}
CHEXPERT = {store.signature_tag("mimic_cxr"): "clean:r2gen|labeller:file-chexpert-0123|"}


def test_table_5_underlines_what_the_paper_underlines():
    table = published_view(PAPERS["medcycle_table5"])
    underlined = [
        table.rows[i].cells[column].mean
        for column in table.columns
        for i in emphasis(table, column)[1]
    ]
    assert underlined == [0.352, 0.072, 0.132, 0.241, 0.237, 0.209, 0.198]
    assert [emphasis(table, c)[0] for c in table.columns] == [{3}, {2}, {3}, {1}, {1}, {1}, {1}]


def test_a_model_has_the_same_published_figures_in_every_table():
    same = {
        **dict.fromkeys(["full", "medcycle_chexpert"], "medcycle"),
        **dict.fromkeys(["kgae", "kgae_0", "full_0", "mimic_cxr_0"], "kgae"),
        **dict.fromkeys(["KGAE-Sup", "kgae_100", "full_100", "mimic_cxr_100"], "supervised"),
    }
    seen, repeats = {}, 0
    for paper in PAPERS.values():
        for row, view in zip(paper.rows, published_view(paper).rows, strict=True):
            model = row.arm or row.name
            for column, cell in view.cells.items():
                repeats += (key := (same.get(model, model), column)) in seen
                assert seen.setdefault(key, cell) == cell, (paper.stem, key)
    assert repeats > 80


@pytest.mark.parametrize("paper", PAPERS.values(), ids=list(PAPERS))
def test_the_built_in_spaces_have_the_arms_that_the_tables_ask_for(paper):
    for space in paper.spaces:
        assert {row.arm for row in paper.rows if row.arm} <= set(load_space(space)[1].arms)


@pytest.mark.parametrize(
    ("settings", "tags", "metrics", "reason"),
    [
        (AS_THE_PAPER, CHEXPERT, ["bleu_1", "bleu_4", "meteor", "ce_f1"], None),
        (AS_THE_PAPER, {}, ["bleu_1", "bleu_4", "meteor"], "labeller"),
        ({}, CHEXPERT, [], "--protocol paper"),
        (AS_THE_PAPER, {store.IMAGES_FROM: "padchest"}, [], "paper's data"),
        (AS_THE_PAPER, {store.REPORTS_FROM: "mimic_cxr,iu_xray"}, [], "paper's data"),
        (AS_THE_PAPER, {store.papers_split_tag("mimic_cxr"): "false"}, [], "paper's data"),
        (AS_THE_PAPER, {store.SYNTHETIC: "true"}, [], "paper's data"),
    ],
)
def test_a_difference_needs_the_papers_data_protocol_and_labeller(
    tables_of, settings, tags, metrics, reason
):
    runs = InventedStore({"mimic_cxr": 12})
    runs.paper_sweep("ablation_representations", 1, settings=settings, tags=tags)
    measured, published, third, *_ = tables_of(runs)["medcycle_table4.side_by_side"].rows
    differences = third.cells if third.kind == "difference" else {}
    assert [column.metric for column in differences] == metrics
    for column, cell in differences.items():
        assert cell.mean == measured.cells[column].mean - published.cells[column].mean
    assert [reason in note for note in published.notes] == [True] * bool(reason)


@pytest.mark.parametrize("tag", [{store.PRESET: "smoke"}, {store.RECIPE: "tuned"}])
def test_a_difference_needs_the_papers_size_and_recipe(tables_of, tag):
    runs = InventedStore({"mimic_cxr": 12})
    runs.paper_sweep("ablation_representations", 1, settings=AS_THE_PAPER)
    for run in runs.records:
        run.tags.update(tag)
    rows = tables_of(runs)["medcycle_table4.side_by_side"].rows
    assert "difference" not in {row.kind for row in rows}
    assert "the paper's size and recipe" in rows[1].notes[0]


def test_pairs_must_come_from_the_set_that_is_tested_on(tables_of):
    runs = InventedStore({"mimic_cxr": 12, "iu_xray": 12})
    runs.paper_sweep("kgae_pairs", 1, settings=AS_THE_PAPER, tags={store.PAIRS_FROM: "iu_xray"})
    rows = tables_of(runs)["kgae_table1.side_by_side"].rows
    sets = {r.name: {c.group for c in r.cells} for r in rows if r.kind == "difference"}
    assert (sets["KGAE"], sets["KGAE-Semi"]) == ({"mimic_cxr", "iu_xray"}, {"iu_xray"})


def test_a_published_figure_never_fills_a_measured_cell(runs, tables_of):
    arms = {"medcycle_chexpert": {}, "medcycle_padchest": {}, "kgae": {"method": "medcycle"}}
    sweep = runs.sweep("paper_comparison", arms, skipped={"medcycle_padchest_xlate": "Translate."})
    runs.trial(sweep, "kgae", 0.5)
    tags = {store.zero_shot_tag("iu_xray"): "true", store.IMAGES_FROM: "chexpert"}
    runs.trial(sweep, "medcycle_chexpert", 0.5, tags=tags)
    runs.trial(sweep, "medcycle_padchest", 0.5, status="FAILED")
    tables = tables_of(runs)
    rows = tables["medcycle_table1.measured"].rows[:4]
    filled = [{column.group for column, cell in row.cells.items() if cell} for row in rows]
    assert filled == [set(), {"iu_xray"}, set(), set()]
    assert "ran with method=medcycle" in " ".join(rows[0].notes)
    assert rows[1].notes == ["Not scored on MIMIC-CXR.", "Zero-shot on IU X-ray."]
    assert "medcycle_padchest-seed0 is left out" in rows[2].notes[0]
    assert rows[3].notes == ["Never ran. Translate."]
    # Table 5 is on MIMIC-CXR alone, so its paired rows have no place under IU X-ray.
    assert {row.kind for row in tables["medcycle_table5.measured"].rows} == {"measured", "control"}
    for row in tables["medcycle_table5.side_by_side"].rows:
        assert {c.group for c in row.cells} == {
            "mimic_cxr" if row.kind == "published" else "iu_xray"
        }


def test_table_5_keeps_its_paired_rows_and_ranks_them_apart(tables_of):
    runs = InventedStore({"mimic_cxr": 60})
    runs.paper_sweep("paper_comparison", 1, {"medcycle_padchest": 1, "medcycle_chexpert": 0.3})
    table = tables_of(runs)["medcycle_table5.measured"]
    assert [r.kind for r in table.rows[:9]] == ["measured"] + ["published"] * 4 + ["measured"] * 4
    assert emphasis(table, Column("mimic_cxr", "ce_f1")) == ({1, 7}, {7})


def test_r2gen_cmn_is_held_against_its_published_row_only_if_it_ran(tables_of):
    runs = InventedStore({"mimic_cxr": 60})
    tags = {store.PAIRS_FROM: "mimic_cxr"}
    runs.paper_sweep("paper_comparison", 1, settings=AS_THE_PAPER, tags=tags)
    rows = tables_of(runs)["medcycle_table5.side_by_side"].rows
    assert [r.kind for r in rows if r.name == "R2Gen-CMN"] == [
        "measured",
        "published",
        "difference",
    ]
    runs.records = [run for run in runs.records if run.tags.get(store.ARM) != "r2gen_cmn"]
    first = tables_of(runs)["medcycle_table5.measured"].rows[0]
    assert (first.name, first.kind) == ("R2Gen-CMN", "published")


def test_the_clinical_table_has_f1_5_where_it_is_measured(runs, tables_of):
    runs.paper_sweep("paper_comparison", 1)
    tables, column = tables_of(runs), Column("iu_xray", "micro_f1_5")
    cell = tables["medcycle_table2.measured"].rows[0].cells[column]
    assert cell.mean == cell.runs[0].metrics["test/iu_xray/micro_f1_5"]
    assert len(tables["medcycle_table2.published"].columns) == 3


@pytest.mark.parametrize(
    ("seeds", "skills", "verdicts"),
    [
        (3, [1, 0, 0.6, 0.6, 0], "sssss"),
        (1, [1, 0, 0.6, 0.6, 0], "uuuuu"),
        (3, [0.5, 1, 0.5, 0, 0], "cussc"),
    ],
)
def test_the_claims_about_the_losses(tables_of, seeds, skills, verdicts):
    runs, arms = InventedStore({"iu_xray": 200}), ["full", "no_cm", "no_cyc", "no_adv", "no_ae"]
    runs.paper_sweep("ablation_losses", seeds, dict(zip(arms, skills, strict=True)))
    found = tables_of(runs)["medcycle_table3.measured"].verdicts
    assert "".join(verdict.verdict[0] for verdict in found) == verdicts
    assert {(v.seeds_varied, "seeds were not varied" in v.evidence) for v in found} == {
        (seeds > 1, seeds == 1)
    }


def test_a_missing_mark_is_explained_when_the_full_model_failed(runs, tables_of):
    sweep = runs.sweep("ablation_losses", {"full": {}, "no_cm": {"loss.cm": 0}})
    runs.trial(sweep, "full", 0.9, status="FAILED")
    runs.trial(sweep, "no_cm", 0.1)
    row = tables_of(runs)["medcycle_table3.measured"].rows[1]
    assert row.notes == ["Not tested on IU X-ray: the row to hold it against has no run."]


@pytest.mark.parametrize(
    ("images", "pseudo_reports", "filled"),
    [
        ("chexpert", "labels", ["MedCycle CheXpert"]),
        ("padchest", "labels", ["MedCycle PadChest"]),
        ("padchest", "translations", ["MedCycle Xlate"]),
        ("nih", "labels", []),
    ],
)
def test_a_row_named_after_its_data_takes_no_other(runs, tables_of, images, pseudo_reports, filled):
    arms = {row.arm: {} for row in PAPERS["medcycle_table1"].rows}
    sweep = runs.sweep("paper_comparison", arms, settings={"data.pseudo_reports": pseudo_reports})
    for arm in arms:
        runs.trial(sweep, arm, 0.5, tags={store.IMAGES_FROM: images})
    rows = tables_of(runs)["medcycle_table1.measured"].rows[:4]
    assert [row.name for row in rows if row.n] == filled
