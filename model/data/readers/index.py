"""Reads the data sets at some paths. A large one is indexed once, and kept in the cache."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from io import StringIO
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import polars as pl

from medcycle import columns, tabular, workbooks
from medcycle.model.config.data import DataSettings
from medcycle.model.data.caching import table_digest
from medcycle.model.data.readers import chexpert, iu_xray, mimic, nih, own, padchest, r2gen
from medcycle.model.data.readers.data_set import ON_DISK, DataSet, stamp
from medcycle.model.data.readers.doubled import UndoubledDisk
from medcycle.model.data.readers.layouts import Layout, recognise
from medcycle.model.files import digest, file_digest, written_atomically

CACHE_FORMAT = 2
LARGE_INDEX = 20_000  # rows; a smaller data set is read afresh each time
LARGE_TABLES = 4_000_000  # bytes; above IU X-ray's and below MIMIC-CXR's, which are gzipped
Stamps = dict[str, tuple[int, int]]
STAMPS = {"path": pl.String, "size": pl.Int64, "mtime": pl.Int64}
READERS = {
    "chexpert": chexpert.read,
    "nih": nih.read,
    "padchest": padchest.read,
    "r2gen": r2gen.read,
}


def read_data_sets(
    paths: Iterable[Path],
    settings: DataSettings,
    cache: Path,
    *,
    imaged: Collection[Path] | None = None,
    afresh: bool = False,
) -> dict[Path, DataSet]:
    """The data set at each path. All paths that hold parts of MIMIC-CXR give one and the same.

    `imaged` are those whose training images will be used, by default all. If MIMIC-CXR's are not,
    they are looked for only beside a table that might list copies of them, which would be a leak.
    """
    given = {path: path.expanduser().resolve() for path in paths}
    layouts = {place: recognise(place) for place in dict.fromkeys(given.values())}
    pooled = sorted(place for place, layout in layouts.items() if layout.kind == mimic.NAME)
    for place in pooled[1:]:
        layouts[pooled[0]] = layouts[pooled[0]].joined(layouts.pop(place))
    used = imaged is None or any(given[path] in pooled for path in imaged)
    used = used or any(layout.kind in ("own", "r2gen") for layout in layouts.values())
    indexes = {place: _Index(layout, settings, cache, used) for place, layout in layouts.items()}
    with _others_meanwhile([] if afresh else list(indexes.values())) as own:
        first = {place: index.read() for place, index in indexes.items() if index is own}
    read = first | {place: i.read(afresh) for place, i in indexes.items() if place not in first}
    return {path: read[place if place in read else pooled[0]] for path, place in given.items()}


@dataclass(frozen=True)
class _Index:
    layout: Layout
    settings: DataSettings
    cache: Path
    training_images: bool  # of MIMIC-CXR

    @cached_property
    def named(self) -> list[str]:
        return [str(path) for paths in self.layout.files.values() for path in paths]

    @cached_property
    def file(self) -> Path:
        kind, settings = self.layout.kind, self.settings
        of_mimic = [settings.mimic_text, settings.mimic_cases, self.training_images]
        choices = {mimic.NAME: of_mimic, "own": settings.views}.get(kind)
        places = [[*map(str, self.layout.folders)], self.named]
        key = digest([kind, places, settings.section, choices, _code()])
        return self.cache / f"index-v{CACHE_FORMAT}" / f"{key}.parquet"

    def read(self, afresh: bool = False) -> DataSet:
        layout, file = self.layout, self.file
        if file.exists() and not afresh:
            details = _kept_details(file)
            if _unchanged(file.with_name(details.pop("stamps"))):
                return DataSet(table=pl.read_parquet(file, glob=False), **details)
        file.unlink(missing_ok=True)
        if afresh:  # else MIMIC-CXR's index without its training images would outlive this one
            replace(self, training_images=False).file.unlink(missing_ok=True)

        stamps, disk = {path: stamp(path) for path in self.named}, UndoubledDisk(layout.folders)
        if layout.kind == mimic.NAME:
            data = mimic.read(layout, disk, self.settings, self.training_images)
        elif layout.kind == "iu_xray":
            data = iu_xray.read(layout, disk, self.settings.section, self.cache)
        elif layout.kind == "own":
            data = own.read(layout, disk, self.settings.views)
        else:
            data = READERS[layout.kind](layout, disk)
        if len(data.table) > LARGE_INDEX:
            _keep(data, file, disk.walked | {path: stamp(path) for path in disk.read} | stamps)
        return data


@contextmanager
def _others_meanwhile(indexes: Sequence[_Index]) -> Iterator[_Index | None]:
    """Of several large sets that are new, gives one to read while a process caches the others.

    Threads would not do: each of a million system calls would queue for the interpreter's lock.
    """
    slow = [
        index
        for index in indexes
        if sum(stamp(path)[0] for path in index.named) > LARGE_TABLES and not index.file.exists()
    ]
    if len(slow) < 2:
        yield None
        return
    own, *others = sorted(slow, key=lambda index: index.layout.kind != mimic.NAME)
    helper = get_context("spawn").Process(target=_cache_all, args=[others])
    helper.start()
    try:
        yield own
        helper.join()
    finally:
        helper.terminate()


def _cache_all(indexes: Sequence[_Index]) -> None:
    """Whatever goes wrong here is met again, and reported, by the process that needs the index."""
    with suppress(Exception, KeyboardInterrupt), redirect_stderr(StringIO()):
        for index in indexes:
            index.read()


def _keep(data: DataSet, file: Path, stamps: Stamps) -> None:
    """Stores the data set, and beside it the size and time of all that it was read from."""
    others = pl.DataFrame(((path, *then) for path, then in stamps.items()), STAMPS, orient="row")
    watched = pl.concat([data.table.filter(ON_DISK).select(*STAMPS), others])
    name = f"{file.stem}-{table_digest(watched)}.stamps"
    for old in file.parent.glob(f"{file.stem}-*.stamps"):
        old.unlink(missing_ok=True)
    with written_atomically(file.with_name(name)) as partial:
        watched.write_parquet(partial, compression="lz4")
    details = {f.name: getattr(data, f.name) for f in fields(data) if f.name != "table"}
    with written_atomically(file) as partial:
        metadata = {"medcycle": json.dumps(details | {"stamps": name})}
        data.table.write_parquet(partial, compression="lz4", metadata=metadata)


def _unchanged(stamps: Path) -> bool:
    """Whether every file and folder still has the size and time that it had at indexing."""
    try:
        watched = pl.read_parquet(stamps, glob=False)
    except FileNotFoundError:
        return False
    return all(stamp(path) == (size, mtime) for path, size, mtime in watched.iter_rows())


def _kept_details(file: Path) -> dict[str, Any]:
    """What a data set's file holds besides its table."""
    details = json.loads(pl.read_parquet_metadata(file)["medcycle"])
    return {k: tuple(v) if isinstance(v, list) else v for k, v in details.items()}


def _code() -> list[str]:
    """An index that other code made is not trusted."""
    here = Path(__file__).parent
    shared = [here.parent / "findings.py"]
    shared += [Path(module.__file__ or "") for module in (columns, tabular, workbooks)]
    labels = here.parents[1] / "labels"  # for the sections and lines of reports
    rules = sorted(path for path in labels.iterdir() if path.suffix in (".py", ".yaml"))
    return [file_digest(path) for path in (*sorted(here.glob("*.py")), *shared, *rules)]
