"""Prints and writes the result of a sweep or an evaluation that has just ended."""

from mlflow.entities import RunTag

from medcycle.harness.console import console
from medcycle.harness.disk.out import write_files
from medcycle.harness.tracking.client import Tracker
from medcycle.harness.tracking.descriptions import DESCRIPTION, as_text, fenced
from medcycle.results import outputs, store
from medcycle.results.formats import html, plain
from medcycle.results.formats.terminal import terminal
from medcycle.results.recorded.sweeps import all_sweeps, named_sweep
from medcycle.results.tables.headings import set_name
from medcycle.results.tables.measurements import Measurements
from medcycle.results.tables.summary import settings_of, summary, winner_of
from medcycle.results.tables.sweep_tables import sweep_tables
from medcycle.results.tables.table import Table

VIEWER_WIDTH = 90  # characters, beside the list of artifacts in a window 1366 pixels wide


def publish_tables(tracker: Tracker, run: str, name: str) -> None:
    """Prints a sweep's result and tables, writes them under --out, and logs them to its run."""
    sweep = named_sweep(all_sweeps(tracker.reader), run)
    sweep.stem = name
    measurements = Measurements(sweep)
    tables = sweep_tables(measurements)
    result = summary(measurements)
    printed = terminal(tables, console.width)
    console.print("", result, "", printed, sep="\n")
    verdicts = [v for table in outputs.papers_tables([measurements]) for v in table.verdicts]
    if any(verdict.seeds_varied for verdict in verdicts):
        console.print("\nThe paper's claims, judged by these runs:")
        for one in verdicts:
            console.print(f"  {one.verdict:<13}{one.claim}, on {set_name(one.test_set)}")
    elif verdicts:
        console.print("\nThe paper's claims cannot be judged with one seed.")
    files = outputs.table_files(tables) | outputs.winner_files(sweep)
    files[f"{name}.cells.csv"] = plain.cells_csv(tables).encode()
    written = write_files(tracker.out / "tables", files)
    for path in written:
        if path.suffix != ".md":
            tracker.client.log_artifact(run, str(path), "tables")
    _log_for_viewer(tracker, run, result, tables)
    _log_figures(tracker, measurements)
    _announce(tracker, measurements, result)
    console.print("", *(f"Wrote {path}" for path in written), sep="\n", soft_wrap=True)
    console.print("`medcycle tables` adds the papers' layouts and the figures.")


def _log_for_viewer(tracker: Tracker, run: str, result: str, tables: list[Table]) -> None:
    """Logs the tables in forms that MLflow's UI shows well: an HTML page, and fenced text.

    MLflow's own Markdown tables break a number across lines.
    """
    for table in tables:
        lines = terminal([table], VIEWER_WIDTH).wrap(console, VIEWER_WIDTH)
        text = fenced("\n".join(line.plain.rstrip() for line in lines))
        tracker.client.log_text(run, text, f"tables/{table.stem}.md")
    tracker.client.log_text(run, html.page(result, tables), "results.html")


def _log_figures(tracker: Tracker, measurements: Measurements) -> None:
    """Logs a search's scores by setting, and any classifier's calibration, to the sweep's run."""
    sweep = measurements.sweep
    has_auroc = any(key.endswith("/auroc") for run in sweep.trials for key in run.metrics)
    if not (sweep.definition.search or has_auroc):
        return
    from medcycle.results.figures.arms import sweep_plots  # matplotlib is slow to import

    plots = sweep_plots(measurements)
    shown = (p for p in plots if p.stem.endswith(".settings") or ".calibration." in p.stem)
    files = {f"{plot.stem}.png": plot.render("png") for plot in shown}
    for path in write_files(tracker.out / "tables", files):
        tracker.client.log_artifact(sweep.run.id, str(path), "figures")


def _announce(tracker: Tracker, measurements: Measurements, result: str) -> None:
    """Opens the run's description with the result, in place of any earlier one."""
    sweep = measurements.sweep
    winner = winner_of(measurements)
    tags = sweep.run.tags
    opening = as_text(result)
    if name := tags.get(store.BEST_TRIAL_NAME):
        link = f"[{as_text(name)}]({tracker.page(tags[store.BEST_TRIAL])})"
        opening += f" Its model is {link}." if winner else f" The logged model is {link}."
    before = tags.get(DESCRIPTION, "")
    if store.SUMMARY in tags and before.startswith(as_text(tags[store.SUMMARY])):
        before = before.partition("\n\n")[2]
    new = {DESCRIPTION: f"{opening}\n\n{before}", store.SUMMARY: result}
    new[store.WINNER] = " ".join([winner.name, *settings_of(sweep, winner)]) if winner else "none"
    tracker.client.log_batch(sweep.run.id, tags=[RunTag(*item) for item in new.items()])
