"""Whether the runs support what a paper claims of its ablations."""

from collections.abc import Mapping

from medcycle.results.published import Claim
from medcycle.results.tables.measurements import Seeds, side
from medcycle.results.tables.table import METRIC_HEADINGS, Verdict


def judge(claim: Claim, arms: Mapping[str, Seeds], test_set: str) -> Verdict:
    """Supported if every 95% interval lies on the claimed side of 0, and contradicted if any lies
    on the other. The intervals must hold the variance of seeds, so one seed decides nothing."""
    sides, evidence = [], []
    for better, worse in claim.beats:
        if few := [arm for arm in (better, worse) if len(arms[arm].runs) < 2]:
            sides.append(0)
            evidence.append(f"{few[0]} has {'one seed' if arms[few[0]].runs else 'no run'}")
            continue
        parts = []
        for metric in claim.metrics:
            test, figures = arms[better].against(arms[worse], metric), "not tested"
            if test:
                low, high = test.interval
                figures = f"{test.difference:+z.3f} [{low:z.3f}, {high:z.3f}]"
            sides.append(side(test))
            parts.append(f"{METRIC_HEADINGS[metric]} {figures}")
        evidence.append(f"{better} minus {worse}: {', '.join(parts)}")
    text = "; ".join(dict.fromkeys(evidence))
    if min(sides) < 0:
        return Verdict(claim.text, test_set, "contradicted", text)
    return Verdict(claim.text, test_set, "supported" if min(sides) else "undecided", text)
