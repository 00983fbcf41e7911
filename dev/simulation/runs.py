"""What Airflow and people do with a DAG's runs: they end, fail, are marked or are backfilled."""

from __future__ import annotations

from math import inf

from airflow_provider_timetables.core.outcomes.backfill import add_waits, without_a_run
from airflow_provider_timetables.core.outcomes.runs import NewRun
from airflow_provider_timetables.core.time.instants import EARLIEST, SECOND, Span
from airflow_provider_timetables.record.dag_record import KeptRecord

from .metadata import Metadata, View
from .rows import Run
from .tables import name_of


class Runs:
    def __init__(self, db: Metadata, log: list[Run], lengths: tuple[int, ...], fails_every: int) -> None:
        self.db, self._log, self._lengths, self._fails_every = db, log, lengths, fails_every
        self._active: list[Run] = []

    def note_new(self, time: float) -> None:
        for run_id, run in (
            list(self.db.runs.items())[len(self._log) :] if len(self.db.runs) > len(self._log) else ()
        ):
            number = len(self._log)
            ends_at = time + self._lengths[number % len(self._lengths)] + 0.5
            fails = self._fails_every and number % self._fails_every == 1
            times = (at / SECOND for at in (run.due, *run.span))
            ends = time, ends_at, inf if fails else ends_at
            self._log.append(Run(run_id, name_of(run.conf), *times, run.logical_date, *ends))
            self._active.append(self._log[-1])

    def end(self, time: float) -> None:
        for run in [run for run in self._active if run.ends_at <= time]:
            self._active.remove(run)
            self.db.active.discard(run.run_id)
            self.db.ended_at[run.run_id] = round(run.ends_at * SECOND)
            self.db.failed |= {run.run_id} if run.succeeds_at == inf else set()

    def next_ends(self) -> list[float]:
        return [run.ends_at for run in self._active]

    def mark_successes(self, time: float) -> None:
        db = self.db
        self._log[:] = [
            run._replace(succeeds_at=time) if run.run_id in db.failed else run for run in self._log
        ]
        db.ended_at |= dict.fromkeys(db.failed, round(time * SECOND))
        db.failed = set()

    def hurry(self, time: float) -> None:
        """From now on each run succeeds at once."""
        self._lengths, self._fails_every = (0,), 0
        self._log[:] = [
            run._replace(ends_at=min(run.ends_at, time), succeeds_at=min(run.succeeds_at, time))
            for run in self._log
        ]
        self._active = [run for run in self._log if run.run_id in self.db.active]
        self.mark_successes(time)

    def add_stock(self, at: int, time: float) -> None:
        """As Airflow does for a DAG of its own."""
        if (run_id := f"stock {at}") not in self.db.runs:
            self.db.runs[run_id] = NewRun(at * SECOND, Span(at * SECOND, at * SECOND), "", (), at * SECOND)
            self.db.active.add(run_id)
            self.note_new(time)

    def backfill(self, series: str | None, first: float, time: float) -> None:
        db, now, kept, view = self.db, round(time * SECOND), KeptRecord(), View(self.db)
        record = kept.read(db.stored, view, now)
        timeline = record.timeline(kept.in_force(record), None, now)
        wanted = [one.occurrence for one in without_a_run(timeline, Span(round(first * SECOND), now), series)]
        missed = add_waits(timeline, wanted, view.outcomes, record.waits)
        if record.waits.changed:
            db.outcomes = {key: one for key, one in db.outcomes.items() if key not in missed}
            db.waits, db.row.waits_at, db.row.wake_at = dict(record.waits.by_key), now, EARLIEST
