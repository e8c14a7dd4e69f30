"""The commands that read recorded runs. None needs torch or Ray, and none writes to the store."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.padding import Padding
from typer import Argument, Exit, Option

from medcycle.errors import InputError, unknown_name
from medcycle.harness.commands import options
from medcycle.harness.console import console, warn
from medcycle.harness.disk.out import write_files
from medcycle.harness.tracking.reading import open_reader, store_uri
from medcycle.results.recorded.readers import Database, Reader

if TYPE_CHECKING:
    from medcycle.results.tables.measurements import Measurements

Sweeps = Annotated[
    list[str] | None,
    Option("--sweep", metavar="NAME", help="Use it, and not its space's latest finished. Repeats."),
]
Formats = Annotated[str, Option("--format", metavar="LIST", help="The tables' formats.")]
Folder = Annotated[Path | None, Option(metavar="DIR", help="Write here. Default: OUT/tables.")]
ALL_FORMATS = "csv,latex,markdown"
IMAGE_SIZE = 384


def tables(
    table_files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE.yaml]...", help="Build only the tables that these describe."),
    ] = None,
    out: options.Out = options.DEFAULT_OUT,
    to: Folder = None,
    formats: Formats = ALL_FORMATS,
    sweeps: Sweeps = None,
    published: Annotated[
        bool, Option("--published", help="Only the papers' own figures. Needs no runs.")
    ] = False,
    figures: Annotated[bool, Option(help="Also draw the figures, as PDF and PNG.")] = True,
    tracking_uri: options.TrackingUri = None,
) -> None:
    """Rebuild every table and figure that the recorded runs allow."""
    # Before numpy loads: the matrices are small, and on a busy node threads only wait for a core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from medcycle.results import outputs
    from medcycle.results.tables.sweep_tables import sweep_tables

    kinds = _kinds(formats)
    to = (to or out / "tables").expanduser()
    if table_files:
        if published or sweeps:
            raise InputError("A table file names its own sweep or paper, so it takes neither flag.")
        return _own_tables(table_files, lambda: open_reader(out, tracking_uri), to, kinds)
    if published and sweeps:
        raise InputError("--published reads no runs, so it takes no --sweep.")
    chosen = [] if published else _chosen(open_reader(out, tracking_uri), sweeps)
    papers = outputs.papers_tables(chosen)
    everything = [table for one in chosen for table in sweep_tables(one)] + papers
    files = outputs.table_files(everything, kinds) | outputs.combined_files(everything, kinds)
    for one in chosen:
        files |= outputs.winner_files(one.sweep)
    write_files(to, files)
    for table in papers:
        if table.sweep and not table.side_by_side:
            console.print(f"{table.title}: from {table.sweep}", soft_wrap=True)
    console.print(f"Wrote {len(files)} files to {to}. Start with those in all/.", soft_wrap=True)
    for one in chosen if figures else ():
        drawn = write_files(to, outputs.figure_files(one))
        console.print(f"Drew {len(drawn) // 2} figures of {one.sweep.name} in figures/.")


def report(
    out: options.Out = options.DEFAULT_OUT,
    to: Annotated[
        Path | None, Option(metavar="FILE", help="Write here. Default: OUT/report.html.")
    ] = None,
    sweeps: Sweeps = None,
    patient_data: Annotated[
        bool, Option(help="Show test cases of real data: their images and reports.")
    ] = True,
    tracking_uri: options.TrackingUri = None,
) -> None:
    """Write one HTML page with the tables, the figures and example cases."""
    from medcycle.model.data.images import read_image
    from medcycle.results.report.page import build_page

    to = (to or out / "report.html").expanduser()
    if to.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--to names the page, so it must end in .html, unlike {to}.")
    chosen = _chosen(open_reader(out, tracking_uri), sweeps)
    page, sensitive = build_page(
        chosen, lambda path: read_image(path, IMAGE_SIZE), patient_data=patient_data
    )
    write_files(to.parent, {to.name: page.encode()})
    console.print(f"Wrote {to}", soft_wrap=True)
    if sensitive:
        warn("The page holds patients' images and reports. --no-patient-data leaves them out.")


def export(
    to: Annotated[Path, Option(metavar="DIR", help="A new folder.")] = Path("export"),
    out: options.Out = options.DEFAULT_OUT,
    tracking_uri: options.TrackingUri = None,
) -> None:
    """Copy the store for a laptop, without weights or report text."""
    from medcycle.results.export import export_store

    to = to.expanduser().resolve()
    if set("?#%") & set(str(to)):
        raise InputError(f"The path of --to ({to}) goes into a database URL: avoid ?, # and %.")
    try:
        runs = export_store(open_reader(out, tracking_uri), to)
    except OSError as error:
        raise InputError(f"Cannot write {to}: {error.strerror}.") from error
    console.print(f"Wrote {runs} runs to {to}. Move it anywhere, and name it with --out.")


def ui(
    out: options.Out = options.DEFAULT_OUT,
    port: Annotated[int, Option(min=1, max=65535, help="On 127.0.0.1.")] = 5000,
    tracking_uri: options.TrackingUri = None,
) -> None:
    """Open MLflow's UI on the store, for this machine alone."""
    from medcycle.harness.tracking.ui import serve

    uri = store_uri(tracking_uri)
    if uri.startswith(("http", "databricks")):
        address = re.sub("(?<=://)[^/]*@", "", uri)
        console.print(f"The store is on a server, which has its own UI: {address}", soft_wrap=True)
        return
    reader = open_reader(out, tracking_uri)
    if serve(reader if isinstance(reader, Database) else uri, port):
        raise Exit(1)


def rating_sheet(
    first: Annotated[str, Argument(help="SWEEP/TRIAL, a recorded system's name, or a run id.")],
    second: Annotated[str, Argument(help="The run to compare it with.")],
    to: Annotated[Path, Option(metavar="FILE", help="The sheet, a new CSV file.")] = Path(
        "ratings.csv"
    ),
    cases: Annotated[int, Option(min=1, help="How many test cases to draw.")] = 100,
    test_set: Annotated[str | None, Option(metavar="NAME", help="If they share several.")] = None,
    seed: Annotated[int, Option(min=0, help="Of the draw and the blinding.")] = 0,
    out: options.Out = options.DEFAULT_OUT,
    tracking_uri: options.TrackingUri = None,
) -> None:
    """Write a shuffled, blinded sheet on which people compare two runs' reports."""
    from medcycle.results.tables.ratings import blind_sheet

    to = to.expanduser()
    key_file = to.parent / f"{to.stem}.key.json"
    for path in (to, key_file):
        if path.exists():
            raise InputError(f"{path} already exists, and may be in use. Choose another --to.")
    sheet, key = blind_sheet(open_reader(out, tracking_uri), [first, second], test_set, cases, seed)
    write_files(to.parent, {to.name: sheet.encode(), key_file.name: key.encode()})
    console.print(
        f"Wrote {to}, which holds the test set's reports. Each rater fills in a copy with the "
        "better report, A, B or tie, under:",
        "  faithfulness: it states nothing that is not so",
        "  comprehensiveness: it leaves out no abnormality",
        f"Wrote {key_file}. Keep it from the raters.",
        sep="\n",
        soft_wrap=True,
    )


def rating_table(
    sheets: Annotated[list[Path], Argument(help="Filled sheets, one for each rater.")],
    keys: Annotated[
        list[Path], Option("--key", metavar="FILE", help="The key written with a sheet. Repeats.")
    ],
    to: Folder = None,
    formats: Formats = ALL_FORMATS,
    out: options.Out = options.DEFAULT_OUT,
) -> None:
    """Build the win, tie and loss table from filled rating sheets."""
    from medcycle.results.formats.terminal import terminal
    from medcycle.results.outputs import table_files
    from medcycle.results.tables import ratings

    table = ratings.rating_table(sheets, keys, "papers/kgae_table3.measured")
    files = table_files([table], _kinds(formats))
    console.print(terminal([table], console.width))
    for path in write_files((to or out / "tables").expanduser(), files):
        console.print(f"Wrote {path}", soft_wrap=True)


def _own_tables(
    paths: list[Path], reader: Callable[[], Reader], to: Path, kinds: list[str]
) -> None:
    from medcycle.results.formats.terminal import terminal
    from medcycle.results.outputs import own_files
    from medcycle.results.recorded.sweeps import file_stem
    from medcycle.results.tables.own_tables import NamedSweeps, own_table
    from medcycle.results.tables.table_file import TableFile

    if len(stems := {file_stem(path.stem): path for path in paths}) < len(set(paths)):
        raise InputError("Two table files have one name, so their tables would too. Rename one.")
    sweeps, built = NamedSweeps(reader), []
    for stem, path in stems.items():
        file = TableFile.read(path.expanduser())
        try:
            built.append((own_table(file, stem, sweeps), file))
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
    for table, file in built:
        console.print(terminal([table], console.width), "", sep="\n")
        for path in write_files(to, own_files(table, file, kinds)):
            console.print(f"Wrote {path}", soft_wrap=True)


def _kinds(formats: str) -> list[str]:
    kinds = [kind.strip().lower() for kind in formats.split(",")]
    for kind in kinds:
        if kind not in ALL_FORMATS.split(","):
            raise unknown_name("format", kind, ALL_FORMATS.split(","))
    return kinds


def _chosen(reader: Reader, names: list[str] | None) -> list["Measurements"]:
    from medcycle.results.recorded.sweeps import all_sweeps, choose_sweeps
    from medcycle.results.tables.measurements import Measurements
    from medcycle.results.tables.summary import summary

    sweeps = choose_sweeps(reader, names or ())
    chosen = [Measurements(sweep) for sweep in sweeps]
    for sweep, measurements in zip(sweeps, chosen, strict=True):
        why = "the latest finished" if sweep.ran_to_its_end else "NOT FINISHED, and none is"
        if {sweep.name, sweep.run.id} & set(names or ()):
            why = "as named"
        console.print(f"{sweep.space}: using the sweep {sweep.name} ({why})", soft_wrap=True)
        console.print(Padding(summary(measurements), (0, 0, 0, 2), expand=False))
    spaces = {sweep.space for sweep in sweeps}
    for sweep in all_sweeps(reader):
        if sweep.space not in spaces and not sweep.is_evaluation:
            spaces.add(sweep.space)
            warn(f"{sweep.name} is left out: no sweep of {sweep.space} has a finished trial.")
    return chosen


COMMANDS: tuple[Callable[..., None], ...] = (tables, report, export, ui, rating_sheet, rating_table)
