"""Whether the runs support what a paper claims of its ablations."""

from collections.abc import Mapping

from medcycle.results.published import Claim
from medcycle.results.tables.headings import metric_heading
from medcycle.results.tables.measurements import Seeds, side
from medcycle.results.tables.table import Verdict


def judge(claim: Claim, arms: Mapping[str, Seeds], test_set: str) -> Verdict:
    """Tests a paper's claim that some arms beat others, and returns the verdict with its evidence.

    The claim is supported if every 95% interval lies on the claimed side of 0, and contradicted if
    any lies on the other. With one seed the intervals are over the test set alone.
    """
    sides = []
    evidence = []
    for better, worse in claim.beats:
        if absent := [arm for arm in (better, worse) if not arms[arm].runs]:
            sides.append(0)
            evidence.append(f"{absent[0]} has no run")
            continue
        parts = []
        for metric in claim.metrics:
            test = arms[better].against(arms[worse], metric)
            figures = "not tested"
            if test:
                low, high = test.interval
                figures = f"{test.difference:+z.3f} [{low:z.3f}, {high:z.3f}]"
            sides.append(side(test))
            parts.append(f"{metric_heading(metric)} {figures}")
        evidence.append(f"{better} minus {worse}: {', '.join(parts)}")
    varied = all(len(arms[arm].runs) != 1 for pair in claim.beats for arm in pair)
    if not varied:
        evidence.append("seeds were not varied")
    text = "; ".join(dict.fromkeys(evidence))
    if min(sides) < 0:
        return Verdict(claim.text, test_set, "contradicted", text, varied)
    return Verdict(claim.text, test_set, "supported" if min(sides) else "undecided", text, varied)
