"""Holds the labeller, the defect rules and the cleaning to their versions.

known_reports.jsonl has a first line with the versions, and then an invented report on each line,
with what those versions give for it. These are records, not right answers: some labels are wrong.

After raising a version, run `python -m tests.known_reports [NEW_REPORT ...]` to record its results.
"""

import json
import sys
from pathlib import Path

import yaml

from medcycle.model.files import digest
from medcycle.model.labels import builtin, language, phrases
from medcycle.model.labels.markup import prose
from medcycle.model.scoring import cleaning, defects

FILE = Path(__file__).with_suffix(".jsonl")
WHERE = {
    "labels": "LABELLER_VERSION in model/labels/builtin.py",
    "defects": "DEFECTS_VERSION in model/scoring/defects.py",
    "cleaning": "CLEANING in model/scoring/cleaning.py",
}
SIGNS = {1: "+", 0: "-", -1: "?", -2: "."}


def versions():
    """For each part, its version and what else it depends on.

    A new phrase changes the labels of some report, even if no known report has that phrase.
    """
    word_lists = [
        yaml.safe_load(file.read_text("utf-8")) for file in (phrases.PHRASES, language.WORDS)
    ]
    return {
        "labels": {"version": builtin.LABELLER_VERSION, "uses": digest(word_lists)},
        "defects": {"version": defects.DEFECTS_VERSION, "uses": builtin.LABELLER_VERSION},
        "cleaning": {"version": cleaning.CLEANING, "uses": None},
    }


def results(report):
    """What each part gives for a report. CheXbert reads `prose` under the labeller's version."""
    labels = builtin.BuiltinLabeller().label([report])[0].tolist()
    return {
        "report": report,
        "labels": "".join(SIGNS[value] for value in labels) + " " + digest(prose(report))[:4],
        "defects": "".join(str(int(verdict)) for verdict in defects.defects(report)),
        "cleaning": digest(cleaning.clean_report(report))[:4],
    }


def read(file=FILE):
    """The recorded versions, and the recorded results of each report."""
    header, *rows = map(json.loads, file.read_text("utf-8").splitlines())
    return header, rows


def unversioned_changes(file=FILE):
    """A message for each part whose results differ from the record while its version does not."""
    header, rows = read(file)
    found = [results(row["report"]) for row in rows]
    messages = []
    for part, current in versions().items():
        if current["version"] != header[part]["version"]:
            continue
        changes = [
            f"{old['report']!r} gave {old[part]} and now gives {new[part]}"
            for old, new in zip(rows, found, strict=True)
            if old[part] != new[part]
        ]
        if current != header[part]:
            changes.append("The word lists or the labeller that it uses have changed")
        if changes:
            messages.append(
                f"Raise {WHERE[part]}, then run `python -m tests.known_reports`. "
                f"Changes ({len(changes)}):\n" + "\n".join(changes[:10])
            )
    return messages


def record(new_reports=(), file=FILE):
    """Rewrites the file with today's results, unless a version has to be raised first."""
    if messages := unversioned_changes(file):
        sys.exit("\n".join(messages))
    reports = dict.fromkeys([*(row["report"] for row in read(file)[1]), *new_reports])
    lines = [versions(), *map(results, reports)]
    file.write_text("".join(json.dumps(line) + "\n" for line in lines), "utf-8")


if __name__ == "__main__":
    record(sys.argv[1:])
