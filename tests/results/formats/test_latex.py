import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcycle.results import store
from medcycle.results.formats import latex
from medcycle.results.formats.layout import Ruler, blocks, lay_out
from medcycle.results.tables.table import Cell, Column, Row
from tests.invented_runs import InventedStore
from tests.results.formats.example import B1, NASTY, TABLE

# The measures of acl.sty, which is not in TeX Live, in the wider Computer Modern.
ACL = r"""\documentclass[11pt,twocolumn]{article}\usepackage[a4paper,margin=2.5cm]{geometry}
\setlength{\columnsep}{0.6cm}\usepackage[font=small]{caption}"""
LNCS = r"\documentclass{llncs}"
SPACES = (
    "paper_comparison",
    "ablation_losses",
    "ablation_representations",
    "pairs",
    "kgae_graph",
    "kgae_ablation",
)


@pytest.fixture(scope="module")
def shipped(tables_of):
    runs = InventedStore({"mimic_cxr": 12, "iu_xray": 12})
    for space in SPACES:
        runs.paper_sweep(space, seeds=2, settings={"score.protocol": "paper"})
    runs.search("search", 25, {0: 0.5, 1: 0.6})
    return list(tables_of(runs).values())


@pytest.fixture(scope="module")
def awkward(tables_of):
    runs = InventedStore({"iu_xray": 12})
    text = NASTY + '\n#$^~<>|*"`--' + "".join(map(chr, range(0x7F, 0x400))) + "₁肺😀"
    names = [text[i : i + 30] for i in range(0, len(text), 30)]
    sweep = runs.sweep(NASTY, {name: {} for name in names}, tags={store.DATA: text[:200]})
    runs.trial(sweep, names[0], 0.5, status="FAILED", tags={store.FAILURE: text})
    for name in names[1:]:
        runs.trial(sweep, name, 0.5)
    return [table for table in tables_of(runs).values() if table.sweep]


@pytest.fixture(scope="module")
def texts(shipped, awkward):
    return [latex.latex(table) for table in shipped + awkward]


def compiled(folder, text):
    """The log."""
    (folder / "paper.tex").write_text(text, "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stdout[-2000:]
    return (folder / "paper.log").read_text("latin-1")


def test_a_table_has_ticks_three_decimals_marks_and_escaped_text():
    lines = latex.latex(TABLE, page="acl").splitlines()
    assert lines[lines.index(r"\toprule") + 3 : lines.index(r"\bottomrule")] == [
        r" & $L_{\mathrm{cm}}$ & n &  & B-1 & M & Lift \\",
        r"\midrule",
        r"full & \checkmark{} & 2 &  & 0.309${\pm}$0.010 & -- & \textbf{0.200} \\",
        r"={[}b{]}a\_b \& 5\%\textbackslash{}input\{x\} &  & 1 & $^{a}$ & 0.309 &  "
        r"& $-$0.013$^*$ \\",
        r" &  &  &  &  &  & {[$-$0.100,\,0.050]} \\",
        r"\midrule",
        r"\multicolumn{7}{@{}l}{\emph{Controls}} \\",
        r"\multicolumn{2}{@{}l}{constant} &  &  & 0.500 &  & 0.000 \\",
    ]
    assert r"\caption{T \& U. Synthetic.}" in lines and "% Preset tiny." in lines


def test_nothing_shrinks_and_captions_are_short(shipped, texts):
    assert not re.findall(r"resizebox|scalebox|scriptsize|\\tiny", "".join(texts))
    for table in shipped:
        assert len(table.titled_caption) <= 160, table.titled_caption  # two lines of LNCS


def test_searched_settings_have_the_papers_symbols(shipped):
    text = latex.latex(next(table for table in shipped if "finalists" in table.stem))
    assert r"$\gamma$$_1$" in text
    assert "loss.cm" not in re.sub("%.*", "", text)


def test_every_block_of_a_bare_tabular_says_published_or_synthetic(shipped):
    for table in (replace(table, synthetic=True) for table in shipped):
        for block in latex.latex(table, page="lncs", tabular=True).split(r"\toprule")[1:]:
            has_scores = r"\cmidrule" in block
            assert not has_scores or re.search("published|synthetic", block), table.stem


@given(st.lists(st.sampled_from("ab"), min_size=1, max_size=12), st.integers(10, 80))
def test_blocks_fit_and_hold_every_column_once(groups, room):
    columns = [Column(group, f"m{i}") for i, group in enumerate(sorted(groups))]
    row = Row("row", dict.fromkeys(columns, Cell(0.5)))
    grid = lay_out(replace(TABLE, columns=columns, rows=[row], labels={}))
    ruler = Ruler(lambda entry: len(entry.text), lambda heading: len(heading.text), len, 2)
    parts = blocks(grid, ruler, room)
    assert [h.text for part in parts for h in part.headings[1:]] == [c.metric for c in columns]
    assert max(map(ruler.width, parts)) <= room
    assert len(parts) == -(-len(columns) // ((room - 3) // 7))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("page", [ACL, LNCS], ids=["acl", "lncs"])
def test_every_table_compiles_and_fits_its_page(page, shipped, texts, tmp_path):
    if page == LNCS and subprocess.run(["kpsewhich", "llncs.cls"], capture_output=True).returncode:
        pytest.skip("needs llncs.cls")
    assert len(shipped) == 9 * 3 + 1 + 2 * (len(SPACES) + 1) + 1
    bare = latex.latex(replace(TABLE, columns=[B1]), tabular=True)
    body = "\\clearpage\n".join([*texts, rf"\begin{{table*}}\centering{bare}\end{{table*}}"])
    log = compiled(tmp_path, rf"{page}{latex.PACKAGES}\begin{{document}}{body}\end{{document}}")
    assert not re.findall(r"(?:Float too large|Missing character|Overfull \\hbox).*", log)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_document_of_all_tables_stands_alone(shipped, awkward, tmp_path):
    log = compiled(tmp_path, latex.document(shipped + awkward))
    assert not re.findall("Float too large|Missing character", log)
