"""Reads the data sets at some paths. A large one is indexed once, and kept in the cache."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from io import StringIO
from multiprocessing import get_context
from pathlib import Path

import polars as pl

from medcycle import columns, tabular
from medcycle.model.config.trial import DataSettings
from medcycle.model.data import findings
from medcycle.model.data.caching import table_digest
from medcycle.model.data.readers import chexpert, iu_xray, mimic, nih, own, padchest, r2gen
from medcycle.model.data.readers.data_set import ON_DISK, DataSet, stamp
from medcycle.model.data.readers.disk import Disk, UndoubledDisk
from medcycle.model.data.readers.layouts import Layout, recognise
from medcycle.model.files import digest, file_digest, written_atomically

CACHE_FORMAT = 2
LARGE_INDEX = 20_000  # rows; a smaller data set is read afresh each time
LARGE_TABLES = 4_000_000  # bytes; above IU X-ray's and below MIMIC-CXR's, which are gzipped
STAMPS = {"path": pl.String, "size": pl.Int64, "mtime": pl.Int64}


def read_data_sets(
    paths: Iterable[Path],
    settings: DataSettings,
    cache: Path,
    *,
    imaged: Collection[Path] | None = None,
    afresh: bool = False,
) -> dict[Path, DataSet]:
    """Returns the data set at each path. All paths with parts of MIMIC-CXR give the same one.

    `imaged` are the paths whose training images will be used, by default all. If MIMIC-CXR's are
    not, they are looked for only beside a table that might list copies of them, which would be a
    leak. With `afresh`, no cached index is used.
    """
    places = {path: path.expanduser().resolve() for path in paths}
    layouts = {place: recognise(place) for place in dict.fromkeys(places.values())}
    mimic_places = sorted(place for place, layout in layouts.items() if layout.kind == mimic.NAME)
    for place in mimic_places[1:]:
        layouts[mimic_places[0]] = layouts[mimic_places[0]].joined(layouts.pop(place))
    mimic_images = (
        imaged is None
        or any(places[path] in mimic_places for path in imaged)
        or any(layout.kind in ("own", "r2gen") for layout in layouts.values())
    )
    indexes = {
        place: _Index(layout, settings, cache, mimic_images) for place, layout in layouts.items()
    }
    data_sets = {} if afresh else _read_side_by_side(indexes)
    for place, index in indexes.items():
        if place not in data_sets:
            data_sets[place] = index.read(afresh)
    return {
        path: data_sets[mimic_places[0] if place in mimic_places else place]
        for path, place in places.items()
    }


@dataclass(frozen=True)
class _Index:
    """Reads one download, through the cache if it is large."""

    layout: Layout
    settings: DataSettings
    cache: Path
    training_images: bool  # whether to look for MIMIC-CXR's

    @cached_property
    def tables(self) -> list[str]:
        """The paths of the files by which the download was recognised."""
        return [str(path) for paths in self.layout.files.values() for path in paths]

    @cached_property
    def file(self) -> Path:
        """The cached index's path, named by a hash of the places, the settings and the code."""
        kind = self.layout.kind
        settings = self.settings
        of_mimic = [settings.mimic_text, settings.mimic_cases, self.training_images]
        choices = {mimic.NAME: of_mimic, "own": settings.views}.get(kind)
        places = [[*map(str, self.layout.folders)], self.tables]
        key = digest([kind, places, settings.section, choices, _code()])
        return self.cache / f"index-v{CACHE_FORMAT}" / f"{key}.parquet"

    def read(self, afresh: bool = False) -> DataSet:
        """Returns the cached data set if none of its files has changed, and else reads it anew."""
        file = self.file
        if file.exists() and not afresh and (stored := _stored(file)):
            return stored
        file.unlink(missing_ok=True)
        if afresh:  # else MIMIC-CXR's index without its training images would outlive this one
            replace(self, training_images=False).file.unlink(missing_ok=True)

        stamps = {path: stamp(path) for path in self.tables}
        disk = UndoubledDisk(self.layout.folders)
        data = self._read_download(disk)
        if len(data.table) > LARGE_INDEX:
            _store(data, file, disk.walked | {path: stamp(path) for path in disk.read} | stamps)
        return data

    def _read_download(self, disk: Disk) -> DataSet:
        layout = self.layout
        if layout.kind == mimic.NAME:
            return mimic.read(layout, disk, self.settings, self.training_images)
        if layout.kind == "iu_xray":
            return iu_xray.read(layout, disk, self.settings.section, self.cache)
        if layout.kind == "own":
            return own.read(layout, disk, self.settings.views)
        readers = {"chexpert": chexpert, "nih": nih, "padchest": padchest, "r2gen": r2gen}
        return readers[layout.kind].read(layout, disk)


def _read_side_by_side(indexes: Mapping[Path, _Index]) -> dict[Path, DataSet]:
    """Reads and returns one large new data set, while a second process caches the other large ones.

    With fewer than two such sets it does nothing. Threads would not do: each of a million system
    calls would queue for the interpreter's lock.
    """
    slow = [
        place
        for place, index in indexes.items()
        if sum(stamp(path)[0] for path in index.tables) > LARGE_TABLES and not index.file.exists()
    ]
    if len(slow) < 2:
        return {}
    here, *others = sorted(slow, key=lambda place: indexes[place].layout.kind != mimic.NAME)
    process = get_context("spawn").Process(target=_cache_all, args=[[indexes[p] for p in others]])
    process.start()
    try:
        data = indexes[here].read()
        process.join()
    finally:
        process.terminate()
    return {here: data}


def _cache_all(indexes: Sequence[_Index]) -> None:
    """Reads data sets only to fill the cache, and says nothing.

    Whatever goes wrong here is met again, and reported, by the process that needs the index.
    """
    with suppress(Exception, KeyboardInterrupt), redirect_stderr(StringIO()):
        for index in indexes:
            index.read()


def _store(data: DataSet, file: Path, stamps: Mapping[str, tuple[int, int]]) -> None:
    """Caches a data set, and beside it the size and time of every file that it was read from."""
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


def _stored(file: Path) -> DataSet | None:
    """Returns a cached data set, or None if one of its files or folders has changed since."""
    details = json.loads(pl.read_parquet_metadata(file)["medcycle"])
    try:
        watched = pl.read_parquet(file.with_name(details.pop("stamps")), glob=False)
    except FileNotFoundError:
        return None
    if any(stamp(path) != (size, mtime) for path, size, mtime in watched.iter_rows()):
        return None
    details = {k: tuple(v) if isinstance(v, list) else v for k, v in details.items()}
    return DataSet(table=pl.read_parquet(file, glob=False), **details)


def _code() -> list[str]:
    """Hashes the readers' source files, so that an index that other code made is not used."""
    here = Path(__file__).parent
    shared = [Path(module.__file__ or "") for module in (columns, findings, tabular)]
    labels = here.parents[1] / "labels"  # for the sections and lines of reports
    rules = sorted(path for path in labels.iterdir() if path.suffix in (".py", ".yaml"))
    return [file_digest(path) for path in (*sorted(here.glob("*.py")), *shared, *rules)]
