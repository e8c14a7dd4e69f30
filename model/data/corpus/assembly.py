"""Gives data sets their roles in a corpus: training images, training reports, validation, test.

`halved_corpus` serves --data, and `separate_corpus` serves --images with --reports.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from medcycle.errors import InputError
from medcycle.model.config.trial import DataSettings
from medcycle.model.data.caching import table_digest
from medcycle.model.data.corpus.checks import (
    SPLIT_WORDS,
    Part,
    complete_cases,
    refuse_leaks,
    require_distinct,
    require_reports,
    require_two,
)
from medcycle.model.data.corpus.identity import case_marks, file_digests, id_marks, with_identities
from medcycle.model.data.corpus.parts import Case, Corpus, EvaluationSet, ImageSource, ReportSource
from medcycle.model.data.readers.data_set import (
    LABELLED,
    ON_DISK,
    REPORTED,
    SEEDED,
    TRAINING,
    DataSet,
    first_of,
    left_out,
    seeded_split,
    shuffled,
)


class _Evaluation(NamedTuple):
    """A corpus's validation and test sets, with notes on the cases that were left out."""

    val: EvaluationSet
    tests: tuple[EvaluationSet, ...]
    parts: list[Part]  # their rows, for the leak check
    notes: list[str]


def halved_corpus(
    paired: DataSet, tests: Sequence[DataSet], settings: DataSettings, cache: Path
) -> Corpus:
    """Makes a corpus of one paired data set, whose training split is cut into unpaired halves.

    It is tested on its own test split, unless `tests` names other data sets.
    """
    require_reports(paired, "--data")
    if not paired.schema:
        raise InputError(
            f"--data needs labelled images, and {paired.title} ({paired.layout}) has no labels. "
            "Give it as --reports or --test, beside --images."
        )
    given = paired
    paired = with_split(given)
    tests = [] if list(tests) == [given] else [paired if t is given else t for t in tests]
    image_rows, report_rows, halving_notes = _halves(paired)
    images = _image_source(paired, image_rows, cache)
    reports = _report_source(paired, report_rows)

    # All its training rows are checked, since pairs draw on both halves.
    training = Part("training", "training", paired, paired.table.filter(TRAINING & paired.in_view))
    evaluation = _evaluation(paired, tests or [paired], [training], settings, cache)
    if paired.own:  # without ids, one file may stand in two rows
        image_half = Part("the image half", "images", paired, image_rows)
        without_ids = replace(paired, identifiers=())
        report_half = Part("the report half", "reports", without_ids, report_rows)
        refuse_leaks([image_half, report_half], cache)

    title = f"{paired.title} in unpaired halves"
    if not (paired.synthetic or tests):
        title += " (not zero-shot)"
    description = _joined(title, paired.split_kind, paired.choices, _labelling(paired))
    if tests:
        description += f"; tested on {_test_titles(tests, evaluation.tests)}"
    return Corpus(
        description=description,
        synthetic=all(source.synthetic for source in (paired, *tests)),
        image_sources={images.name: images},
        report_sources={reports.name: reports},
        pair_rows=_pair_rows(paired, training.rows, reports),
        pair_marks=id_marks(paired, training.rows),
        val=evaluation.val,
        tests=evaluation.tests,
        notes=(*paired.notes, *paired.image_notes(pl.lit(True)), *halving_notes, *evaluation.notes),
        cache=cache,
        halves=True,
    )


def separate_corpus(
    images: Sequence[DataSet],
    reports: DataSet,
    val: DataSet,
    tests: Sequence[DataSet],
    former_tests: Sequence[DataSet],
    settings: DataSettings,
    cache: Path,
) -> Corpus:
    """Makes a corpus as the paper does: images from some data sets, and reports from another.

    `data.reports` may also ask for the training reports of `val`, `tests` and `former_tests`.
    """
    require_distinct(images, "--images")
    require_reports(reports, "--reports")
    image_sources = {}
    image_parts = []
    notes = []
    for source in images:
        rows, image_notes = _training_images(source, val)
        image_sources[source.name] = _image_source(source, rows, cache)
        image_parts.append(Part(f"the training images ({source.title})", "images", source, rows))
        notes += _titled(source, (*source.notes, *image_notes))

    main = _report_source(reports, reports.reports(TRAINING))
    report_part = _report_part(reports)
    unreported = report_part.rows["study"].n_unique() - len(main.table)
    dropped = left_out({"training studies without a report, or its wanted section": unreported})
    notes += _titled(reports, (*reports.notes, *dropped))

    evaluation = _evaluation(val, tests, [*image_parts, report_part], settings, cache)

    report_sources = {main.name: main}
    refused: dict[str, str] = {}
    for source in (val, *former_tests, *tests):
        rows = source.reports(pl.col("split").is_in(["train", "extra"]))
        if source.name in report_sources or source.name in refused or len(rows) < 2:
            continue
        try:
            for other in (*image_parts, *evaluation.parts):
                refuse_leaks([_report_part(source), other], cache)
            report_sources[source.name] = _report_source(source, rows)
        except InputError as leak:  # it matters only to an arm that asks for these reports
            refused[source.name] = str(leak)

    image_titles = " or ".join(_joined(source.title, _labelling(source)) for source in images)
    clauses = [
        f"Images from {image_titles}, reports from {_joined(reports.title, reports.choices)}"
    ]
    if val is not reports:
        clauses.append(f"validated on {val.title}")
    clauses.append(f"tested on {_test_titles(tests, evaluation.tests)}")
    return Corpus(
        description="; ".join(clauses),
        synthetic=False,
        image_sources=image_sources,
        report_sources=report_sources,
        refused_reports=refused,
        pair_rows=_pair_rows(reports, report_part.rows, main),
        pair_marks=id_marks(reports, report_part.rows),
        val=evaluation.val,
        tests=evaluation.tests,
        notes=(*notes, *evaluation.notes),
        cache=cache,
    )


def with_split(source: DataSet, split: str | None = None) -> DataSet:
    """Gives splits to a user's table that has none, and returns any other data set as it is.

    All rows go to `split` if that is given. Otherwise the patients are split 70/10/20.
    """
    if not source.own or source.split_kind:
        return source
    if split:
        return replace(source, table=source.table.with_columns(split=pl.lit(split)))
    whole = source.table.filter((ON_DISK & REPORTED).all().over("patient"))
    splits = pl.col("patient").replace_strict(seeded_split(set(whole["patient"])), default="extra")
    return replace(source, table=source.table.with_columns(split=splits), split_kind=SEEDED)


def _halves(paired: DataSet) -> tuple[pl.DataFrame, pl.DataFrame, tuple[str, ...]]:
    """Cuts the training split into an image half and a report half. Returns both, and notes.

    Each patient gives either images and their labels, or reports, never both. The halves follow a
    hash of the patients' ids, so they are the same for every seed and row order.
    """
    training = shuffled(paired.table.filter(TRAINING), "patient", "halves")
    image = paired.imaged & LABELLED
    report = REPORTED
    if paired.synthetic:  # it is drawn in halves: a pictured study's report is for pairs alone
        report &= ~image
    has_images = image.any().over("patient")
    has_reports = report.any().over("patient")
    either = training.filter(has_images & has_reports)["patient"].unique(maintain_order=True)
    image_half = has_images & ~pl.col("patient").is_in(either[len(either) // 2 :].implode())
    useless = training.filter(~(image | report).any().over("study"))["study"].n_unique()
    kind = "frontal image" if paired.frontal_only else "image"
    return (
        training.filter(image_half & image),
        first_of(training.filter(~image_half & report), "study"),
        left_out({f"training studies with neither a labelled {kind} nor findings": useless}),
    )


def _training_images(source: DataSet, val: DataSet) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Returns the rows of an --images data set that are trained on, and notes on the others."""
    is_validation = pl.col("split") == "val"
    chosen = TRAINING
    if source.name == "chexpert" and val.name != "chexpert":
        chosen |= is_validation  # the authors train on CheXpert's validation images too
    usable = LABELLED if source.schema else pl.col("foreign") != ""
    if not source.table.select(usable.any()).item():
        message = f"--images needs labels, and {source.title} ({source.layout}) has none."
        if source.own:
            message += (
                " A table gives them as a column 'labels', or as one of 1 and 0 for each label."
            )
        raise InputError(message)
    present = source.table.filter(chosen & source.imaged)
    if present.is_empty():
        raise InputError(f"No training image that {source.title} lists is on disk.")
    rows = present.filter(usable)
    held_out = source.table.filter(~chosen & source.imaged)
    counts = {
        "images without labels": len(present) - len(rows),
        "images of its validation and test splits": len(held_out),
    }
    notes = (*source.image_notes(chosen), *left_out(counts))
    if joined := len(rows.filter(is_validation)):
        notes += (f"Its {joined} validation images are trained on, as in the authors' code.",)
    return rows, notes


def _image_source(source: DataSet, rows: pl.DataFrame, cache: Path) -> ImageSource:
    """Makes a source of training images of these rows, without their reports."""
    require_two(len(rows), "training images", source)
    rows = with_identities(rows, cache)
    return ImageSource(
        name=source.name,
        schema=source.schema,
        own=source.own,
        table=rows.select("study", "patient", "path", "labels", "foreign", "content", "key"),
        marks=id_marks(source, rows),
        digest=table_digest(rows.select("study", "content", "labels")),
    )


def _report_source(source: DataSet, rows: pl.DataFrame) -> ReportSource:
    """Makes a source of training reports of these rows, without their images."""
    require_two(len(rows), "training reports", source)
    marks = id_marks(source, rows)
    rows = rows.select("study", "report", "labels")
    return ReportSource(
        name=source.name,
        schema=source.schema,
        own=source.own,
        table=rows,
        digest=table_digest(rows),
        marks=marks,
    )


def _report_part(source: DataSet) -> Part:
    """Returns the rows that must not leak if this data set's training reports are used."""
    rows = source.table.filter(TRAINING & (source.in_view | REPORTED))
    return Part(f"the training reports ({source.title})", "reports", source, rows)


def _pair_rows(source: DataSet, rows: pl.DataFrame, reports: ReportSource) -> pl.DataFrame:
    """Returns each study's first image with its report, which is null if `reports` holds it too."""
    pairs = first_of(rows.filter(source.imaged & REPORTED), "study")
    elsewhere = pl.col("study").is_in(reports.table["study"].implode())
    report = pl.when(~elsewhere).then("report").alias("report")
    return pairs.select("study", "image", "path", "size", "mtime", report)


def _evaluation(
    val: DataSet,
    tests: Sequence[DataSet],
    training: Sequence[Part],
    settings: DataSettings,
    cache: Path,
) -> _Evaluation:
    """Takes the cases of `val` and of each of `tests`, and refuses leaks among all the parts."""
    require_distinct(tests, "--test")
    seen_families = {val.family, *(part.source.family for part in training)}
    sets = []
    parts: list[Part] = []
    notes: list[str] = []
    for split, source in [("val", val), *(("test", test) for test in tests)]:
        require_reports(source, f"--{split}")
        in_training = any(source is part.source for part in training)
        if in_training and source.own and not source.split_kind:
            raise InputError(
                f"{source.title} has no column 'split', so all of it is trained on. Add one with "
                f"train, val and test, or give another data set as --{split}."
            )
        source = with_split(source, split)
        zero_shot = source.family not in seen_families
        contrast = 1.0
        if zero_shot and source.name == "iu_xray":
            source = _zero_shot_iu(source, settings)
            contrast = settings.iu_contrast
        rows, own_notes = complete_cases(source, split)
        sets.append(
            EvaluationSet(
                name=source.name,
                cases=_cases(rows, cache),
                zero_shot=zero_shot,
                papers=source.papers and split == "test",
                conventions=source.choices,
                contrast=contrast,
                own=source.own,
                marks=case_marks(source, rows),
            )
        )
        is_new = not in_training and all(source.title != part.source.title for part in parts)
        if is_new:  # the reader's notes stand once for each data set
            own_notes = (*source.notes, *own_notes)
        notes += own_notes if training[0].source is source else _titled(source, own_notes)
        parts.append(Part(f"{SPLIT_WORDS[split]} ({source.title})", split, source, rows))
    refuse_leaks([*training, *parts], cache)
    return _Evaluation(sets[0], tuple(sets[1:]), parts, notes)


def _cases(rows: pl.DataFrame, cache: Path) -> tuple[Case, ...]:
    """Turns rows into evaluation cases, each with a hash of its image file."""
    rows = rows.select("id", "patient", "path", "report", file_digests(rows, cache))
    return tuple(
        Case(id=name, patient=patient, path=Path(path), reference=report, digest=content)
        for name, patient, path, report, content in rows.iter_rows()
    )


def _zero_shot_iu(source: DataSet, settings: DataSettings) -> DataSet:
    """Returns IU X-ray set to give each study's first or frontal image, as `data.iu_image` says."""
    first = settings.iu_image == "first" or not source.frontal_only
    image = "first" if first else "frontal"
    return replace(
        source,
        table=source.table.with_columns(view=pl.lit("")) if first else source.table,
        frontal_only=not first,
        conventions=f"iu_image={image}, iu_contrast={settings.iu_contrast:g}",
    )


def _titled(source: DataSet, notes: Sequence[str]) -> list[str]:
    return [f"{source.title}: {note}" for note in notes]


def _labelling(source: DataSet) -> str:
    """Returns a phrase for captions if a model labelled the images, and else ""."""
    how = f"images model-labelled from their own reports by {source.labelled_by}"
    return how if source.labelled_by else ""


def _test_titles(sources: Sequence[DataSet], tests: Sequence[EvaluationSet]) -> str:
    """Names the test sets for captions, each with its split and its conventions."""
    return " and ".join(
        _joined(source.title, source.split_kind, test.conventions)
        for source, test in zip(sources, tests, strict=True)
    )


def _joined(*phrases: str) -> str:
    return ", ".join(filter(None, phrases))
