"""What the user sees of a sweep before its table: the plan, then progress."""

import time
from typing import Self

from rich.progress import BarColumn, Progress, TaskID, TextColumn
from rich.table import Table

from medcycle.harness.console import console, warn
from medcycle.harness.plan import Plan
from medcycle.harness.protocol import describe_changes, selection_metric
from medcycle.harness.trial import Failure, Message, Outcome, Trial

LOG_LINE_SECONDS = 30  # a log file gets a line this often, in place of moving bars


def show_plan(plan: Plan) -> None:
    corpus, space, config = plan.corpus, plan.space, plan.base
    trials = f"{', '.join(space.arms)}, with {space.seeds} seed{'s' * (space.seeds > 1)}"
    if space.search:
        trials = f"TPE over {', '.join(space.search)}"
    rows = {
        "Space": plan.space_name,
        "Data": "\n".join([corpus.description, corpus.sizes, *corpus.notes]),
        "Preset": (
            f"{plan.preset}: {'frozen ' * config.image.frozen}{config.image.backbone} backbone, "
            f"width {config.network.width}, batch {config.train.batch_size}, "
            f"epochs {config.train.epochs}"
        ),
        "Recipe": " with ".join(filter(None, [plan.recipe, describe_changes(plan.changes)])),
        "Protocol": f"{config.score.protocol}: chosen by validation {selection_metric(config)}",
        "Trials": f"{plan.trial_count}: {trials}",
        "Device": f"{plan.hardware.description}; {plan.slots} at a time",
        "Cache": str(plan.cache),
    }
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold")
    grid.add_column(overflow="fold")
    for row in rows.items():
        grid.add_row(*row)
    console.print(grid, "")
    if plan.hardware.warning:
        warn(plan.hardware.warning)


class SweepProgress:
    """A bar for the sweep, with its time left, and one for each running trial."""

    def __init__(self, plan: Plan) -> None:
        self._total, self._slots = plan.trial_count, plan.slots
        self._metric = selection_metric(plan.base)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=24),
            TextColumn("{task.fields[status]}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        self._sweep = self._bars.add_task("sweep", total=self._total, status="starting")
        self._tasks: dict[int, TaskID] = {}
        self._shares: dict[int, float] = {}  # how much of each running trial is done
        self._scores: dict[int, str] = {}
        self._ended = 0
        self._began: float | None = None
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._bars.stop()

    def start(self, trial: Trial) -> None:
        self._tasks[trial.number] = self._bars.add_task(trial.name, total=1, status="starting")

    def show(self, trial: Trial, message: Message) -> None:
        self._began = self._began or time.monotonic()
        if isinstance(message, Outcome | Failure):
            self._end(trial, message)
        else:
            self._shares[trial.number] = share = message.step / message.total_steps
            if message.validation:
                score = message.validation[self._metric]
                self._scores[trial.number] = f", validation {self._metric} {score:.3f}"
            status = f"epoch {message.epoch}{self._scores.get(trial.number, '')}"
            self._bars.update(self._tasks[trial.number], completed=share, status=status)
        done, now = self._ended + sum(self._shares.values()), time.monotonic()
        status = (
            f"{self._ended} of {self._total} trials ended{self._time_left(done, now - self._began)}"
        )
        self._bars.update(self._sweep, completed=done, status=status)
        if not console.is_terminal and now - self._last_line >= LOG_LINE_SECONDS:
            self._last_line = now
            console.print(f"{done / self._total:4.0%}  {status}")

    def _end(self, trial: Trial, message: Outcome | Failure) -> None:
        self._ended += 1
        self._shares.pop(trial.number, None)
        self._bars.remove_task(self._tasks.pop(trial.number))
        if isinstance(message, Failure):
            console.print(f"{trial.name} failed. {message.cause}", style="red", soft_wrap=True)
        else:
            score = f"{self._metric} {message.validation[self._metric]:.3f}"
            console.print(f"{trial.name}: validation {score} at epoch {message.epoch}")

    def _time_left(self, done: float, elapsed: float) -> str:
        if elapsed < 5:
            return ""
        # Trials run in rounds, and a last round that is not full takes as long as the others.
        free_at = [1 - share for share in self._shares.values()]
        waiting = self._total - self._ended - len(free_at)
        free_at += [0.0] * (self._slots - len(free_at))
        for _ in range(waiting):
            free_at[free_at.index(min(free_at))] += 1
        minutes = max(free_at) * self._slots * elapsed / done / 60
        if minutes >= 120:
            return f", about {minutes / 60:.1f} h left"
        return f", about {minutes:.0f} min left" if minutes >= 1 else ", under a minute left"
