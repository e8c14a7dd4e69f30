"""Decides which trial runs next, from the record alone, and writes down how each one ends."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, product
from typing import Literal

from medcycle.harness.disk.record import Entry, Manifest, Record, State
from medcycle.harness.plan.plan import Plan
from medcycle.harness.plan.ranges import Draw
from medcycle.harness.sweep.optuna_study import Study, open_studies
from medcycle.harness.sweep.prior import priors
from medcycle.harness.trial.messages import Failure, Outcome, Point
from medcycle.model.scoring.ranking import Ranking
from medcycle.results.store import BASELINE, within_arm

# Seconds before each new try at a trial with transient faults, while it gets no further. No other
# trial starts meanwhile, or an outage of the storage would fail them all in turn.
PAUSES = (1, 20, 120)
SAVE_SECONDS = 20


class Scheduler:
    """Chooses a sweep's next trial, and keeps each trial's state in the record.

    When it opens a record, it revives the trials whose failures were transient.
    """

    def __init__(self, plan: Plan, record: Record, manifest: Manifest) -> None:
        self._plan = plan
        self.record = record
        self.manifest = manifest
        self.entries = {entry.name: entry for entry in record.entries()}
        self.active: set[str] = set()
        self._studies = self._open_studies()
        self._tries = Counter[str]()
        self._began = time.monotonic() - manifest.seconds
        self._saved_at: dict[str, float] = {}
        self._paused_until = 0.0
        self._revived = set[str]()
        for entry in self.entries.values():
            if entry.state == "failed" and entry.passing:
                self._revived.add(entry.name)
                entry.faults.append(entry.cause)
                entry.state = "running"
                entry.passing = False
                entry.failure = entry.cause = entry.traceback = ""
                record.save(entry)
            self._tell_study(entry)

    def _open_studies(self) -> dict[str, Study]:
        known = priors(self._plan, self.record, self.manifest)
        return open_studies(self._plan, self.record.folder, known)

    def next(self) -> Entry | None:
        """Returns the next trial to run, or None if none can start now.

        The entry has already failed if the trial that it starts from has.
        """
        pause = self._paused_until - time.monotonic()
        if pause > 0:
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
        """Returns the trial whose checkpoint this one starts from, if there is one."""
        arm = self._plan.arms[entry.arm].start_from
        return self.entries.get(f"{arm}-seed{entry.seed}") if arm else None

    def changes(self, entry: Entry) -> dict[str, object]:
        """Returns the settings that a trial changes: its arm's, its drawn ones and its seed."""
        return {**self._plan.arms[entry.arm].changes, **entry.drawn, "seed": entry.seed}

    def advance(self, entry: Entry, point: Point) -> None:
        """Records a trial's progress, and stops the trial if ASHA finds it poor."""
        done = point.step / point.total_steps
        if done > entry.done:
            entry.done = done
            del self._tries[entry.name]
        entry.epoch = point.epoch
        entry.validation = point.best or entry.validation
        if point.best and entry.study_number is not None:
            # Only the last stage is validated. Counting the others would skip the first rungs.
            study = self._studies[entry.arm]
            poor = study.should_stop(entry.study_number, point.stage_epoch, point.best)
            if poor and done < 1:
                return self._end(entry, "stopped")
        if time.monotonic() - self._saved_at.get(entry.name, 0) > SAVE_SECONDS:
            self.save(entry)

    def finish(self, entry: Entry, outcome: Outcome) -> None:
        entry.done = 1
        entry.epoch = outcome.epoch
        entry.validation = outcome.validation
        self._end(entry, "finished")

    def fail(self, entry: Entry, failure: Failure) -> None:
        """Records a failure. After a transient one the trial waits to be tried again."""
        self._tries[entry.name] += 1
        retries = 1 if failure.device else len(PAUSES)  # in a second process it is likely a bug
        if failure.passing and self._tries[entry.name] <= retries:
            self._paused_until = time.monotonic() + PAUSES[self._tries[entry.name] - 1]
            entry.faults.append(failure.cause)
            self._end(entry, "running")
        else:
            lasting = failure.device or not failure.passing
            entry.failure = (
                f"It raised {failure.raised_at}." if failure.raised_at else "Its worker died."
            )
            self._end(entry, "failed", replace(failure, passing=not lasting))

    def save(self, entry: Entry) -> None:
        """Writes a trial's entry, and now and then the sweep's running time."""
        self.record.save(entry)
        self._saved_at[entry.name] = time.monotonic()
        if self._seconds - self.manifest.seconds > SAVE_SECONDS:
            self.close("running")

    def close(self, state: str) -> None:
        """Writes the sweep's state and running time to its manifest."""
        update = {"state": state, "seconds": self._seconds}
        self.manifest = self.manifest.model_copy(update=update)
        self.record.save(self.manifest)

    def finalists(self) -> dict[str, list[str]]:
        """Names each arm's finalists and baseline, the best mean on validation first."""
        ranking = self._plan.ranking
        return {
            arm: ranking.best_first(self._rows(arm), lambda name: _validation(self._reruns(name)))
            for arm in self._studies
        }

    def best(self) -> Entry | None:
        """Returns the best seed of the winning row, by validation alone."""
        ranking = self._plan.ranking
        finished = [entry for entry in self.entries.values() if entry.state == "finished"]
        if self._plan.space.search:
            rows = [self._reruns(name) for arm in self._studies for name in self._rows(arm)]
        else:
            rows = [[entry for entry in finished if entry.arm == arm] for arm in self._plan.arms]
        searched = ([entry] for entry in finished if entry.role == "search")
        standings = ranking.standings(rows, searched, _validation)
        if not standings:
            return None
        return max(standings[0], key=lambda entry: ranking.key(entry.validation or {}))

    @property
    def seconds_left(self) -> float | None:
        """What remains of a search's budget in hours, or None if it has none."""
        hours = self._plan.space.hours
        return max(0.0, hours * 3600 - self._seconds) if hours else None

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._began

    def _end(self, entry: Entry, state: State, failure: Failure | None = None) -> None:
        """Ends an attempt at a trial. The state `running` leaves it waiting for another."""
        entry.state = state
        if failure:
            entry.cause = failure.cause
            entry.traceback = failure.traceback
            entry.passing = failure.passing
        self.save(entry)
        self._saved_at.pop(entry.name)
        self.active.discard(entry.name)
        self._tell_study(entry)

    def _tell_study(self, entry: Entry) -> None:
        if entry.study_number is not None:
            self._studies[entry.arm].tell(entry.study_number, entry)

    def _can_start(self, entry: Entry) -> bool:
        """Returns True if a trial is not running, and any that it starts from has ended."""
        if entry.name in self.active:
            return False
        if not self._plan.arms[entry.arm].start_from:
            return True
        source = self.source_of(entry)
        return bool(source and source.state != "running")

    def _fixed(self) -> Iterator[Entry]:
        """Yields the trials of fixed arms that have yet to start, and can."""
        role: Literal["arm", "search"] = "arm" if self._plan.space.test else "search"
        # Seed by seed, so that a sweep cut short still has a whole table.
        for seed, arm in product(self._plan.seeds, self._plan.arms):
            if (name := f"{arm}-seed{seed}") not in self.entries:
                entry = Entry(number=len(self.entries), name=name, arm=arm, role=role, seed=seed)
                if self._can_start(entry):
                    yield entry

    def _searching(self) -> Iterator[Entry]:
        """Yields a search's new trials, and then its finalists.

        The arms take turns, so that a budget in hours is shared evenly.
        """
        searched = {arm: self._searched(arm) for arm in self._studies}
        for arm, entries in sorted(searched.items(), key=lambda item: len(item[1])):
            out_of_time = entries and self.seconds_left == 0
            if len(entries) >= self._plan.search_trials(arm) or out_of_time:
                continue
            if drawn := self._studies[arm].draw({entry.study_number for entry in entries}):
                yield Entry(
                    number=len(self.entries),
                    name=within_arm(arm, f"trial-{drawn[0]}"),
                    arm=arm,
                    role="search",
                    seed=self._plan.base.seed,
                    study_number=drawn[0],
                    drawn=drawn[1],
                )
        for arm in searched:
            yield from self._finals(arm)

    def _is_settled(self, entry: Entry) -> bool:
        """Returns True if the choice of finalists need not wait for this trial.

        Test is scored once, so finalists wait for one --resume to retry a transient failure.
        """
        return entry.state != "running" and (not entry.passing or entry.name in self._revived)

    def _finals(self, arm: str) -> Iterator[Entry]:
        """Yields the runs of an arm's baseline and finalists that can start, seed by seed.

        While search trials still run, only the rows that they cannot displace are run.
        """
        unsettled = sum(not self._is_settled(entry) for entry in self._searched(arm))
        places = self._plan.space.finalists - unsettled
        if unsettled and len(self._plan.objectives) > 1:  # one trial can reorder every front
            places = 0
        rows = self._rows(arm, max(places, 0))
        for seed, (row, drawn) in product(self._plan.seeds, rows.items()):
            if (name := f"{row}-seed{seed}") not in self.entries:
                yield Entry(
                    number=len(self.entries),
                    name=name,
                    arm=arm,
                    role="finalist",
                    seed=seed,
                    drawn=drawn,
                    finalist_of=row,
                )

    def _searched(self, arm: str) -> list[Entry]:
        return [e for e in self.entries.values() if e.arm == arm and e.role == "search"]

    def _reruns(self, row: str) -> list[Entry]:
        """Lists the finished seeds of a finalist or a baseline."""
        reruns = (entry for entry in self.entries.values() if entry.finalist_of == row)
        return [entry for entry in reruns if entry.state == "finished"]

    def _rows(self, arm: str, count: int | None = None) -> dict[str, Draw]:
        """Returns the settings of an arm's baseline and of its best few trials, by their names."""
        plan = self._plan
        rows = (
            {within_arm(arm, BASELINE): plan.ranges[arm].baseline} if plan.has_baseline(arm) else {}
        )
        others = [entry for entry in self._searched(arm) if entry.drawn not in rows.values()]
        best = best_few(others, plan.ranking, plan.space.finalists if count is None else count)
        return rows | {entry.name: entry.drawn for entry in best}


def best_few(entries: Sequence[Entry], ranking: Ranking, count: int) -> list[Entry]:
    """Chooses a search's finalists among its finished trials, one Pareto front after another.

    If too few have finished, the stopped trials that came furthest follow. Settings that were drawn
    twice count once.
    """
    scored = [entry for entry in entries if entry.validation]
    finished = [entry for entry in scored if entry.state == "finished"]
    stopped = [entry for entry in scored if entry.state == "stopped"]
    stopped.sort(key=lambda entry: (entry.done, ranking.key(entry.validation or {})), reverse=True)
    distinct: dict[object, Entry] = {}
    for entry in (*finished, *stopped):
        distinct.setdefault(tuple(sorted(entry.drawn.items())), entry)
    kept = [entry for entry in distinct.values() if entry.state == "finished"]
    fronts = ranking.fronts(kept, lambda entry: entry.validation or {})
    return list(islice(chain(*fronts, list(distinct.values())[len(kept) :]), count))


def _validation(entries: Sequence[Entry]) -> list[dict[str, float]]:
    return [entry.validation or {} for entry in entries]
