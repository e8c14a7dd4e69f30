import hashlib
import io
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from medcycle.errors import InputError
from medcycle.model.data.readers import fetch


@pytest.fixture
def server(sets, monkeypatch, cli):
    """Open-i on loopback. `faults` are what the next answers do wrong."""
    pictures = io.BytesIO()
    with tarfile.open(fileobj=pictures, mode="w:gz", compresslevel=1) as archive:
        for path in sets.open_i.glob("png/CXR1_*"):
            archive.add(path, path.name)
    contents = [(sets.open_i / "NLMCXR_reports.tgz").read_bytes(), pictures.getvalue()]
    files = {f"/{a.name}": content for a, content in zip(fetch.ARCHIVES, contents, strict=True)}
    archives = [
        replace(archive, size=len(content), sha256=hashlib.sha256(content).hexdigest())
        for archive, content in zip(fetch.ARCHIVES, contents, strict=True)
    ]
    monkeypatch.setattr(fetch, "ARCHIVES", archives)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    faults, starts = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            fault, content = faults.pop(0) if faults else "", files[self.path]
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            starts.append(start)
            start = 0 if fault == "no ranges" else start
            self.send_response(206 if start else 200)
            if start:
                self.send_header(
                    "Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}"
                )
            self.send_header("Content-Type", "text/html" if fault == "page" else "application/gzip")
            self.send_header("Content-Length", str(len(content) - start))
            self.end_headers()
            body = content[::-1] if fault == "garbled" else content
            self.wfile.write(body[start : 500 if fault == "cut" else None])

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{http.server_port}"
        yield SimpleNamespace(
            faults=faults, starts=starts, run=lambda: cli("data", "fetch", "iu-xray", "--url", url)
        )
        http.shutdown()


@pytest.mark.parametrize(
    ("faults", "message", "starts"),
    [
        (["", "cut"], "broke off at 500", [0, 0, 500]),
        (["cut", "no ranges"], "broke off", [0, 500, 0]),
        (["page"], "a web page", [0, 0, 0]),
        (["garbled"], "expected SHA-256", [0, 0, 0]),
    ],
)
def test_a_failed_download_is_named_and_the_next_continues(server, cli, faults, message, starts):
    server.faults += faults
    failed = server.run()
    assert (failed.returncode, message in failed.stderr) == (2, True)
    assert [server.run().returncode, server.run().returncode, server.starts] == [0, 0, starts]
    assert "2 images and 62 reports" in cli("data", "check", "iu_xray").stdout


@pytest.mark.parametrize(("name", "kind"), [("../out", tarfile.REGTYPE), ("in", tarfile.SYMTYPE)])
def test_an_archive_writes_nothing_outside_its_folder(tmp_path, name, kind):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, ".."
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        archive.addfile(member, io.BytesIO())
    with pytest.raises(InputError, match="Cannot unpack"):
        fetch.unpack(tmp_path / "a.tgz", tmp_path / "folder")
    assert [path.name for path in tmp_path.iterdir()] == ["a.tgz"]
