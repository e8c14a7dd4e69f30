from itertools import count

from medcycle.model import progress


def test_a_log_file_gets_a_line_every_half_minute_and_none_for_a_quick_pass(monkeypatch, capsys):
    assert list(progress.tracked(range(6), 6, "Features")) == [*range(6)]
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": count(0, 10).__next__}))
    assert list(progress.tracked(range(6), 6, "Features")) == [*range(6)]
    lines = ["Features: 50%, about 30 s left", "Features: 100%, about 0 s left"]
    assert capsys.readouterr().err.splitlines() == lines
