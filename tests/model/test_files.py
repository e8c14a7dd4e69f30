import os

import pytest

from medcycle.model.files import write_whole, written_atomically


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o400])
def test_a_replaced_file_keeps_its_mode_and_gets_a_new_time(tmp_path, mode):
    file = tmp_path / "table.csv"
    file.write_text("old")
    file.chmod(mode)
    os.utime(file, (0, 0))
    with written_atomically(file) as partial:
        partial.write_text("new")
        assert partial.stat().st_mode & 0o077 == 0
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", mode)
    assert file.stat().st_mtime > 0


def test_the_rights_of_a_group_that_cannot_be_kept_go_to_no_other(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    file = tmp_path / "table.csv"
    file.touch()
    file.chmod(0o660)
    monkeypatch.setattr(os, "chown", refuse)
    write_whole(file, "new")
    assert file.stat().st_mode & 0o777 == 0o600
