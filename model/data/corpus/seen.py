"""What a model has been trained and validated on, so that later data can be checked against it.

A *mark* is a text that stands for one study, patient or image file. A checkpoint holds their
hashes, for itself and for every model that it went on from.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from medcycle.errors import InputError, examples

if TYPE_CHECKING:  # so that torch alone can load a checkpoint
    from medcycle.model.data.corpus.parts import EvaluationSet, ImageSource
    from medcycle.model.data.corpus.selection import Selection

UNKNOWN_DATA = "?"  # among the data sets of a model that kept no record of them
Hashes = NDArray[np.int64]


@dataclass(frozen=True, kw_only=True, eq=False)
class Seen:
    """The hashed marks of a model's data, by the role that it played."""

    images: Hashes
    reports: Hashes
    pairs: Hashes
    validation: Hashes
    sets: NDArray[np.uint8]  # the data sets' families as text, one to a line

    @classmethod
    def of(cls, selection: "Selection", val: "EvaluationSet") -> Self:
        """Returns what one trial sees. It counts every pair, whatever share is trained on."""
        pairs = selection.all_pairs
        parts: list[Any] = [selection.images, *selection.reports, val, *([pairs] if pairs else [])]
        ids_of_val = val.marks.filter(~val.marks.str.starts_with("image "))
        return cls(
            images=_sorted(_image_marks(selection.images)),
            reports=_sorted(mark for source in selection.reports for mark in source.marks),
            pairs=_sorted(_image_marks(pairs) if pairs else ()),
            validation=_sorted([*ids_of_val, *(f"image {case.digest}" for case in val.cases)]),
            sets=_as_bytes(part.family for part in parts),
        )

    @classmethod
    def unknown(cls) -> Self:
        none = _hashed(())
        sets = _as_bytes([UNKNOWN_DATA])
        return cls(images=none, reports=none, pairs=none, validation=none, sets=sets)

    @property
    def families(self) -> set[str]:
        return set(self.sets.tobytes().decode().splitlines())

    def __or__(self, other: "Seen") -> "Seen":
        roles = (one.name for one in fields(self) if one.name != "sets")
        marks = {role: np.union1d(getattr(self, role), getattr(other, role)) for role in roles}
        return Seen(**marks, sets=_as_bytes(self.families | other.families))

    def refuse_cases(self, part: "EvaluationSet", model: str, *, is_test: bool) -> None:
        """Raises InputError if these cases were trained on or, for a test set, validated on."""
        marks = [*part.marks, *(f"image {case.digest}" for case in part.cases)]
        roles = {"trained": np.concatenate([self.images, self.reports, self.pairs])}
        if is_test:
            roles["validated"] = self.validation
        for verb, hashes in roles.items():
            if shared := _among(marks, hashes):
                split = "test" if is_test else "validation"
                raise InputError(
                    f"{model} was {verb} on {split} cases of {part.name}: {examples(shared, 3)}."
                )

    def refuse_pairing(self, selection: "Selection", model: str) -> None:
        """Raises InputError if an unpaired model would come to see both halves of one study."""
        if selection.all_pairs or len(self.pairs):
            return
        reports = [mark for source in selection.reports for mark in source.marks]
        shared = _among(selection.images.marks.to_list(), self.reports)
        if shared := shared or _among(reports, self.images):
            raise InputError(
                f"Together with {model}, training would see both the images and the reports of "
                f"{examples(shared, 3)}. Training must be unpaired, unless pairs.share is above 0."
            )


def _image_marks(source: "ImageSource") -> list[str]:
    return [*source.marks, *("image " + source.table["content"])]


def _hashed(marks: Iterable[str]) -> Hashes:
    digests = b"".join(hashlib.sha256(mark.encode()).digest()[:8] for mark in marks)
    return np.frombuffer(digests, "<i8").copy()


def _sorted(marks: Iterable[str]) -> Hashes:
    """Hashes marks, in an order that is the same in every run and links no two of them."""
    return np.unique(_hashed(marks))


def _among(marks: list[str], hashes: Hashes) -> list[str]:
    """Returns the marks whose hashes are among these, the studies and patients first."""
    found = np.isin(_hashed(marks), hashes)
    shared = (mark for mark, is_shared in zip(marks, found, strict=True) if is_shared)
    return sorted(shared, key=lambda mark: (mark.startswith("image "), mark))


def _as_bytes(names: Iterable[str]) -> NDArray[np.uint8]:
    return np.frombuffer("\n".join(sorted(set(names))).encode(), np.uint8).copy()
