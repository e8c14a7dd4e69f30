"""IU X-ray (Demner-Fushman et al., 2016) in its Kaggle form: two tables and a folder of images,
with R2Gen's annotation.json for the standard split."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path
from typing import Literal

from medcycle.errors import InputError, examples
from medcycle.model.data.records import Finding, PairedSet, Study
from medcycle.model.files import digest
from medcycle.tabular import read_table, read_text

NAME = "iu_xray"
REPORTS, PROJECTIONS, SPLIT = "indiana_reports.csv", "indiana_projections.csv", "annotation.json"
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")
STANDARD_SIZES = (2069, 296, 590)


def read_iu_xray(folder: Path) -> PairedSet:
    """Frontal images with their MeSH terms, and the reports' findings sections."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    files = {path.name.lower(): path for path in folder.iterdir()}
    for name in (REPORTS, PROJECTIONS):
        if name not in files:
            raise InputError(
                f"{folder} has no {name}. --data reads IU X-ray: {REPORTS}, {PROJECTIONS} and "
                f"the images, with {SPLIT} for the standard split."
            )
    rows = read_table(files[REPORTS], ["uid", "MeSH", "findings"]).rows()
    reports = {_uid(uid, files[REPORTS]): (mesh, text) for uid, mesh, text in rows}
    if len(reports) < len(rows):
        counts = Counter(_uid(row[0], files[REPORTS]) for row in rows)
        repeated = [uid for uid, count in counts.items() if count > 1]
        raise InputError(f"{files[REPORTS]} repeats the uid {examples(repeated)}.")
    images, notes = _frontal_images(folder, files[PROJECTIONS])

    aliases: dict[int, str] = {}
    if SPLIT in files:
        splits, aliases = _standard_split(files[SPLIT])
        sizes = tuple(Counter(splits.values())[split] for split in SPLITS)
        kind = "standard test split" if sizes == STANDARD_SIZES else f"split of its own {SPLIT}"
        if absent := [uid for uid in splits if uid not in reports and splits[uid] != "train"]:
            raise InputError(
                f"{files[SPLIT]} names studies that {REPORTS} lacks: {examples(absent)}."
            )
    else:
        complete = [uid for uid, (_, text) in reports.items() if text and images[uid]]
        splits, kind = _seeded_split(complete), "seeded 70/10/20 split (not the standard one)"
    studies = [
        Study(
            id=f"CXR{uid}",
            alias=aliases.get(uid, ""),
            split=splits.get(uid, "extra"),
            images=tuple(images[uid]),
            findings=mesh_findings(mesh),
            report=" ".join(text.split()),
        )
        for uid, (mesh, text) in reports.items()
    ]
    description = f"IU X-ray in unpaired halves (not zero-shot), {kind}"
    return PairedSet(name=NAME, description=description, studies=tuple(studies), notes=tuple(notes))


def mesh_findings(cell: str) -> tuple[Finding, ...] | None:
    """ "Opacity/lung/left;Cardiomegaly" as findings; None for a study that was never coded."""
    terms = [
        [" ".join(part.split()) for part in term.strip(" .").split("/") if part.strip()]
        for term in unicodedata.normalize("NFKC", cell).lower().split(";")
    ]
    findings = [Finding(term[0], tuple(term[1:])) for term in terms if term]
    if not findings or Finding("no indexing") in findings:
        return None
    return tuple(finding for finding in findings if finding.name != "normal")


def _uid(text: str, source: Path) -> int:
    # A spreadsheet may have turned 12 into 12.0.
    if not (match := re.fullmatch(r"([0-9]{1,9})(?:\.0)?", text)):
        raise InputError(f"{source} has '{text[:40]}' where a uid, a whole number, should be.")
    return int(match[1])


def _stem(name: str) -> str:
    """Converted copies change the extension, so 1_IM-0001-4001.dcm.png is 1_im-0001-4001."""
    return re.sub(r"(\.(dcm|png|jpe?g))+$", "", name.lower())


def _frontal_images(folder: Path, table: Path) -> tuple[dict[int, list[Path]], list[str]]:
    on_disk = defaultdict(list)
    for top in (folder, *(child for child in folder.iterdir() if child.is_symlink())):
        for path in top.rglob("*"):
            if path.suffix.lower() in IMAGE_SUFFIXES:
                on_disk[_stem(path.name)].append(path.absolute())
    rows = read_table(table, ["uid", "filename", "projection"]).rows()
    listed = {(_uid(uid, table), _stem(name), view.lower()) for uid, name, view in rows}
    images: dict[int, list[Path]] = defaultdict(list)
    lateral, missing = 0, []
    for uid, stem, view in sorted(listed):
        if view not in ("frontal", "lateral"):
            raise InputError(
                f"{table}: the projection of {stem} is '{view}', not Frontal or Lateral."
            )
        if view == "lateral":
            lateral += 1
        elif len(on_disk[stem]) > 1:
            raise InputError(
                f"Two files are the image {stem}: {examples(on_disk[stem])}. Keep one."
            )
        elif on_disk[stem]:
            images[uid] += on_disk[stem]
        else:
            missing.append(stem)
    if not images:
        raise InputError(f"None of the frontal images in {table.name} is under {folder}.")
    counts = {
        "lateral views": lateral,
        "frontal images that are listed but not on disk": len(missing),
    }
    return images, [f"Left out: {count} {what}." for what, count in counts.items() if count]


def _standard_split(path: Path) -> tuple[dict[int, Split], dict[int, str]]:
    """Each uid's split, and its id in the file."""
    splits: dict[int, Split] = {}
    aliases = {}
    try:
        annotation = json.loads(read_text(path))
        for split in SPLITS:
            for entry in annotation[split]:
                uid = int(entry["id"].removeprefix("CXR").split("_")[0])
                aliases[uid] = entry["id"]
                if splits.setdefault(uid, split) != split:
                    raise InputError(f"{path} puts CXR{uid} in both {splits[uid]} and {split}.")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not R2Gen's IU X-ray annotation: it needs the lists train, val and test, "
            "with ids such as CXR2_IM-0652."
        ) from error
    return splits, aliases


def _seeded_split(uids: list[int]) -> dict[int, Split]:
    order = sorted(uids, key=lambda uid: digest(["split", uid]))
    val_start, test_start = len(order) * 7 // 10, len(order) * 8 // 10
    return {uid: SPLITS[(i >= val_start) + (i >= test_start)] for i, uid in enumerate(order)}
