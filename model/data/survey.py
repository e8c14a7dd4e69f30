"""Describes a data set and finds its problems, for `medcycle data check`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from medcycle.errors import InputError
from medcycle.model.data.caching import table_digest
from medcycle.model.data.corpus.checks import Part, complete_cases, refuse_leaks, require_english
from medcycle.model.data.corpus.review import review_all
from medcycle.model.data.findings import unpack
from medcycle.model.data.images.pixel_cache import CORRUPT_SHARE, check_images
from medcycle.model.data.readers.data_set import (
    LABELLED,
    ON_DISK,
    REPORTED,
    TRAINING,
    DataSet,
    left_out,
)

SHOWN = 20  # labels and files in the text; the JSON has all


def survey(data: DataSet, cache: Path, *, decode: bool) -> dict[str, Any]:
    """Returns a data set's counts, notes, warnings and problems, as values that JSON can hold.

    With `decode` it also reads every image, to find the corrupt and the doubtful ones.
    """
    table = data.table.with_columns(pl.col("split", "view").replace("", "unknown"))
    images = table.filter(ON_DISK)
    reports = data.reports(pl.lit(True))
    words = reports["report"].str.count_matches(r"\S+")
    listed = table.filter(pl.col("image") != "")
    labelled = (listed if len(listed) else table).filter(LABELLED)["labels"]
    corrupt, doubts = check_images(images["path"].to_list()) if decode else (None, None)
    unreported = table["study"].n_unique() - len(reports) if len(reports) else 0
    dropped = {
        "studies without a report, or its wanted section": unreported,
        "images without labels": len(images.filter(~LABELLED)) if data.schema else 0,
    }
    notes = [*data.notes, *data.image_notes(pl.lit(True)), *left_out(dropped)]
    if data.name == "mimic_cxr" and not (data.split_kind and len(reports)):
        notes.append("A sweep needs both MIMIC-CXR's reports and MIMIC-CXR-JPG's split file.")
    content = table.drop("path", "size", "mtime")
    return {
        "name": data.name,
        "layout": data.layout,
        "split": data.split_kind or None,
        "images": len(images),
        "reports": len(reports),
        "splits": {
            str(name): _counts(table.filter(split=name)) for name in sorted({*table["split"]})
        },
        "schema": data.schema or None,
        "labelled": len(labelled),
        "prevalence": _prevalence(labelled),
        "report_words": {
            name: words.quantile(share)
            for name, share in {"least": 0, "median": 0.5, "95%": 0.95, "most": 1}.items()
            if len(words)
        },
        "notes": notes,
        "warnings": list(review_all([data])),
        "missing_images": listed.filter(~ON_DISK)["image"].to_list(),
        "corrupt_images": corrupt,
        "doubtful_images": doubts,
        "problems": _problems(data, corrupt or {}, cache),
        "table_digest": table_digest(content),
    }


def survey_text(found: dict[str, Any]) -> str:
    """Lays out the result of `survey` as text for the terminal."""
    lines = [
        f"Layout: {found['layout']}" + (f"; {found['split']}" if found["split"] else ""),
        f"Name:   {found['name']}",
        f"Holds:  {found['images']:,} images and {found['reports']:,} reports",
        "",
        f"{'split':8}{'patients':>10}{'studies':>10}{'reports':>10}{'images':>10}  by view",
    ]
    for split, counts in found["splits"].items():
        cells = "".join(
            f"{counts[key]:>10,}" for key in ("patients", "studies", "reports", "images")
        )
        views = ", ".join(f"{count:,} {view}" for view, count in counts["views"].items())
        lines.append(f"{split:8}{cells}  {views}".rstrip())
    if "extra" in found["splits"]:
        lines.append("The extra studies are in none of the listed splits, and join training.")
    if lengths := found["report_words"]:
        figures = (f"{k.replace('%', 'th percentile')} {v:g}" for k, v in lengths.items())
        lines += ["", f"Words in a report: {', '.join(figures)}"]
    corrupt = found["corrupt_images"]
    doubts = found["doubtful_images"] or {}
    lists = {
        f"Labels (schema {found['schema']}), in {found['labelled']:,} labelled rows": [
            f"{share:6.1%}  {name}" for name, share in found["prevalence"].items()
        ],
        "Notes": found["notes"],
        "Warnings": found["warnings"],
        f"Missing images: {len(found['missing_images']):,}": found["missing_images"],
        f"Images in doubt: {len(doubts):,}": [*doubts.values()],
    }
    for title, items in lists.items():
        if items:
            lines += ["", title, *_first(items)]
    count = "not looked for" if corrupt is None else f"{len(corrupt):,}"
    return "\n".join([*lines, "", f"Corrupt images: {count}", *_first([*(corrupt or {}).values()])])


def _first(items: list[str]) -> list[str]:
    """Indents the first SHOWN items, and adds a line that counts the rest."""
    more = [f"and {len(items) - SHOWN:,} more; --json has all"] if len(items) > SHOWN else []
    return [f"  {item}" for item in (*items[:SHOWN], *more)]


def _counts(rows: pl.DataFrame) -> dict[str, object]:
    views = rows.filter(ON_DISK)["view"]
    return {
        "patients": rows["patient"].n_unique(),
        "studies": rows["study"].n_unique(),
        "reports": rows.filter(REPORTED)["study"].n_unique(),
        "images": len(views),
        "views": dict(views.value_counts().sort("view").iter_rows()),
    }


def _prevalence(labels: pl.Series) -> dict[str, float]:
    """Returns the share of rows that have each finding, the commonest first."""
    counts = Counter[str]()
    for cell, count in labels.value_counts().iter_rows():
        for name in {finding.name for finding in unpack(cell)} or ["(no finding)"]:
            counts[name] += count
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return {name: count / len(labels) for name, count in ranked}


def _problems(data: DataSet, corrupt: dict[str, str], cache: Path) -> list[str]:
    """Returns a message for each thing that would stop a sweep that used all of this data set."""
    problems: list[str] = []

    @contextmanager
    def noted() -> Iterator[None]:
        """Adds an InputError from its block to the problems, in place of raising it."""
        try:
            yield
        except InputError as problem:
            problems.append(str(problem))

    training = data.table.filter(TRAINING & data.in_view)
    paired = data.table.select(ON_DISK.any() & REPORTED.any()).item()
    parts = [Part("training", "train", data, training)]
    has_reports = data.table.select(REPORTED.any()).item()
    for split in ("val", "test") if has_reports else ():
        cases = data.cases(split)
        parts.append(Part(split, split, data, cases))
        if paired and len(cases):
            with noted():
                complete_cases(data, split)
        if bad := len(cases.filter(REPORTED & pl.col("path").is_in(list(corrupt)))):
            problems.append(f"{bad} images of the {split} split cannot be read.")
    with noted():
        require_english(data)
    with noted():
        refuse_leaks(parts, cache)
    paths = training.filter(ON_DISK)["path"]
    bad = int(paths.is_in(list(corrupt)).sum())
    if bad > CORRUPT_SHARE * len(paths):
        problems.append(
            f"{bad:,} of {len(paths):,} training images cannot be read: over {CORRUPT_SHARE:.0%}."
        )
    return problems
