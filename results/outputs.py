"""Everything that a store's sweeps yield, as the contents of files by their relative paths."""

from collections.abc import Collection, Sequence

from medcycle.results.formats import latex, plain
from medcycle.results.published import paper_tables
from medcycle.results.recorded.sweeps import Sweep, file_stem
from medcycle.results.tables.measurements import Measurements
from medcycle.results.tables.paper_views import measured_views, published_view
from medcycle.results.tables.table import Table
from medcycle.results.tables.table_file import TableFile
from medcycle.results.tables.winner import winner_yaml

WRITERS = {
    "csv": (".csv", plain.csv),
    "latex": (".tex", latex.latex),
    "markdown": (".md", plain.markdown),
}
Files = dict[str, bytes]


def papers_tables(sweeps: Sequence[Measurements]) -> list[Table]:
    """Every view that these sweeps allow. Of two that could fill a table, the earlier does."""
    tables = []
    for paper in paper_tables():
        tested = (one for one in sweeps if one.sweep.definition.test_sets)
        own = next((one for one in tested if one.sweep.space in paper.spaces), None)
        tables += [*(measured_views(paper, own) if own else ()), published_view(paper)]
    return tables


def table_files(tables: Sequence[Table], kinds: Collection[str] = WRITERS) -> Files:
    texts: dict[str, str] = {}
    for table in tables:
        texts |= {table.stem + WRITERS[kind][0]: WRITERS[kind][1](table) for kind in kinds}
        if table.differences and "csv" in kinds:
            texts[f"{table.stem}.differences.csv"] = plain.differences_csv(table)
    return {path: text.encode() for path, text in texts.items()}


def own_files(table: Table, file: TableFile, kinds: Collection[str]) -> Files:
    files = table_files([table], [kind for kind in kinds if kind != "latex"])
    if "csv" in kinds:
        files[f"{table.stem}.cells.csv"] = plain.cells_csv([table]).encode()
    if "latex" in kinds:
        text = latex.latex(table, page=file.page, label=file.label, tabular=file.tabular)
        files[f"{table.stem}.tex"] = text.encode()
    return files


def combined_files(tables: Sequence[Table], kinds: Collection[str]) -> Files:
    texts = {}
    if "csv" in kinds:
        texts["all/cells.csv"] = plain.cells_csv(tables)
        texts["all/claims.csv"] = plain.claims_csv(tables)
    if "latex" in kinds:
        texts["all/tables.tex"] = latex.document(tables)
    if "markdown" in kinds:
        texts["all/tables.md"] = "\n".join(map(plain.markdown, tables))
    return {path: text.encode() for path, text in texts.items()}


def winner_files(sweep: Sweep) -> Files:
    return {
        f"{sweep.stem}.{f'{file_stem(arm)}.' * (len(sweep.arms) > 1)}best.yaml": recipe.encode()
        for arm in sweep.arms
        if sweep.definition.search and (recipe := winner_yaml(sweep, arm))
    }


def figure_files(measurements: Measurements) -> Files:
    from medcycle.results.figures.arms import sweep_plots  # matplotlib is slow to import

    return {
        f"{plot.stem}.{ending}": plot.render(ending)
        for plot in sweep_plots(measurements)
        for ending in ("pdf", "png")
    }
