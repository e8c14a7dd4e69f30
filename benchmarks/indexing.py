"""How long the paper's data sets take to index, and in how much memory.

    python -m benchmarks.indexing FOLDER

It generates CheXpert, PadChest and MIMIC-CXR in their real layouts, at their real sizes and at a
tenth of them, with a file for every report and every image. The image files are a few bytes each,
since indexing decodes none. Each start is a new process, timed from outside, imports included.
What it read from the disk shows how little of it the system had cached.
FOLDER takes a million files and 4 GB, and is kept, so a second run skips the generating.
"""

import csv
import gzip
import json
import os
import random
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from medcycle.model.labels.schema import OBSERVATIONS

CHEXPERT, PADCHEST, REPORTS, MIMIC_IMAGES = 224_316, 160_868, 227_835, 377_110
WORDS = [f"word{number}" for number in range(3000)]


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    zipped = path.suffix == ".gz"
    with gzip.open(path, "wt", compresslevel=1) if zipped else path.open("w") as file:
        csv.writer(file).writerows([header])
        csv.writer(file).writerows(rows)


def write_file(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def flags(rng: random.Random) -> list[str]:
    """Returns 14 random label cells, written as CheXpert writes them."""
    return rng.choices(["", "1.0", "0.0", "-1.0"], [7, 1.5, 1, 0.5], k=14)


def prose(rng: random.Random, sentences: int) -> str:
    """Returns random sentences of seven invented words."""
    return " ".join(" ".join(rng.choices(WORDS, k=7)) + ".\n" for _ in range(sentences))


def chexpert(root: Path, count: int, rng: random.Random) -> Iterator[list[object]]:
    """Writes CheXpert's image files, and yields the rows of its table."""
    for row in range(count):
        study = row * 5 // 6
        path = f"train/patient{study // 3:05}/study{study % 3 + 1}/view{row % 2 + 1}_frontal.jpg"
        write_file(root / path, "c")
        yield [f"CheXpert-v1.0/{path}", "Male", 60, "Frontal", "AP", *flags(rng)]


def padchest(root: Path, count: int, rng: random.Random) -> Iterator[list[object]]:
    """Writes PadChest's image files, and yields the rows of its table."""
    for row in range(count):
        study = 10**37 + row * 2 // 3
        labels = rng.sample(WORDS[:174], 3)
        sentences = [[label, f"loc {rng.choice(WORDS[:104])}"] for label in labels]
        write_file(root / f"{row % 50}/{study}_{row}.png", "pp")
        named = [f"{study}_{row}.png", study, study // 2, "PA", prose(rng, 3), labels, sentences]
        yield [*named, *["dicom field"] * 29]


def mimic(root: Path, reports: int, images: int, rng: random.Random) -> None:
    """Writes MIMIC-CXR's reports, and MIMIC-CXR-JPG's images and tables."""
    split = []
    for row in range(images):
        number = row * reports // images
        study = 50_000_000 + number
        patient = number * 2 // 7
        subject = 10_000_000 + patient % 10 * 1_000_000 + patient
        part = "test" if patient % 124 < 2 else "validate" if patient % 124 == 2 else "train"
        place = f"files/p{subject // 10**6}/p{subject}/s{study}"
        image = f"{row:08x}-" * 4 + "0" * 8
        write_file(root / f"mimic-cxr-jpg/{place}/{image}.jpg", "mmm" if part == "train" else image)
        if not split or split[-1][1] != study:
            findings = f" FINDINGS:  {prose(rng, 6)} \n" if number % 3 else ""
            text = f"   FINAL REPORT\n INDICATION:  {prose(rng, 2)} \n{findings} IMPRESSION:  "
            write_file(root / f"mimic-cxr/{place}.txt", text + prose(rng, 2))
        split.append([image, study, subject, part])
    tables = root / "mimic-cxr-jpg/mimic-cxr-2.0.0-"
    write_table(
        Path(f"{tables}split.csv.gz"), ["dicom_id", "study_id", "subject_id", "split"], split
    )
    header = ["dicom_id", "ViewPosition", *(f"field{n}" for n in range(10))]
    write_table(
        Path(f"{tables}metadata.csv.gz"), header, ([r[0], "PA", *["text"] * 10] for r in split)
    )
    labels = ([50_000_000 + number, *flags(rng)] for number in range(reports))
    write_table(Path(f"{tables}chexpert.csv.gz"), ["study_id", *OBSERVATIONS], labels)


def generate(root: Path, divisor: int) -> None:
    """Writes the three data sets at their real sizes divided by `divisor`."""
    rng = random.Random(0)
    header = ["Path", "Sex", "Age", "Frontal/Lateral", "AP/PA", *OBSERVATIONS]
    folder = root / "chexpert"
    write_table(folder / "train.csv", header, chexpert(folder, CHEXPERT // divisor, rng))
    header = ["ImageID", "StudyID", "PatientID", "Projection", "Report", "Labels"]
    header += ["LabelsLocalizationsBySentence", *(f"field{n}" for n in range(29))]
    folder = root / "padchest"
    write_table(folder / "labels.csv.gz", header, padchest(folder, PADCHEST // divisor, rng))
    mimic(root, REPORTS // divisor, MIMIC_IMAGES // divisor, rng)
    (root / "done").touch()


def start(root: Path, pairs: bool) -> None:
    """Reads the data sets as a sweep does, with its leak checks, and prints the cost as JSON."""
    from medcycle.harness.plan.data_flags import Sources, read_corpus

    sources = Sources(
        images=(root / "chexpert", root / "padchest"),
        reports=root / "mimic-cxr",
        test=(root / "mimic-cxr-jpg",),
    )
    corpus = read_corpus(sources, root / "cache", pairs=pairs)
    found = {"sizes": corpus.sizes, "fingerprint": corpus.fingerprint, "ready": time.time()}
    usage = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    found["gb"] = sum(each.ru_maxrss for each in usage) / 1e6  # as if both peaked at once
    found["cpu"] = sum(each.ru_utime + each.ru_stime for each in usage)
    found["read"] = sum(each.ru_inblock for each in usage) * 512 / 1e9
    print(json.dumps(found))


def timed(root: Path, title: str, *flags: str) -> float:
    """Runs `start` in a new process, prints its figures, and returns its seconds."""
    command = [sys.executable, "-m", "benchmarks.indexing", str(root), "--start", *flags]
    began = time.time()
    found = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    seconds = found["ready"] - began
    print(
        f"{title:14}{seconds:6.1f} s ({found['cpu']:.1f} s of CPU), {found['gb']:.2f} GB of "
        f"memory, {found['read']:.1f} GB from the disk; {found['sizes']}",
        flush=True,
    )
    return seconds


def main(folder: Path) -> None:
    seconds = {}
    for divisor in (10, 1):
        root = folder / f"1_in_{divisor}"
        if not (root / "done").exists():
            generate(root, divisor)
            os.sync()
        shutil.rmtree(root / "cache", ignore_errors=True)
        seconds[divisor] = timed(root, f"first, 1/{divisor}")
    timed(root, "second start")
    print(f"Ten times the rows took {seconds[1] / seconds[10]:.1f} times as long.")
    timed(root, "then, pairs", "--pairs")


if __name__ == "__main__":
    place = Path(sys.argv[1]).resolve()
    if "--start" in sys.argv:
        start(place, "--pairs" in sys.argv)
    else:
        main(place)
