"""Downloads IU X-ray from Open-i."""

import hashlib
import shutil
import tarfile
import zlib
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import Request, urlopen

from filelock import FileLock

from medcycle.errors import InputError
from medcycle.model.data.caching import require_space
from medcycle.model.progress import tracked

CHUNK = 2**20
TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Archive:
    """A file to download, with the size and checksum that it must have."""

    name: str
    size: int
    sha256: str
    folder: str  # into which it is unpacked


ARCHIVES = (
    Archive(
        "NLMCXR_reports.tgz",
        1_112_632,
        "8fb6de7eec73d8c3665067ad4bb003ccd57f971ae316d2642e1627ac7268667a",
        "reports",
    ),
    Archive(
        "NLMCXR_png.tgz",
        1_360_814_128,
        "baf3abfe19ba5d58efe69002aed1e71aa2e6d5efb3238db9adcac210ad44bdf2",
        "images",
    ),
)


def fetch_iu_xray(url: str, folder: Path) -> None:
    """Downloads and unpacks IU X-ray into a folder, going on from where an earlier call stopped."""
    with FileLock(folder / ".fetch.lock"):
        for archive in ARCHIVES:
            file = folder / archive.name
            if not (folder / archive.folder).exists():
                if not file.exists():
                    _download(f"{url.rstrip('/')}/{archive.name}", archive, file)
                unpack(file, folder / archive.folder)


def _download(url: str, archive: Archive, file: Path) -> None:
    """Downloads an archive to `file`, which appears only when it has the right checksum."""
    partial = file.with_name(f"{file.name}.partial")
    have = partial.stat().st_size if partial.exists() else 0
    require_space(file.parent, 2 * archive.size - have)  # once packed, and once unpacked
    try:
        if have < archive.size:
            _continue(url, archive, partial, have)
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(f"Cannot download {url}: {error}. Run this again to continue.") from error
    have = partial.stat().st_size
    if have < archive.size:
        raise InputError(
            f"{url} broke off at {have:,} of {archive.size:,} bytes. Run this again to continue."
        )
    with partial.open("rb") as whole:
        checksum = hashlib.file_digest(whole, "sha256").hexdigest()
    if checksum != archive.sha256:
        partial.unlink()
        raise InputError(
            f"{url} did not have the expected SHA-256, and was deleted. Run this again, or "
            f"download it yourself to {file}, which is then unpacked as it is."
        )
    partial.replace(file)


def _continue(url: str, archive: Archive, partial: Path, have: int) -> None:
    """Appends the rest of an archive to a partial file, or starts again if the server cannot."""
    request = Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    with urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        if response.headers.get_content_type() == "text/html":
            raise ValueError("the server answered with a web page, as it does when it is down")
        resumed = response.headers.get("Content-Range", "").startswith(f"bytes {have}-")
        with partial.open("ab" if resumed else "wb") as out:
            chunks = iter(lambda: response.read(CHUNK), b"")
            total = archive.size // CHUNK + 1
            for chunk in tracked(chunks, total, archive.name, done=out.tell() // CHUNK):
                out.write(chunk)
                if out.tell() > archive.size:
                    break


def unpack(file: Path, folder: Path) -> None:
    """Unpacks a tar archive into `folder`, which appears only when it is whole.

    Links, devices and paths that lead outside the folder are refused.
    """

    def only_files(member: tarfile.TarInfo, destination: str) -> tarfile.TarInfo | None:
        if not (member.isfile() or member.isdir()):
            raise tarfile.SpecialFileError(member)
        return tarfile.data_filter(member, destination)

    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        with tarfile.open(file) as archive:
            archive.extractall(partial, tracked(archive, None, "Unpacking"), filter=only_files)
        partial.replace(folder)
    except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
        shutil.rmtree(partial, ignore_errors=True)
        raise InputError(
            f"Cannot unpack {file}: {error}. Delete it, and run this again."
        ) from error
