"""Decides which trial runs next, from the record alone, and writes down how each one ends."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, product
from typing import Literal

from medcycle.harness.disk.record import Entry, Manifest, Record, State
from medcycle.harness.plan.plan import Plan
from medcycle.harness.plan.space import SEARCH_ARM
from medcycle.harness.sweep.optuna_study import open_studies
from medcycle.harness.trial.messages import Failure, Outcome, Point
from medcycle.model.scoring.ranking import Ranking

# Seconds before each new try at a trial whose faults can pass, while it gets no further. No other
# trial starts meanwhile, or an outage of the storage would fail them all in turn.
PAUSES = (1, 20, 120)
SAVE_SECONDS = 20


class Scheduler:
    def __init__(self, plan: Plan, record: Record, manifest: Manifest) -> None:
        self._plan, self._record, self._manifest = plan, record, manifest
        self.entries = {entry.name: entry for entry in record.entries()}
        self.active: set[str] = set()
        self._studies = open_studies(plan, record.folder)
        self._tries = Counter[str]()
        self._began = time.monotonic() - manifest.seconds
        self._saved_at: dict[str, float] = {}
        self._paused_until, self._revived = 0.0, set[str]()
        for entry in self.entries.values():
            if entry.state == "failed" and entry.passing:
                self._revived.add(entry.name)
                entry.faults.append(entry.cause)
                entry.state = "running"
                entry.passing = False
                entry.failure = entry.cause = entry.traceback = ""
                record.save(entry)
            self._tell_study(entry)

    def next(self) -> Entry | None:
        """None if nothing can start until a running trial ends, or at all.

        The entry has already failed if the trial that it starts from has.
        """
        if (pause := self._paused_until - time.monotonic()) > 0:
            if self.active:
                return None
            time.sleep(pause)
        waiting = (e for e in self.entries.values() if e.state == "running" and self._can_start(e))
        new = self._searching() if self._plan.space.search else self._fixed()
        if entry := next(waiting, None) or next(new, None):
            self.entries[entry.name] = entry
            self.active.add(entry.name)
            if (source := self.source_of(entry)) and source.state == "failed":
                cause = f"It starts from {source.name}, which failed."
                entry.failure = cause
                self._end(entry, "failed", Failure(cause, passing=source.passing))
        return entry

    def source_of(self, entry: Entry) -> Entry | None:
        arm = self._plan.arms[entry.arm].start_from
        return self.entries.get(f"{arm}-seed{entry.seed}") if arm else None

    def changes(self, entry: Entry) -> dict[str, object]:
        return {**self._plan.arms[entry.arm].changes, **entry.drawn, "seed": entry.seed}

    def advance(self, entry: Entry, point: Point) -> None:
        """Takes a trial's progress. ASHA may stop it."""
        if (done := point.step / point.total_steps) > entry.done:
            entry.done = done
            del self._tries[entry.name]
        entry.epoch, entry.validation = point.epoch, point.best or entry.validation
        if point.best and entry.study_number is not None:
            # Only the last stage is validated. Counting the others would skip the first rungs.
            study = self._studies[entry.arm]
            poor = study.should_stop(entry.study_number, point.stage_epoch, point.best)
            if poor and done < 1:
                return self._end(entry, "stopped")
        if time.monotonic() - self._saved_at.get(entry.name, 0) > SAVE_SECONDS:
            self.save(entry)

    def finish(self, entry: Entry, outcome: Outcome) -> None:
        entry.done, entry.epoch, entry.validation = 1, outcome.epoch, outcome.validation
        self._end(entry, "finished")

    def fail(self, entry: Entry, failure: Failure) -> None:
        """A fault that can pass leaves the trial waiting, to go on from its last checkpoint."""
        self._tries[entry.name] += 1
        retries = 1 if failure.device else len(PAUSES)  # in a second process it is likely a bug
        if failure.passing and self._tries[entry.name] <= retries:
            self._paused_until = time.monotonic() + PAUSES[self._tries[entry.name] - 1]
            entry.faults.append(failure.cause)
            self._end(entry, "running")
        else:
            lasting = failure.device or not failure.passing
            entry.failure = f"It raised {failure.place}." if failure.place else "Its worker died."
            self._end(entry, "failed", replace(failure, passing=not lasting))

    def save(self, entry: Entry) -> None:
        self._record.save(entry)
        self._saved_at[entry.name] = time.monotonic()
        if self._seconds - self._manifest.seconds > SAVE_SECONDS:
            self.close("running")

    def close(self, state: str) -> None:
        update = {"state": state, "seconds": self._seconds}
        self._manifest = self._manifest.model_copy(update=update)
        self._record.save(self._manifest)

    def finalists(self) -> dict[str, list[str]]:
        """Names each arm's finalists, the one with the best mean on validation first."""
        ranked = {}
        for arm in self._studies:
            chosen = self._plan.ranking.best_first(
                self._best_few(arm), lambda trial: _validation(self._reruns(trial))
            )
            ranked[arm] = [trial.name for trial in chosen]
        return ranked

    def best(self) -> Entry | None:
        """Returns the best seed of the winning row, by validation alone."""
        ranking = self._plan.ranking
        finished = [entry for entry in self.entries.values() if entry.state == "finished"]
        if self._plan.space.search:
            rows = [self._reruns(trial) for arm in self._studies for trial in self._best_few(arm)]
        else:
            rows = [[entry for entry in finished if entry.arm == arm] for arm in self._plan.arms]
        searched = ([entry] for entry in finished if entry.role == "search")
        standings = ranking.standings(rows, searched, _validation)
        if not standings:
            return None
        return max(standings[0], key=lambda entry: ranking.key(entry.validation or {}))

    @property
    def seconds_left(self) -> float | None:
        hours = self._plan.space.hours
        return max(0.0, hours * 3600 - self._seconds) if hours else None

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._began

    def _end(self, entry: Entry, state: State, failure: Failure | None = None) -> None:
        entry.state = state
        if failure:
            entry.cause, entry.traceback = failure.cause, failure.traceback
            entry.passing = failure.passing
        self.save(entry)
        self._saved_at.pop(entry.name)
        self.active.discard(entry.name)
        self._tell_study(entry)

    def _tell_study(self, entry: Entry) -> None:
        if entry.study_number is not None:
            self._studies[entry.arm].tell(entry.study_number, entry)

    def _can_start(self, entry: Entry) -> bool:
        if entry.name in self.active:
            return False
        source = self.source_of(entry)
        return not self._plan.arms[entry.arm].start_from or bool(
            source and source.state != "running"
        )

    def _fixed(self) -> Iterator[Entry]:
        role: Literal["arm", "search"] = "arm" if self._plan.space.test else "search"
        # Seed by seed, so that a sweep cut short still has a whole table.
        for seed, arm in product(self._plan.seeds, self._plan.arms):
            if (name := f"{arm}-seed{seed}") not in self.entries:
                entry = Entry(number=len(self.entries), name=name, arm=arm, role=role, seed=seed)
                if self._can_start(entry):
                    yield entry

    def _searching(self) -> Iterator[Entry]:
        """The arms take turns, so that a budget in hours is shared evenly."""
        searched = {arm: self._searched(arm) for arm in self._studies}
        for arm, entries in sorted(searched.items(), key=lambda item: len(item[1])):
            if len(entries) >= self._plan.search_trials(arm) or (
                entries and self.seconds_left == 0
            ):
                continue
            if drawn := self._studies[arm].draw({entry.study_number for entry in entries}):
                yield Entry(
                    number=len(self.entries),
                    name=f"{arm}-trial-{drawn[0]}".removeprefix(f"{SEARCH_ARM}-"),
                    arm=arm,
                    role="search",
                    seed=self._plan.base.seed,
                    study_number=drawn[0],
                    drawn=drawn[1],
                )
        for arm, entries in searched.items():
            if all(map(self._is_settled, entries)):
                yield from self._finals(arm)

    def _is_settled(self, entry: Entry) -> bool:
        """Test is scored once, so finalists wait for one --resume to retry a passing failure."""
        return entry.state != "running" and (not entry.passing or entry.name in self._revived)

    def _finals(self, arm: str) -> Iterator[Entry]:
        for seed, chosen in product(self._plan.seeds, self._best_few(arm)):
            if (name := f"{chosen.name}-seed{seed}") not in self.entries:
                yield Entry(
                    number=len(self.entries),
                    name=name,
                    arm=arm,
                    role="finalist",
                    seed=seed,
                    drawn=chosen.drawn,
                    finalist_of=chosen.name,
                )

    def _searched(self, arm: str) -> list[Entry]:
        return [e for e in self.entries.values() if e.arm == arm and e.role == "search"]

    def _reruns(self, finalist: Entry) -> list[Entry]:
        """Lists the finished seeds of a finalist."""
        reruns = (entry for entry in self.entries.values() if entry.finalist_of == finalist.name)
        return [entry for entry in reruns if entry.state == "finished"]

    def _best_few(self, arm: str) -> list[Entry]:
        return best_few(self._searched(arm), self._plan.ranking, self._plan.space.finalists)


def best_few(entries: Sequence[Entry], ranking: Ranking, count: int) -> list[Entry]:
    """Chooses a search's finalists among its finished trials, one Pareto front after another.

    Settings that were drawn twice count once.
    """
    distinct: dict[object, Entry] = {}
    for entry in entries:
        if entry.state == "finished" and entry.validation:
            distinct.setdefault(tuple(sorted(entry.drawn.items())), entry)
    fronts = ranking.fronts(distinct.values(), lambda entry: entry.validation or {})
    return list(islice(chain.from_iterable(fronts), count))


def _validation(entries: Sequence[Entry]) -> list[dict[str, float]]:
    return [entry.validation or {} for entry in entries]
