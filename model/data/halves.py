"""Cuts a paired data set into strictly unpaired halves, and keeps the pairs for evaluation."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

from medcycle.errors import InputError, examples
from medcycle.model.data.records import (
    Case,
    Corpus,
    EvaluationSet,
    ImageRecord,
    PairedSet,
    PairRecord,
    ReportRecord,
    Study,
)
from medcycle.model.files import digest, file_digest
from medcycle.model.scoring.cleaning import clean_report


def unpaired_corpus(paired: PairedSet) -> Corpus:
    """Each training study gives either its images and their labels, or its report, never both.

    The halves follow a hash of the study ids, so they are the same for every seed and row order.
    """
    ordered = sorted(paired.studies, key=lambda study: digest(["halves", study.id]))
    training = [study for study in ordered if study.split in ("train", "extra")]
    either = [study for study in training if _gives_images(study) and _gives_report(study)]
    report_half = {study.id for study in either[len(either) // 2 :]}
    images, reports, left_out = [], [], Counter[str]()
    for study in training:
        if _gives_images(study) and study.id not in report_half:
            findings = tuple(sorted(set(study.findings or ())))
            images += [
                ImageRecord(study=study.id, path=path, findings=findings) for path in study.images
            ]
        elif _gives_report(study):
            reports.append(
                ReportRecord(
                    study=study.id, text=study.report, findings=study.findings, source=paired.name
                )
            )
        else:
            left_out["training studies with neither a labelled frontal image nor findings"] += 1

    pairs = [
        PairRecord(study=study.id, path=study.images[0], text=study.pair_report or study.report)
        for study in sorted(training, key=lambda study: digest(["pairs", study.id]))
        if study.images and (study.pair_report or _gives_report(study))
    ]
    val = EvaluationSet(name=paired.name, cases=_cases(ordered, "val", left_out))
    test = EvaluationSet(name=paired.name, cases=_cases(ordered, "test", left_out))
    sizes = {
        "training images": len(images),
        "training reports": len(reports),
        "validation studies": len(val.cases),
        "test studies": len(test.cases),
    }
    for part, size in sizes.items():
        if size < 2:
            raise InputError(
                f"Too few {part} in {paired.description}: {size}, and 2 are the least."
            )
    parts = {
        "training": [image.path for image in images] + [pair.path for pair in pairs],
        "validation": [case.path for case in val.cases],
        "test": [case.path for case in test.cases],
    }
    digests = _digests(parts)
    content = [
        [(image.study, digests[image.path], [*map(astuple, image.findings)]) for image in images],
        [(report.study, report.text) for report in reports],
        *([(c.id, digests[c.path], c.reference) for c in part.cases] for part in (val, test)),
    ]
    return Corpus(
        description=paired.description,
        synthetic=paired.synthetic,
        images=tuple(images),
        reports=tuple(reports),
        pairs=tuple(pairs),
        val=val,
        tests=(test,),
        notes=(*paired.notes, *(f"Left out: {count} {what}." for what, count in left_out.items())),
        digests=digests,
        fingerprint=digest(content),
    )


def _gives_images(study: Study) -> bool:
    return bool(study.images) and study.findings is not None


def _gives_report(study: Study) -> bool:
    return bool(clean_report(study.report))


def _cases(studies: Sequence[Study], split: str, left_out: Counter[str]) -> tuple[Case, ...]:
    members = [study for study in studies if study.split == split]
    unusable = [study.id for study in members if not (study.images and _gives_report(study))]
    if unusable and split == "test":
        raise InputError(
            f"Test studies lack a frontal image or a report: {examples(unusable)}. "
            "Leaving them out would change the scores, so restore them."
        )
    if unusable:
        left_out["validation studies without a frontal image or findings"] += len(unusable)
    cases = [
        Case(
            id=study.alias or study.id,
            patient=study.id,
            path=study.images[0],
            reference=study.report,
        )
        for study in members
        if study.id not in unusable
    ]
    return tuple(sorted(cases, key=lambda case: case.id))


def _digests(parts: dict[str, list[Path]]) -> dict[Path, str]:
    """Hashes each image file, and refuses a picture that two parts share."""
    digests, seen = {}, defaultdict[str, dict[str, Path]](dict)
    for part, paths in parts.items():
        for path in paths:
            try:
                digests[path] = file_digest(path)
            except OSError as error:
                raise InputError(f"Cannot read {path}: {error.strerror}.") from error
            seen[digests[path]][part] = path
    leaks = [
        " = ".join(f"{path.name} ({part})" for part, path in copies.items())
        for copies in seen.values()
        if len(copies) > 1
    ]
    if leaks:
        raise InputError(f"The same image is in two splits: {examples(leaks, 3)}.")
    return digests
