"""Measures work by counting, so that no test depends on the clock."""

import sys


def lines_run(work):
    """Calls `work`, and returns how many lines of Python it ran."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += event == "line"
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(before)
    return count
