"""Makes other tools' scores metrics like any other, for one `score` or `evaluate`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from medcycle.errors import InputError
from medcycle.harness.disk.report_pairs import Aligned
from medcycle.harness.rescoring.imported import imported_metrics
from medcycle.harness.rescoring.radeval_bridge import radeval_metrics
from medcycle.model.scoring.scorer import metric_names
from medcycle.registry import also_using


@contextmanager
def other_tools(
    scorers: Sequence[str] | None,
    radeval: Path | None,
    files: Sequence[Path] | None,
    costs: Sequence[str] | None,
    aligned: Aligned | None = None,
) -> Iterator[None]:
    imported = imported_metrics(files or (), costs or (), aligned)
    with radeval_metrics(scorers or (), radeval) as bridged:
        names = [*metric_names(), *(one.name for one in (*bridged, *imported))]
        for name in (name for name in names if names.count(name) > 1):
            raise InputError(f"Two metrics would be named {name}. Rename your column or metric.")
        with also_using([*bridged, *imported]):
            yield
