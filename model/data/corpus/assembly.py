"""Gives data sets their roles in a corpus, and checks that none leaks into another."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from medcycle.errors import InputError
from medcycle.model.config.data import DataSettings
from medcycle.model.data.caching import table_digest
from medcycle.model.data.corpus.checks import (
    SPLIT_WORDS,
    complete_cases,
    require_reports,
    require_two,
)
from medcycle.model.data.corpus.halves import halves
from medcycle.model.data.corpus.identity import file_digests, with_identities
from medcycle.model.data.corpus.leaks import Part, refuse_leaks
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
)


def halved_corpus(
    paired: DataSet, tests: Sequence[DataSet], settings: DataSettings, cache: Path
) -> Corpus:
    """One paired set in unpaired halves, tested on itself unless other sets are given."""
    require_reports(paired, "--data")
    if not paired.schema:
        raise InputError(
            f"--data needs labelled images, and {paired.title} ({paired.layout}) has no labels. "
            "Give it as --reports or --test, beside --images."
        )
    given, paired = paired, with_split(paired)
    tests = [] if list(tests) == [given] else [paired if t is given else t for t in tests]
    image_rows, report_rows, cut_notes = halves(paired)
    images = _image_source(paired, image_rows, cache)
    reports = _report_source(paired, report_rows)
    # All of its training rows, since pairs draw on both halves.
    trained = [Part("training", "training", paired, paired.table.filter(TRAINING & paired.in_view))]
    val, tested, evaluated, notes = _evaluated(paired, tests or [paired], trained, settings, cache)
    halved = [
        Part("the image half", "images", paired, image_rows),
        Part("the report half", "reports", replace(paired, identifiers=()), report_rows),
    ]
    refuse_leaks([*trained, *evaluated], cache)
    if paired.own:  # without ids, one file may stand in two rows
        refuse_leaks(halved, cache)
    shot = "" if paired.synthetic or tests else " (not zero-shot)"
    description = _joined(
        f"{paired.title} in unpaired halves{shot}",
        paired.split_kind,
        paired.choices,
        _labelling(paired),
    )
    if tests:
        description += f"; tested on {_named(tests, tested)}"
    return Corpus(
        description=description,
        synthetic=all(source.synthetic for source in (paired, *tests)),
        image_sources={images.name: images},
        report_sources={reports.name: reports},
        pair_rows=_pair_rows(paired, trained[0].rows, reports),
        val=val,
        tests=tested,
        notes=(*paired.notes, *paired.image_notes(pl.lit(True)), *cut_notes, *notes),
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
    """The paper's set-up: images from some data sets, and reports from another."""
    _require_distinct(images, "--images")
    require_reports(reports, "--reports")
    notes, trained, image_sources = [], [], {}
    for source in images:
        rows, dropped = _training_images(source, val)
        image_sources[source.name] = _image_source(source, rows, cache)
        trained.append(Part(f"the training images ({source.title})", "images", source, rows))
        notes += _about(source, (*source.notes, *dropped))
    main = _report_source(reports, reports.reports(TRAINING))
    trained.append(_report_part(reports))
    unreported = trained[-1].rows["study"].n_unique() - len(main.table)
    dropped = left_out({"training studies without a report, or its wanted section": unreported})
    notes += _about(reports, (*reports.notes, *dropped))
    chosen_by, tested, evaluated, more = _evaluated(val, tests, trained, settings, cache)
    refuse_leaks([*trained, *evaluated], cache)

    report_sources, refused = {main.name: main}, dict[str, str]()
    for source in (val, *former_tests, *tests):
        if source.name in {*report_sources, *refused}:
            continue
        if len(rows := source.reports(pl.col("split").is_in(["train", "extra"]))) >= 2:
            try:
                for other in (*trained[:-1], *evaluated):
                    refuse_leaks([_report_part(source), other], cache)
                report_sources[source.name] = _report_source(source, rows)
            except InputError as leak:  # it matters only to an arm that asks for these reports
                refused[source.name] = str(leak)
    description = (
        f"Images from {' or '.join(_joined(s.title, _labelling(s)) for s in images)}, reports from "
        f"{_joined(reports.title, reports.choices)}; "
        + (f"validated on {val.title}; " if val is not reports else "")
        + f"tested on {_named(tests, tested)}"
    )
    return Corpus(
        description=description,
        synthetic=False,
        image_sources=image_sources,
        report_sources=report_sources,
        refused_reports=refused,
        pair_rows=_pair_rows(reports, trained[-1].rows, main),
        val=chosen_by,
        tests=tested,
        notes=(*notes, *more),
        cache=cache,
    )


def with_split(source: DataSet, split: str | None = None) -> DataSet:
    """A user's table with no split column is all of one split, or else split by patient."""
    if not source.own or source.split_kind:
        return source
    if split:
        return replace(source, table=source.table.with_columns(split=pl.lit(split)))
    whole = source.table.filter((ON_DISK & REPORTED).all().over("patient"))
    splits = pl.col("patient").replace_strict(seeded_split(set(whole["patient"])), default="extra")
    return replace(source, table=source.table.with_columns(split=splits), split_kind=SEEDED)


def _image_source(source: DataSet, rows: pl.DataFrame, cache: Path) -> ImageSource:
    require_two(len(rows), "training images", source)
    rows = with_identities(rows, cache)
    return ImageSource(
        name=source.name,
        schema=source.schema,
        own=source.own,
        table=rows.select("study", "patient", "path", "labels", "foreign", "key"),
        digest=table_digest(rows.select("study", "content", "labels")),
    )


def _report_source(source: DataSet, rows: pl.DataFrame) -> ReportSource:
    require_two(len(rows), "training reports", source)
    rows = rows.select("study", "report", "labels")
    return ReportSource(
        name=source.name,
        schema=source.schema,
        own=source.own,
        table=rows,
        digest=table_digest(rows),
    )


def _pair_rows(source: DataSet, rows: pl.DataFrame, reports: ReportSource) -> pl.DataFrame:
    """Returns each study's first image with its report, which is null if `reports` holds it too."""
    pairs = first_of(rows.filter(source.imaged & REPORTED), "study")
    elsewhere = pl.col("study").is_in(reports.table["study"].implode())
    report = pl.when(~elsewhere).then("report").alias("report")
    return pairs.select("study", "image", "path", "size", "mtime", report)


def _evaluation_set(source: DataSet, cases: pl.DataFrame, cache: Path) -> EvaluationSet:
    rows = cases.select("id", "patient", "path", "report", file_digests(cases, cache)).iter_rows()
    return EvaluationSet(
        name=source.name,
        cases=tuple(
            Case(id=name, patient=patient, path=Path(path), reference=report, digest=content)
            for name, patient, path, report, content in rows
        ),
        conventions=source.choices,
    )


def _training_images(source: DataSet, val: DataSet) -> tuple[pl.DataFrame, tuple[str, ...]]:
    # The authors train on CheXpert's validation images too.
    spare = pl.col("split") == "val"
    chosen = TRAINING | spare if source.name == "chexpert" != val.name else TRAINING
    usable = LABELLED if source.schema else pl.col("foreign") != ""
    present = source.table.filter(chosen & source.imaged)
    if not source.table.select(usable.any()).item():
        hint = " A table gives them as a column 'labels', or as one of 1 and 0 for each label."
        raise InputError(
            f"--images needs labels, and {source.title} ({source.layout}) has none."
            + hint * source.own
        )
    if present.is_empty():
        raise InputError(f"No training image that {source.title} lists is on disk.")
    rows = present.filter(usable)
    counts = {
        "images without labels": len(present) - len(rows),
        "images of its validation and test splits": len(
            source.table.filter(~chosen & source.imaged)
        ),
    }
    notes = (*source.image_notes(chosen), *left_out(counts))
    if joined := len(rows.filter(spare)):
        notes += (f"Its {joined} validation images are trained on, as in the authors' code.",)
    return rows, notes


def _report_part(source: DataSet) -> Part:
    rows = source.table.filter(TRAINING & (source.in_view | REPORTED))
    return Part(f"the training reports ({source.title})", "reports", source, rows)


def _evaluated(
    val: DataSet,
    tests: Sequence[DataSet],
    trained: Sequence[Part],
    settings: DataSettings,
    cache: Path,
) -> tuple[EvaluationSet, tuple[EvaluationSet, ...], list[Part], list[str]]:
    _require_distinct(tests, "--test")
    seen = {val.family, *(part.source.family for part in trained)}
    sets, parts, notes = [], [], list[str]()
    for split, source in (("val", val), *(("test", test) for test in tests)):
        require_reports(source, f"--{split}")
        in_training = any(source is part.source for part in trained)
        if in_training and not source.split_kind and source.own:
            raise InputError(
                f"{source.title} has no column 'split', so all of it is trained on. Add one with "
                f"train, val and test, or give another data set as --{split}."
            )
        source, zero_shot, contrast = with_split(source, split), source.family not in seen, 1.0
        if zero_shot and source.name == "iu_xray":
            source, contrast = _zero_shot_iu(source, settings), settings.iu_contrast
        cases, dropped = complete_cases(source, split)
        part = _evaluation_set(source, cases, cache)
        papers = source.papers and split == "test"
        sets.append(replace(part, zero_shot=zero_shot, papers=papers, contrast=contrast))
        parts.append(Part(f"{SPLIT_WORDS[split]} ({source.title})", split, source, cases))
        if not in_training and all(source.title != other.source.title for other in parts[:-1]):
            dropped = (*source.notes, *dropped)
        notes += dropped if trained[0].source is source else _about(source, dropped)
    return sets[0], tuple(sets[1:]), parts, notes


def _zero_shot_iu(source: DataSet, settings: DataSettings) -> DataSet:
    first = settings.iu_image == "first" or not source.frontal_only
    image = "first" if first else "frontal"
    return replace(
        source,
        table=source.table.with_columns(view=pl.lit("")) if first else source.table,
        frontal_only=not first,
        conventions=f"iu_image={image}, iu_contrast={settings.iu_contrast:g}",
    )


def _require_distinct(sources: Sequence[DataSet], flag: str) -> None:
    names = [source.name for source in sources]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{flag} gives two data sets named {repeated[0]}. Give one of them.")


def _about(source: DataSet, notes: Sequence[str]) -> list[str]:
    return [f"{source.title}: {note}" for note in notes]


def _labelling(source: DataSet) -> str:
    how = f"images model-labelled from their own reports by {source.labelled_by}"
    return how if source.labelled_by else ""


def _joined(*phrases: str) -> str:
    return ", ".join(filter(None, phrases))


def _named(sources: Sequence[DataSet], tests: Sequence[EvaluationSet]) -> str:
    return " and ".join(
        _joined(source.title, source.split_kind, test.conventions)
        for source, test in zip(sources, tests, strict=True)
    )
