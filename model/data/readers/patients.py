"""Patients that a user's table names only in its images' paths."""

import polars as pl

# Each is looked for in a path's last three parts, since a folder above may be named anything.
IN_PATH = (
    r"(?:^|/)((?:patient|subject|sub|pat|pid)[ _-]?[0-9]+)(?:[/_.-]|$)",  # as in CheXpert or BIDS
    r"(?:^|/)(p1[0-9]{7})/",  # MIMIC-CXR
)
NIH_NAME = r"(?:^|/)(000[0-9]{5})_[0-9]{3}(?:\.|$)"
UNKNOWN = (
    "Patients are not known, so leaks by patient were not checked, and intervals may be too "
    "narrow. Give each row a 'patient'."
)


def patients_in_paths(images: pl.Series) -> tuple[pl.Series | None, tuple[str, ...]]:
    """Each row's patient, if every path names one, and a note on what was found."""
    end = images.str.to_lowercase().str.replace_all("\\", "/", literal=True)
    end = end.str.split("/").list.tail(3).list.join("/")
    # Without the prefix, NIH's 00000007 would be patient 7 of another table.
    found = [*(end.str.extract(pattern) for pattern in IN_PATH), "nih" + end.str.extract(NIH_NAME)]
    patients = pl.select(pl.coalesce(found)).to_series()
    if patients.has_nulls():
        return None, (UNKNOWN,)
    return patients, (f"Patients were taken from the images' paths, such as {patients.min()!s}.",)
