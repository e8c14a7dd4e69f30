"""A change of any label, defect or cleaned text needs a new version."""

import json

import pytest

from medcycle.model.labels import builtin, phrases
from medcycle.model.scoring import cleaning, defects
from medcycle.model.scoring.scorer import Scorer
from tests import known_reports


def test_known_reports_give_what_their_versions_recorded():
    messages = known_reports.unversioned_changes()
    assert not messages, "\n".join(messages)
    header, _ = known_reports.read()
    assert header == known_reports.versions(), "Run `python -m tests.known_reports`."


def test_the_signature_names_the_recorded_versions():
    header, _ = known_reports.read()
    parts = Scorer(meteor=False).signature.split("|")
    assert f"labeller:builtin-{header['labels']['version']}" in parts
    assert f"defects:{header['defects']['version']}" in parts
    assert f"clean:{header['cleaning']['version']}" in parts


@pytest.fixture
def small_record(tmp_path):
    file = tmp_path / "known.jsonl"
    file.write_text(json.dumps(known_reports.versions()))
    known_reports.record(["No left effusion. Right effusion."], file)
    return file


def test_a_changed_label_is_recorded_only_under_new_versions(small_record, monkeypatch):
    monkeypatch.setattr(builtin, "PRECEDENCE", (-2, 1, -1, 0))
    with pytest.raises(SystemExit, match=r"(?s)Raise LABELLER_VERSION.*Right effusion"):
        known_reports.record(file=small_record)
    monkeypatch.setattr(builtin, "LABELLER_VERSION", "next")
    with pytest.raises(SystemExit, match="Raise DEFECTS_VERSION"):
        known_reports.record(file=small_record)
    monkeypatch.setattr(defects, "DEFECTS_VERSION", "next")
    known_reports.record(file=small_record)
    header, [row] = known_reports.read(small_record)
    assert (header["labels"]["version"], row["labels"][10]) == ("next", "-")


def test_changed_cleaning_needs_a_new_version(small_record, monkeypatch):
    monkeypatch.setattr(cleaning, "clean_report", str.upper)
    [message] = known_reports.unversioned_changes(small_record)
    assert message.startswith("Raise CLEANING")


@pytest.mark.parametrize(("line", "needed"), [("# a comment", 0), ("    - alongside", 1)])
def test_a_new_phrase_needs_a_version_and_a_comment_does_not(
    small_record, monkeypatch, tmp_path, line, needed
):
    edited = tmp_path / "phrases.yaml"
    edited.write_text(phrases.PHRASES.read_text("utf-8") + line, "utf-8")
    monkeypatch.setattr(phrases, "PHRASES", edited)
    assert len(known_reports.unversioned_changes(small_record)) == needed
