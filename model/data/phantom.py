"""The phantom set: synthetic radiographs with known findings, and reports that describe them.

It is frozen. Any change to what it draws or says needs a new VERSION and makes old scores
incomparable; a test pins its content.

A radiograph is drawn as soft shapes that add to or take from the tissue in the beam's way. x runs
from -1 to 1 across the picture and y from -1 at the top. As on a real film, the patient's left is
the viewer's right.
"""

import random
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import yaml
from filelock import FileLock
from numpy.typing import NDArray
from PIL import Image

from medcycle.model.data.findings import Finding, pack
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
ADVERBS = {"mild": "mildly", "moderate": "moderately", "severe": "severely"}

SIZE = 128  # pixels a side
Plane = NDArray
SIGNS = {"left": 1, "right": -1}
LEVELS = {"mild": 0, "small": 0, "moderate": 1, "severe": 2, "large": 2}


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


def describe(findings: Sequence[Finding], seed: str) -> str:
    """Writes a report that states these findings and denies some others. `seed` words it."""
    generator = random.Random(f"report {seed}")
    wording = _wording()
    present = {finding.name: finding.qualifiers for finding in findings}
    paragraphs = []
    for topic in wording["topics"]:
        sentences = [
            generator.choice(wording["present"][name]).format(**_slots(present[name]))
            for name in topic
            if name in present
        ]
        absent = [name for name in topic if name not in present and name in wording["absent"]]
        together = wording["absent_together"].get(" + ".join(absent))
        if together and generator.random() < 0.6:
            sentences.append(generator.choice(together))
        else:
            mentioned = [name for name in absent if generator.random() < 0.75]
            sentences += [generator.choice(wording["absent"][name]) for name in mentioned]
        paragraphs.append(sentences)
    if generator.random() < 0.3:
        generator.shuffle(paragraphs)
    if generator.random() < 0.4 or not any(paragraphs):
        paragraphs.append([generator.choice(wording["closing"])])
    return " ".join(f"{sentence.capitalize()}." for part in paragraphs for sentence in part)


def _slots(qualifiers: Sequence[str]) -> dict[str, str]:
    """Returns the side, grade and adverb that a finding's qualifiers give to a template."""
    grade = qualifiers[-1]
    return {"side": qualifiers[0], "grade": grade, "adverb": ADVERBS.get(grade, "")}


@cache
def _wording() -> dict[str, Any]:
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))


def draw(findings: Sequence[Finding], seed: str) -> NDArray[np.uint8]:
    """Draws a chest with these findings as uint8 [SIZE, SIZE]. `seed` decides build and pose."""
    chest = _Chest(np.random.default_rng(zlib.crc32(seed.encode())))
    found = {}
    for finding in findings:
        sign = next((SIGNS[q] for q in finding.qualifiers if q in SIGNS), 0)
        level = next((LEVELS[q] for q in finding.qualifiers if q in LEVELS), 0)
        found[finding.name] = (sign, level)

    density = chest.body()
    for sign in (-1, 1):
        here = {name: level for name, (side, level) in found.items() if side in (sign, 0)}
        density += chest.lung(sign, here)
    heart = chest.heart(found["cardiomegaly"][1] if "cardiomegaly" in found else None)
    density += heart * np.maximum(0.7 - density, 0.04) + chest.bones()
    if "catheters, indwelling" in found:
        density += chest.catheter(found["catheters, indwelling"][0])
    return chest.expose(density)


def _step(x: Plane, softness: float) -> Plane:
    """Rises smoothly from 0 to 1 as x passes 0."""
    return 0.5 + 0.5 * np.tanh(x / softness)


class _Chest:
    """One patient's build and pose, with a method to draw each structure."""

    def __init__(self, generator: np.random.Generator) -> None:
        self.generator = generator
        self.between = generator.uniform
        y, x = np.meshgrid(*[np.linspace(-1, 1, SIZE, dtype=np.float32)] * 2, indexing="ij")
        tilt = self.between(-0.07, 0.07)
        x, y = x + self.between(-0.06, 0.06), y + self.between(-0.06, 0.06)
        self.x = (x + tilt * y) * self.between(0.98, 1.16)
        self.y = (y - tilt * x) * self.between(0.98, 1.16)
        self.diaphragm = self.between(0.42, 0.6)

    def oval(self, x: float, y: float, width: float, height: float, softness: float) -> Plane:
        """Returns a soft-edged ellipse around (x, y), which is 1 inside and 0 outside."""
        return _step(1 - np.hypot((self.x - x) / width, (self.y - y) / height), softness)

    def mottle(self, cells: int) -> Plane:
        """Returns smooth noise of about unit size, with this many cells across the picture."""
        coarse = Image.fromarray(self.generator.standard_normal((cells, cells), dtype=np.float32))
        return np.asarray(coarse.resize((SIZE, SIZE), Image.Resampling.BICUBIC))

    def body(self) -> Plane:
        """Returns the density of the trunk and the shoulders."""
        trunk = self.oval(0, 0.4, self.between(0.9, 1.05), 1.4, 0.06)
        shoulders = self.oval(0, -0.68, 1.3, 0.26, 0.25)
        return 0.06 + self.between(0.5, 0.6) * np.maximum(trunk, 0.8 * shoulders)

    def lung(self, sign: int, levels: dict[str, int]) -> Plane:
        """Returns the change in density that one lung makes, with the findings on its side."""
        outward = sign * self.x
        dome = self.diaphragm + 0.03 * sign + 0.9 * (outward - 0.36) ** 2
        cavity = self.oval(sign * 0.4, 0.2, 0.37, 0.96, 0.06) * _step(dome - self.y, 0.03)
        cavity *= _step(outward - 0.1, 0.03)
        hilum = self.oval(sign * 0.17, -0.05, 0.26, 0.36, 0.7)
        tissue = 0.1 + self.between(0.04, 0.12) * hilum + 0.025 * self.mottle(28) * (0.6 + hilum)
        if (level := levels.get("pulmonary edema")) is not None:
            wings = self.oval(sign * 0.26, 0.02, 0.3 + 0.04 * level, 0.42 + 0.05 * level, 0.5)
            tissue += wings * (0.13 + 0.04 * level + 0.05 * self.mottle(22))
        if (level := levels.get("consolidation")) is not None:
            x, y = self.between(0.42, 0.56), self.between(-0.35, 0.2)
            radius = 0.15 + 0.04 * level
            patch = self.oval(sign * x, y, radius * 1.1, radius, 0.35)
            tissue += patch * (0.25 + 0.05 * self.mottle(18))
        if (level := levels.get("pneumothorax")) is not None:
            gap = 0.11 + 0.06 * level
            shrunk = self.oval(
                sign * (0.4 - gap / 2), 0.2 + gap, 0.37 - gap / 4, 0.96 - gap / 2, 0.03
            )
            air = (1 - shrunk) * _step(0.1 + 0.15 * level - self.y, 0.15)
            pleura = 4 * shrunk * (1 - shrunk) * _step(0.1 - self.y, 0.15)
            tissue = tissue * (1 - air) - 0.07 * air + 0.08 * pleura
        if (level := levels.get("pleural effusion")) is not None:
            surface = self.diaphragm - 0.1 - 0.14 * level - 0.7 * np.maximum(outward - 0.35, 0) ** 2
            fluid = _step(self.y - surface, 0.06)
            tissue = tissue * (1 - fluid) + 0.5 * fluid
        if (level := levels.get("nodule")) is not None:
            x, y = self.between(0.36, 0.56), self.between(-0.42, 0.05)
            radius = 0.055 + 0.018 * level
            tissue += 0.36 * self.oval(sign * x, y, radius, radius, 0.15)
        return cavity * (tissue - 0.44)

    def heart(self, enlargement: int | None) -> Plane:
        """Returns the mask of the heart and the mediastinum. None is a heart of normal size."""
        width = self.between(0.24, 0.31)
        if enlargement is not None:
            width = self.between(0.36, 0.4) + 0.05 * enlargement
        heart = self.oval(0.09, self.diaphragm - 0.17, width, 0.17 + 0.42 * width, 0.08)
        return np.maximum(heart, 0.9 * self.oval(0.02, -0.2, self.between(0.1, 0.15), 0.7, 0.2))

    def bones(self) -> Plane:
        """Returns the density of the ribs, the collarbones and the spine."""
        across = np.abs(self.x)
        arcs = (self.y - 0.55 * (across - 0.2) ** 2) * self.between(27, 34) + self.between(0, 6.3)
        ribs = _step(np.sin(arcs) - 0.3, 0.4) * self.oval(0, 0.05, 0.82, 0.88, 0.08)
        collar = _step(0.028 - np.abs(self.y + 0.56 + self.between(0.1, 0.25) * across), 0.015)
        spine = _step(0.06 - across, 0.03) * (0.8 + 0.2 * np.sin(self.y * 50))
        return self.between(0.03, 0.06) * ribs + 0.07 * collar * (across < 0.75) + 0.09 * spine

    def catheter(self, sign: int) -> Plane:
        """Returns the density of a line that enters under a collarbone and turns to the heart."""
        tip = self.between(-0.1, 0.15)
        bend = self.between(0.55, 0.7)
        reach = 0.75 + 0.1 * sign  # from either side, it ends just right of the spine
        ring = np.hypot((sign * self.x - 0.75) / reach, (self.y - tip) / (tip + bend))
        quarter = (sign * self.x < 0.75) * _step(tip - self.y, 0.02)
        return 0.3 * _step(0.022 - np.abs(ring - 1), 0.012) * quarter

    def expose(self, density: Plane) -> NDArray[np.uint8]:
        """Turns density into grey bytes, with uneven exposure, contrast and quantum noise."""
        film = np.clip(density + 0.015 * self.mottle(4), 0, 1) ** self.between(0.8, 1.25)
        film = film * self.between(0.9, 1.15) + self.between(-0.04, 0.04)
        film += self.generator.normal(0, self.between(0.01, 0.035), film.shape)
        return (film.clip(0, 1) * 255).round().astype(np.uint8)
