"""Checks the sides and grades that we read in IU X-ray's reports against the qualifiers in MeSH.

    python -m benchmarks.details --data DIR [--split test] [--show]

MeSH terms were coded by people, who also read each report's impression.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

from medcycle.harness.plan.data_flags import cache_folder, read_data_set
from medcycle.model.data.findings import unpack
from medcycle.model.labels.details import Detail, stated_details
from medcycle.model.labels.mesh import mesh_labels
from medcycle.model.labels.schema import FINDINGS, POSITIVE

SIDES = {"left": 1, "right": 2, "bilateral": 3}
GRADES = {"mild": 1, "small": 1, "moderate": 2, "severe": 3, "large": 3}


def coded_details(labels: str) -> dict[str, Detail]:
    """Returns the side and the highest grade that a study's MeSH terms give each finding."""
    qualifiers = defaultdict(list)
    for term in unpack(labels):
        (row,) = mesh_labels(["/".join([term.name, *term.qualifiers])])
        for name, label in zip(FINDINGS, row[1:], strict=True):
            qualifiers[name] += term.qualifiers if label == POSITIVE else ()
    details = {}
    for name, words in qualifiers.items():
        side = 0
        for word in words:
            side |= SIDES.get(word, 0)
        details[name] = Detail(side, max((GRADES.get(word, 0) for word in words), default=0))
    return details


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", nargs="+", default=["val", "test"])
    parser.add_argument("--show", action="store_true", help="print the disagreements")
    arguments = parser.parse_args()
    table = read_data_set([arguments.data], cache_folder(None, [arguments.data])).table
    studies = table.filter(table["split"].is_in(arguments.split)).unique("study").sort("study")
    counts = Counter[tuple[str, str]]()
    for report, labels in studies.select("report", "labels").drop_nulls().rows():
        coded = coded_details(labels)
        for name, read in stated_details(report).items():
            for kind, ours, theirs in zip(Detail._fields, read, coded.get(name, ()), strict=False):
                outcome = "unread" if not ours else "agree" if ours == theirs else "differ"
                counts[kind, outcome] += bool(theirs)
                if arguments.show and theirs and outcome == "differ":
                    print(f"{name}, {kind} {ours} against {theirs}: {report}")
    for kind in Detail._fields:
        agree, differ, unread = (counts[kind, x] for x in ("agree", "differ", "unread"))
        print(f"{kind}: {agree} of {agree + differ} agree; {unread} more are in MeSH alone")


if __name__ == "__main__":
    main()
