"""Checks that labelling a report and finding its defects take time in proportion to its length.

    python -m benchmarks.long_reports

Each report repeats one awkward unit of text. The tests count the lines of Python that such reports
run, but only a clock can show a regular expression that backtracks. It exits with 1 if one does.
"""

import sys
import time
import timeit

from medcycle.model.labels import load_labeller
from medcycle.model.scoring.defects import defects

UNITS = (
    "a", " ", "\n ", "no ", "the heart ", "heart of ", "effusion or ", "tube removed ", "History: ",
    "A\n", "A: ", "LUNGS:\n", "A. ", "?", "1", "no tube, ", "edema, ", "*a", "<b ", "|a|b|\n",
    '"a": "', "Edema: no ", "no left effusion lungs clear ", "compared to the ", "x_ ",
)  # fmt: skip
SHORT, LONG = 250, 4000  # repeats: linear work grows 16 times, and quadratic work 256 times
MOST_GROWTH = 64
NOISE_SECONDS = 0.05


def seconds(unit: str, repeats: int) -> float:
    """Returns the processor time for the labels and defects of one report that repeats the unit."""
    report = "\n" + unit * repeats + "resolved"

    def work() -> None:
        load_labeller().label([report])
        defects(report)

    # timeit stops the garbage collector, whose pauses would count too.
    return timeit.timeit(work, timer=time.process_time, number=1)


def main() -> None:
    seconds("no effusion ", 1)  # loads the word lists
    missed = False
    for unit in UNITS:
        short, long = seconds(unit, SHORT), seconds(unit, LONG)
        holds = long < MOST_GROWTH * short + NOISE_SECONDS
        missed |= not holds
        print(f"{unit!r:34}{short:8.3f} s{long:8.3f} s  {'holds' if holds else 'MISSED'}")
    sys.exit(missed)


if __name__ == "__main__":
    main()
