"""Agreement of the built-in labeller with CheXbert's labels and IU's MeSH terms, and its speed.

python -m benchmarks.labeller --labels iu_train_chexbert_labels.csv --iu-xray DIR
python -m benchmarks.labeller --sentences FILE

The rules were written from invented sentences and the development half, so quote the held-out half.
MeSH terms also cover the impression, which neither labeller reads here, so recall against them is
understated.

FILE is a CSV file with the columns id, style, report, observation and right. Each row asks for one
observation, and `right` is 1, 0, -1, or empty for unmentioned.
"""

import argparse
import hashlib
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from medcycle.errors import InputError, examples
from medcycle.model.labels import Labeller, load_labeller
from medcycle.model.labels.label_file import read_labels
from medcycle.model.labels.mesh import mesh_labels
from medcycle.model.labels.schema import NEGATIVE, OBSERVATIONS, POSITIVE, UNCERTAIN, UNMENTIONED
from medcycle.tabular import read_table

HALVES = ("development", "held-out")
ANSWERS = {"1": POSITIVE, "0": NEGATIVE, "-1": UNCERTAIN, "": UNMENTIONED}


def half(report: str) -> str:
    """Assigns a report to the development or the held-out half, by a hash of its text.

    Copies of a template therefore stay on one side.
    """
    return HALVES[hashlib.sha256(report.encode()).digest()[0] % 2]


def study_terms(ids: list[str], iu_xray: Path) -> list[str]:
    """Returns the MeSH terms of IU X-ray studies, given their R2Gen ids: CXR<uid>_..."""
    terms = dict(read_table(iu_xray / "indiana_reports.csv", ["uid", "MeSH"]).iter_rows())
    uids = [name.removeprefix("CXR").partition("_")[0] for name in ids]
    if absent := [uid for uid in uids if uid not in terms]:
        raise InputError(f"{iu_xray} has no study {examples(absent)}.")
    return [terms[uid] for uid in uids]


def scores(found: NDArray[np.bool_], truth: NDArray[np.bool_]) -> list[str]:
    """Returns support, precision, recall and F1 as text, pooled over all the labels."""
    hits, claimed, support = (found & truth).sum(), found.sum(), truth.sum()
    ratios = ((hits, claimed), (hits, support), (2 * hits, claimed + support))
    return [str(support), *(f"{part / whole:.3f}" if whole else "-" for part, whole in ratios)]


def print_agreement(
    ours: NDArray[np.int8], chexbert: NDArray[np.int8], mesh: NDArray[np.int8]
) -> None:
    """Prints a table of the built-in labeller's agreement with CheXbert and with MeSH."""
    # MeSH also codes findings that a report only suspects, so uncertain counts as positive there.
    raised = (POSITIVE, UNCERTAIN)
    print("| Observation | CheXbert n | P | R | F1 | MeSH n | P | R | F1 | CheXbert's F1 on MeSH |")
    print("|---" + "|--:" * 9 + "|")
    rows = {name: slice(i, i + 1) for i, name in enumerate(OBSERVATIONS)}
    for name, columns in (rows | {"Micro, 13 findings": slice(1, None)}).items():
        coded = mesh[:, columns] == POSITIVE
        cells = [
            *scores(ours[:, columns] == POSITIVE, chexbert[:, columns] == POSITIVE),
            *scores(np.isin(ours[:, columns], raised), coded),
            scores(np.isin(chexbert[:, columns], raised), coded)[-1],
        ]
        print(f"| {name} | {' | '.join(cells)} |")


def print_disputes(
    ours: NDArray[np.bool_], chexbert: NDArray[np.bool_], mesh: NDArray[np.bool_]
) -> None:
    """Prints which side MeSH takes where only one of the two labellers finds a finding."""
    print("\n| Positive only for | Labels | MeSH has the finding | MeSH does not |")
    print("|---|--:|--:|--:|")
    for name, only in (("Built-in", ours & ~chexbert), ("CheXbert", chexbert & ~ours)):
        print(f"| {name} | {only.sum()} | {(only & mesh).sum()} | {(only & ~mesh).sum()} |")


def reports_per_second(labeller: Labeller, reports: list[str]) -> float:
    """Returns how many distinct reports are labelled in a CPU second: the median of five runs."""
    distinct = list(set(reports))
    seconds = []
    for _ in range(5):
        start = time.process_time()
        labeller.label(distinct)
        seconds.append(time.process_time() - start)
    return len(distinct) / float(np.median(seconds))


def measure(labels: Path, iu_xray: Path, side: str) -> None:
    """Prints the labeller's agreement and speed on one half of the labelled reports."""
    ids = read_table(labels, ["id"])["id"]
    rows = [
        (name, report, values)
        for name, (report, values) in zip(ids, read_labels(labels), strict=True)
        if half(report) == side
    ]
    if not rows:
        raise InputError(f"{labels} has no report in the {side} half.")
    names, reports, chexbert = map(list, zip(*rows, strict=True))
    mesh = mesh_labels(study_terms(names, iu_xray))
    labeller = load_labeller()
    print(
        f"{labeller.signature}, {side} half: {len(reports)} reports, {len(set(reports))} distinct\n"
    )
    sources = labeller.label(reports), np.array(chexbert, dtype=np.int8), mesh
    print_agreement(*sources)
    print_disputes(*(source[:, 1:] == POSITIVE for source in sources))
    print(f"\n{reports_per_second(labeller, reports):,.0f} distinct reports a second on one core")


def measure_sentences(path: Path) -> None:
    """Prints the labeller's accuracy, by style, on sentences that each test one observation."""
    table = read_table(path, ["id", "style", "report", "observation", "right"])
    if table.is_empty():
        raise InputError(f"{path} holds no sentences.")
    for column, allowed in (("observation", OBSERVATIONS), ("right", ANSWERS)):
        if unknown := sorted(set(table[column]) - set(allowed)):
            raise InputError(f"{path} has unknown values in '{column}': {examples(unknown)}.")
    labeller = load_labeller()
    columns = [OBSERVATIONS.index(name) for name in table["observation"]]
    ours = labeller.label(table["report"].to_list())[np.arange(len(table)), columns]
    right = np.array([ANSWERS[answer] for answer in table["right"]])
    agreements = ours == right, (ours == POSITIVE) == (right == POSITIVE)
    styles = table["style"].to_numpy()
    groups = [(style, styles == style) for style in sorted(set(styles))]
    print(f"{labeller.signature}\n\n| Style | Sentences | Exact | Positive or not |")
    print("|---|--:|--:|--:|")
    for name, rows in [*groups, ("All", np.ones(len(table), dtype=bool))]:
        cells = (f"{same[rows].sum()} ({same[rows].mean():.1%})" for same in agreements)
        print(f"| {name} | {rows.sum()} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the built-in labeller.")
    parser.add_argument("--labels", type=Path, help="CSV: id, report, 14 labels")
    parser.add_argument("--iu-xray", type=Path, help="holds indiana_reports.csv")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--sentences", type=Path, help="CSV: id, style, report, observation, right")
    arguments = parser.parse_args()
    try:
        if arguments.sentences:
            measure_sentences(arguments.sentences)
        elif arguments.labels and arguments.iu_xray:
            measure(arguments.labels, arguments.iu_xray, arguments.half)
        else:
            parser.error("Give --sentences, or both --labels and --iu-xray.")
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
