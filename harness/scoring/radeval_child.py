"""Runs in radeval's own environment, so it imports nothing of ours. It answers lines of JSON."""

import json
import os
import sys
from importlib import import_module
from importlib.metadata import version


def main() -> None:
    """Loads the scorers named as arguments, and answers each line of standard input."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what the scorers print is no answer
    # In radeval 2.2.1, RadGraph's code imports the package by its former name.
    package = sys.modules["RadEval"] = import_module("radeval")
    build = package.RadEval
    scorers = {
        name: build(metrics=[name], per_sample=True, show_progress=False) for name in sys.argv[1:]
    }
    print(json.dumps(version("radeval")), file=answers)
    # RadCliQ knows its references by their list's address, which a later list must not take over.
    kept: dict[tuple[str, ...], list[str]] = {}
    for line in sys.stdin:
        name, key, predictions, references = json.loads(line)
        references = kept.setdefault(tuple(references), references)
        values = scorers[name](refs=references, hyps=predictions)[key]
        print(json.dumps([float(value) for value in values]), file=answers)


if __name__ == "__main__":
    main()
