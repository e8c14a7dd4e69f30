"""Maps the MeSH terms that people gave IU X-ray's studies to the 14 observations."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray

from medcycle.model.labels.schema import OBSERVATIONS, POSITIVE, UNMENTIONED

MAP = Path(__file__).with_name("mesh.yaml")


def mesh_labels(studies: Sequence[str]) -> NDArray[np.int8]:
    """Converts each study's MeSH terms to the 14 labels, as [studies, 14].

    A study's terms are joined by ";", as in indiana_reports.csv. MeSH records neither absence nor
    doubt, so every label is POSITIVE or UNMENTIONED.
    """
    entries = [
        (OBSERVATIONS.index(name), *_parse(entry))
        for name, listed in yaml.safe_load(MAP.read_text(encoding="utf-8")).items()
        for entry in listed
    ]
    labels = np.full((len(studies), len(OBSERVATIONS)), UNMENTIONED, dtype=np.int8)
    for row, terms in zip(labels, studies, strict=True):
        for heading, qualifiers in map(_parse, terms.split(";")):
            for column, wanted, needed in entries:
                if heading == wanted and needed <= qualifiers:
                    row[column] = POSITIVE
    return labels


def _parse(term: str) -> tuple[str, set[str]]:
    """Splits a MeSH term such as "Heart/enlarged" into its heading and its set of qualifiers."""
    heading, *qualifiers = (" ".join(part.casefold().split()) for part in term.split("/"))
    return heading, set(qualifiers)
