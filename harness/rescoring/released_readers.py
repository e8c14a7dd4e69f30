"""Reads a sweep's data with the readers that it was trained with, from its snapshot.

A mended reader can give other rows for the same files. Only the old one can show that the files are
unchanged, and which of them the sweep's models saw.
"""

import json
import os
import subprocess
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from medcycle.errors import InputError
from medcycle.harness.disk.source import FOLDER, Source
from medcycle.model.config.data import DataSettings
from medcycle.model.data.data_set import DataSet
from medcycle.model.data.readers.index import kept_details

# By the digest of `_reading`. A folder may be anyone's, so no code is run but a release's own.
RELEASES = {"563bb01ba3f9c35d": "b58e412"}
# Written against the releases' modules, not against today's.
SCRIPT = """
import dataclasses, json, pathlib, sys
from medcycle.errors import InputError
from medcycle.model.data.readers.index import DataSettings, read_data_sets

paths, imaged, settings, cache, out = json.load(sys.stdin)
known = {field.name for field in dataclasses.fields(DataSettings)}
settings = DataSettings(**{name: settings[name] for name in known if name in settings})
paths, imaged = ([pathlib.Path(path) for path in given] for given in (paths, imaged))
try:
    found = read_data_sets(paths, settings, pathlib.Path(cache), imaged=imaged)
except InputError as error:
    sys.exit(str(error))
sets = list(dict.fromkeys(found.values()))
for number, data in enumerate(sets):
    details = json.dumps({name: value for name, value in vars(data).items() if name != "table"})
    data.table.write_parquet(f"{out}/{number}.parquet", metadata={"medcycle": details})
print(json.dumps([sets.index(found[path]) for path in paths]))
"""


@dataclass(frozen=True)
class ReleasedReaders:
    source: Source

    @classmethod
    def of(cls, sweep: Path) -> "ReleasedReaders | None":
        """None unless the sweep's folder holds the readers of an earlier release."""
        source = _reading(Source.saved(sweep))
        return cls(source) if source.digest in RELEASES else None

    def __call__(
        self,
        paths: Iterable[Path],
        settings: DataSettings,
        cache: Path,
        *,
        imaged: Collection[Path],
    ) -> dict[Path, DataSet]:
        """As `read_data_sets`."""
        paths = list(paths)
        with TemporaryDirectory() as folder:
            self.source.save(Path(folder))  # the checked bytes, and no compiled file beside them
            done = subprocess.run(
                [sys.executable, "-P", "-c", SCRIPT],
                input=json.dumps(
                    [paths, list(imaged), settings.flat(), cache, folder], default=str
                ),
                env=os.environ | {"PYTHONPATH": str(Path(folder, FOLDER))},
                capture_output=True,
                text=True,
            )
            if done.returncode:
                raise InputError(done.stderr.strip().rpartition("\n")[2])
            numbers = json.loads(done.stdout)
            files = [Path(folder, f"{n}.parquet") for n in range(len(set(numbers)))]
            sets = [DataSet(table=pl.read_parquet(file), **kept_details(file)) for file in files]
        return {path: sets[number] for path, number in zip(paths, numbers, strict=True)}


def running_digest() -> str:
    """This version's key in RELEASES."""
    return _reading(Source.running()).digest


def _reading(source: Source) -> Source:
    """The part of the source that reading data imports."""
    return Source({k: v for k, v in source.files.items() if k.startswith("model/") or "/" not in k})
