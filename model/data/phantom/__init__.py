"""The phantom set: synthetic radiographs with known findings, and reports that describe them.

It is frozen. Any change to what it draws or says needs a new VERSION and makes old scores
incomparable; a test pins its content.
"""

import random
from pathlib import Path

import polars as pl
from filelock import FileLock
from PIL import Image

from medcycle.model.data.findings import Finding, pack
from medcycle.model.data.phantom.images import draw
from medcycle.model.data.phantom.reports import describe
from medcycle.model.data.readers.data_set import DataSet, index_table
from medcycle.model.files import written_atomically

NAME = "phantom"
VERSION = 1
SPLIT_SIZES = {"train": 6000, "val": 200, "test": 400}
SIDES = ("left", "right")
GRADES = ("mild", "moderate", "severe")
SIZES = ("small", "moderate", "large")

# Each finding's prevalence, and the qualifiers of which one each is drawn.
FINDINGS: dict[str, tuple[float, list[tuple[str, ...]]]] = {
    "cardiomegaly": (0.25, [GRADES]),
    "pleural effusion": (0.24, [SIDES, SIZES]),
    "pneumothorax": (0.18, [SIDES, SIZES]),
    "consolidation": (0.21, [SIDES, GRADES]),
    "nodule": (0.19, [SIDES, SIZES]),
    "pulmonary edema": (0.19, [GRADES]),
    "catheters, indwelling": (0.21, [SIDES]),
}


def phantom_findings(study: str) -> tuple[Finding, ...]:
    """Draws a phantom study's findings at random, seeded by the study's name."""
    generator = random.Random(f"findings {study}")
    return tuple(
        Finding(name, tuple(generator.choice(options) for options in qualifiers))
        for name, (prevalence, qualifiers) in FINDINGS.items()
        if generator.random() < prevalence
    )


def read_phantom(cache: Path) -> DataSet:
    """Returns the phantom set, and draws its images into the cache on first use."""
    folder = cache / f"{NAME}-v{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    studies = []
    with FileLock(folder / "lock"):
        for split in ("train", "val", "test"):
            for number in range(SPLIT_SIZES[split]):
                study = f"{split}-{number:04}"
                findings = phantom_findings(study)
                path = folder / f"{study}.png"
                # Half of the training studies will only ever give a report, so get no picture.
                imaged = split != "train" or number % 2 == 0
                if imaged and not path.exists():
                    with written_atomically(path) as partial:
                        Image.fromarray(draw(findings, seed=study)).save(partial, compress_level=1)
                studies.append(
                    {
                        "study": study,
                        "split": split,
                        "image": path.name if imaged else "",
                        "path": str(path) if imaged else "",
                        "labels": pack(findings),
                        "report": describe(findings, seed=study),
                    }
                )
    return DataSet(
        name=NAME,
        title=f"Phantom set v{VERSION} (synthetic)",
        layout="drawn into the cache",
        schema=NAME,
        table=index_table(pl.DataFrame(studies), view=pl.lit("frontal")),
        synthetic=True,
    )
