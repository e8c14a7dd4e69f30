"""The built-in labeller: phrases and scope rules, with nothing to download."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from medcycle.model.labels.phrases import builtin_phrases
from medcycle.model.labels.schema import (
    FINDINGS,
    NEGATIVE,
    OBSERVATIONS,
    POSITIVE,
    UNCERTAIN,
    UNMENTIONED,
)
from medcycle.model.labels.scope import DEVICES, read_mentions
from medcycle.model.labels.sentences import is_readable, sentences
from medcycle.model.labels.sizes import read_sizes

# The version of the rules, in hexadecimal. Add one whenever a change can alter any report's labels:
# scores are compared, and labels are cached, only within a version. tests/known_reports.py holds
# what this version gives.
LABELLER_VERSION = "1ce62486"
# When mentions disagree, the later in this order wins, as in the CheXpert labeller.
PRECEDENCE = (UNMENTIONED, NEGATIVE, UNCERTAIN, POSITIVE)
ABNORMALITIES = (*(name for name in FINDINGS if name != DEVICES), "other abnormality")


class BuiltinLabeller:
    """Labels raw or R2Gen-cleaned reports by rules, in time proportional to their length."""

    signature = f"builtin-{LABELLER_VERSION}"

    def label(self, reports: Sequence[str]) -> NDArray[np.int8]:
        """Returns the reports' labels as [reports, 14], in the order of OBSERVATIONS."""
        rows = {report: _label(report) for report in set(reports)}
        labels = np.array([rows[report] for report in reports], dtype=np.int8)
        return labels.reshape(-1, len(OBSERVATIONS))


def _label(report: str) -> list[int]:
    """Returns one report's 14 labels, by combining the mentions in all its sentences."""
    # A report that cannot be read claims nothing, so it must not earn the credit of a normal one.
    if not is_readable(report):
        return [UNMENTIONED] * len(OBSERVATIONS)
    values: dict[str, int] = {}
    for sentence in sentences(report):
        terms, length = builtin_phrases().find(sentence)
        terms, labels = read_sizes(terms, length)
        labels += [(mention.name, mention.value) for mention in read_mentions(terms, length)]
        labels += [(DEVICES, NEGATIVE) for term in terms if term.name == "extubated"]
        for names, value in labels:
            for name in names.split(" + "):
                values[name] = max(values.get(name, UNMENTIONED), value, key=PRECEDENCE.index)
    if not any(values.get(name) in (POSITIVE, UNCERTAIN) for name in ABNORMALITIES):
        values["No Finding"] = POSITIVE
    return [values.get(name, UNMENTIONED) for name in OBSERVATIONS]
