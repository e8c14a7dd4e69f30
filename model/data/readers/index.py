"""Reads the data sets at some paths. A large one is indexed once, and kept in the cache."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path

import polars as pl

from medcycle import tabular
from medcycle.model.data import identity
from medcycle.model.data.config import DataSettings
from medcycle.model.data.data_set import ON_DISK, REPORTED, TRAINING, DataSet, stamp
from medcycle.model.data.disk import Disk
from medcycle.model.data.readers import chexpert, iu_xray, mimic, nih, own, padchest, r2gen
from medcycle.model.data.readers.layouts import Layout, recognise
from medcycle.model.files import digest, file_digest, written_atomically

CACHE_FORMAT = 1
SAMPLE = 2000  # folders, and as many images, whose sizes and times vouch for the others
READERS = {
    "chexpert": chexpert.read,
    "iu_xray": iu_xray.read,
    "nih": nih.read,
    "own": own.read,
    "padchest": padchest.read,
    "r2gen": r2gen.read,
}


def read_data_sets(
    paths: Iterable[Path], settings: DataSettings, cache: Path, *, afresh: bool = False
) -> dict[Path, DataSet]:
    """The data set at each path. All paths that hold parts of MIMIC-CXR give one and the same."""
    given = {path: path.expanduser().resolve() for path in paths}
    layouts = {place: recognise(place) for place in dict.fromkeys(given.values())}
    pooled = sorted(place for place, layout in layouts.items() if layout.kind == mimic.NAME)
    for place in pooled[1:]:
        layouts[pooled[0]] = layouts[pooled[0]].joined(layouts.pop(place))
    read = {place: _indexed(layout, settings, cache, afresh) for place, layout in layouts.items()}
    return {path: read[place if place in read else pooled[0]] for path, place in given.items()}


def _indexed(layout: Layout, settings: DataSettings, cache: Path, afresh: bool) -> DataSet:
    named = [str(path) for paths in layout.files.values() for path in paths]
    choices = [settings.mimic_text, settings.mimic_cases] if layout.kind == mimic.NAME else []
    key = digest([layout.kind, [*map(str, layout.folders)], named, choices, _code()])
    file = cache / f"index-v{CACHE_FORMAT}" / f"{key}.parquet"
    if file.exists() and not afresh:
        details = json.loads(pl.read_parquet_metadata(file)["medcycle"])
        if all(stamp(path) == tuple(then) for path, then in details.pop("stamps").items()):
            details = {k: tuple(v) if isinstance(v, list) else v for k, v in details.items()}
            return DataSet(table=pl.read_parquet(file, glob=False), **details)
    file.unlink(missing_ok=True)

    stamps, disk = {path: stamp(path) for path in named}, Disk(layout.folders)
    if layout.kind == mimic.NAME:
        data = mimic.read(layout, disk, settings)
    else:
        data = READERS[layout.kind](layout, disk)
    if len(data.table) > identity.LARGE and not _half_there(data):
        evaluated, trained = (
            data.table.filter(ON_DISK & rows) for rows in (_evaluable(data), ~_evaluable(data))
        )
        folders = [*sorted(disk.walked, key=len)[:SAMPLE], *_sample(disk.walked)]
        beside = {str(Path(report).parent) for report in disk.read}
        files = [*evaluated["path"], *disk.read, *beside, *_sample(trained["path"].to_list())]
        stamps = {path: stamp(path) for path in (*folders, *files)} | stamps
        details = {f.name: getattr(data, f.name) for f in fields(data) if f.name != "table"}
        with written_atomically(file) as partial:
            metadata = {"medcycle": json.dumps(details | {"stamps": stamps})}
            data.table.write_parquet(partial, compression="lz4", metadata=metadata)
    return data


def _evaluable(data: DataSet) -> pl.Expr:
    """A user's table of pairs that has no split may serve, whole, as a test set."""
    return ~TRAINING | (REPORTED & (data.own and not data.split_kind))


def _half_there(data: DataSet) -> bool:
    """Whether some files of an evaluated split are still to come, which no stamp could show."""
    splits = data.table.filter(_evaluable(data)).group_by("split")
    mixed = (ON_DISK.n_unique() > 1) | (pl.col("report").is_null().n_unique() > 1)
    return splits.agg(half=REPORTED.any() & mixed)["half"].any()


def _sample(paths: Sequence[str]) -> Sequence[str]:
    return paths[:: len(paths) // SAMPLE + 1]


def _code() -> list[str]:
    """An index that other code made is not trusted."""
    here = Path(__file__).parent
    shared = [here.parent / f"{name}.py" for name in ("data_set", "disk", "records")]
    return [
        file_digest(path) for path in (*sorted(here.glob("*.py")), *shared, Path(tabular.__file__))
    ]
