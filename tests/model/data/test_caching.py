import os

import numpy as np
import pytest

from medcycle.errors import InputError
from medcycle.model.data.caching import staged, staging_folder
from medcycle.model.data.streams import read


@pytest.fixture
def cached(tmp_path):
    (file := tmp_path / "cache/images-v2/key.npy").parent.mkdir(parents=True)
    np.save(file, np.random.default_rng(0).integers(256, size=(50, 37, 37), dtype=np.uint8))
    return np.load(file, mmap_mode="r")


def test_rows_that_are_asked_for_ahead_are_the_same_rows(cached):
    for array in (cached, cached[:20]):
        rows = np.random.default_rng(0).permutation(len(array))
        assert np.array_equal(read(array, rows), np.array(array)[rows])


def test_a_copy_is_made_once_and_whole(cached, tmp_path, monkeypatch):
    monkeypatch.setenv("LOCAL", str(tmp_path))
    folder = staging_folder("$LOCAL/node")
    (half := folder / "images-v2/.key/.half.npy").parent.mkdir(parents=True)
    half.touch()
    copy = staged(cached, folder)
    assert (copy.filename, half.exists()) == (folder / "images-v2/key.npy", False)
    cached.filename.unlink()
    assert np.array_equal(staged(cached, folder), cached)


def test_a_disk_too_small_for_it_is_refused(cached, tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 9}))
    with pytest.raises(InputError, match="--stage-cache"):
        staged(cached, staging_folder(str(tmp_path / "node")))


def test_the_kernel_is_asked_for_the_bytes_of_those_rows(cached, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "os.posix_fadvise", lambda file, start, size, _: asked.append(os.pread(file, size, start))
    )
    assert [row.tobytes() for row in read(cached, np.array([7, 0, 49]))] == asked
