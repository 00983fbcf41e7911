"""Airflow's metadata database in memory, with a DAG of ours and its upstream."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import SimpleNamespace

from msgspec import json

from airflow_provider_timetables.compat.metadata import DagState, StoredDag
from airflow_provider_timetables.compat.stock_dags import StockDag
from airflow_provider_timetables.core.outcomes.outcome import (
    ActiveRun,
    Outcome,
    PastRun,
    Progress,
    State,
    past_run,
)
from airflow_provider_timetables.core.outcomes.overdue import RunTimes
from airflow_provider_timetables.core.outcomes.problems import Problem
from airflow_provider_timetables.core.outcomes.runs import NewRun
from airflow_provider_timetables.core.outcomes.waits import Wait, Waits
from airflow_provider_timetables.core.reasons import BACKFILLED
from airflow_provider_timetables.core.time.instants import EARLIEST, HOUR, Span
from airflow_provider_timetables.record import uptime
from airflow_provider_timetables.record.ports import Confirmation, DagSummary, StoreUnavailable, Waking
from airflow_provider_timetables.record.waits import VERSION_LAG

Call = Callable[[str], None]
"""Told of each call before it is answered. It may let time pass, or raise."""


class DuplicateKey(Exception):
    """A unique constraint has refused a second run or outcome."""


class Metadata:
    def __init__(self, dag_id: str, slots: int) -> None:
        self.dag_id, self.slots, self.paused = dag_id, slots, False
        self.stored: StoredDag | StockDag | None = None
        self.dags = {dag_id: self}
        """Itself, and the other DAGs of the same database."""
        self.row: SimpleNamespace | None = None
        self.locked = False
        self.runs: dict[str, NewRun] = {}
        self.active: set[str] = set()
        self.failed: set[str] = set()
        self.ended_at: dict[str, int] = {}
        self.waits: dict[str, Wait] = {}
        self.outcomes: dict[str, Outcome] = {}
        self.decided_at: dict[str, int] = {}
        self.problems: dict[str, tuple[Problem, int | None]] = {}
        self.alerts: list[dict] = []
        self.confirmations: dict[str, tuple[int, Mapping[str, int]]] = {}
        self.uptimes: dict[str, Span] = {}
        self.commits = 0
        self.catch_ups = 0
        """Turns that got further through a past that an edit has reopened, but not to its end."""

    def store_parse(self, stored: StoredDag, read_at: Mapping[str, int], now: int) -> None:
        self.stored = stored
        if self.row is None:
            unset = (
                "tracked_at cleaned_until read_at progress tracking rules fresh_until dag_hash halted plan"
            )
            unset += " wanted_first wanted_last waits_at reserved"
            first = {
                "first_seen_at": now,
                "stored_at": now,
                "wake_at": EARLIEST,
                "blocked": False,
                "alerts": False,
            }
            self.row = SimpleNamespace(**dict.fromkeys(unset.split()), **first)
        if not self.locked:
            row, is_new = self.row, self.row.dag_hash != stored.dag_hash
            if is_new or (row.fresh_until and row.fresh_until < max(read_at.values(), default=EARLIEST)):
                row.wake_at = EARLIEST
            row.stored_at, row.dag_hash = now if is_new else row.stored_at, stored.dag_hash
            row.read_at = json.encode(read_at).decode()

    def is_due(self, now: int) -> bool:
        if (row := self.row) is None:
            return False
        may_run = not self.paused and len(self.active) + (row.reserved or 0) < self.slots
        has_turned = (row.blocked or row.waits_at) and self.paused != bool(row.halted)
        return row.wake_at <= now or bool(has_turned) or (row.blocked and may_run)

    def state_of(self, run_id: str | None) -> State | None:
        if run_id not in self.runs:
            return None
        return "queued" if run_id in self.active else "failed" if run_id in self.failed else "success"

    def with_state(self, one: Outcome) -> Outcome:
        return one._replace(state=self.state_of(one.run_id) or one.state) if one.span else one

    def changed_waits(self, now: int) -> set[str]:
        return {key for key, one in self.waits.items() if one.awaited and self._has_changed(one, now)}

    def _has_changed(self, wait: Wait, now: int) -> bool:
        seen = wait.awaited
        if (other := self.dags.get(seen.dag_id or self.dag_id)) is None:
            return False
        is_old = seen.version is not None and wait.changed_at < now - VERSION_LAG
        if is_old and seen.version != other.row.stored_at + (other.row.tracked_at or 0):
            return True
        if seen.run_id:
            return other.state_of(seen.run_id) != seen.state
        if seen.key:
            return ((one := other.outcomes.get(seen.key)) and one.state) != seen.state
        return any(run.logical_date == seen.logical_date for run in other.runs.values())


class MemoryStore:
    """A process's `Store`."""

    def __init__(self, metadata: Metadata, call: Call = lambda _: None) -> None:
        self._db, self._call = metadata, call

    def is_ready(self) -> bool:
        return True

    def summaries(self) -> dict[str, DagSummary]:
        self._call("summaries")
        return {dag_id: self._summary(db.row) for dag_id, db in self._db.dags.items() if db.row}

    @staticmethod
    def _summary(row: SimpleNamespace) -> DagSummary:
        wanted = None if row.wanted_first is None else Span(row.wanted_first, row.wanted_last)
        return DagSummary(
            row.stored_at,
            row.tracked_at,
            row.wake_at,
            row.blocked or row.waits_at is not None,
            row.rules,
            row.fresh_until,
            True,
            None,
            wanted,
        )

    def waking(self, now: int, also: Collection[str] = ()) -> list[Waking]:
        self._call("waking")
        due = (db for dag_id, db in self._db.dags.items() if db.is_due(now) or dag_id in also)
        return [
            Waking(db.dag_id, True, db.row.tracked_at) for db in sorted(due, key=lambda db: db.row.wake_at)
        ]

    def changed_waits(self, now: int) -> dict[str, set[str]]:
        self._call("changed_waits")
        return {dag_id: keys for dag_id, db in self._db.dags.items() if (keys := db.changed_waits(now))}

    def alerting_dags(self) -> list[str]:
        self._call("alerting_dags")
        return [self._db.dag_id] if self._db.row and self._db.row.alerts else []

    def stored_hashes(self, dag_ids: Collection[str]) -> dict[str, str]:
        self._call("stored_hashes")
        return {one: db.stored.dag_hash for one in dag_ids if (db := self._db.dags.get(one)) and db.row}

    def load(self, dag_id: str) -> StoredDag | None:
        self._call("load")
        return db.stored if (db := self._db.dags.get(dag_id)) and db.row else None

    @contextmanager
    def lock(self, dag_id: str, *, for_runs: bool, wait: bool = False) -> Iterator[_Transaction | None]:
        self._call("lock")
        if (db := self._db.dags.get(dag_id)) is None:
            yield None
            return
        if db.locked and wait:
            self._call("wait for a lock")
            raise StoreUnavailable("LockNotAvailable")
        if db.locked:
            yield None
            return
        db.locked = True
        try:
            yield (transaction := _Transaction(db, self._call))
            self._call("commit")
            transaction.commit()
        finally:
            db.locked = False
        self._call("committed")

    @contextmanager
    def view(self, dag_id: str) -> Iterator[View]:
        self._call("view")
        yield View(self._db.dags[dag_id], self._call)

    def include_later_asset_events(self, dag_ids: Collection[str]) -> None:
        self._call("include_later_asset_events")

    def confirm(self, name: str, bundles: Collection[str], read_at: Mapping[str, int], now: int) -> None:
        self._call("confirm")
        self._db.confirmations[name] = now, dict(read_at)

    def confirmed(self, names: Mapping[str, str]) -> dict[str, Confirmation]:
        self._call("confirmed")
        reports = self._db.confirmations.values()
        heard_at = max((at for at, _ in reports), default=None)
        return {
            dag_id: Confirmation(
                heard_at, max((one.get(name, EARLIEST) for _, one in reports), default=EARLIEST)
            )
            for dag_id, name in names.items()
        }

    def note_uptime(self, name: str, span: Span) -> None:
        self._call("note_uptime")
        self._db.uptimes[name] = span

    def keep_run_states(self) -> bool:
        """The simulation deletes no runs, and no outcomes."""
        return True

    def clean_next(self, after: str, before: int, now: int) -> None:
        return None


class View:
    """A `DagView`."""

    def __init__(self, db: Metadata, call: Call = lambda _: None) -> None:
        self._db, self._call = db, call
        self.row = db.row and SimpleNamespace(**vars(db.row))
        self.outcomes = _Outcomes(db, call)

    def tracking(self) -> str | None:
        self._call("tracking")
        return self.row and self.row.tracking

    def stored_hash(self) -> str | None:
        self._call("stored_hash")
        return self._db.stored and getattr(self._db.stored, "dag_hash", "stock")

    def state(self) -> DagState:
        self._call("state")
        return DagState(self._db.paused, True, self._db.slots, None, "", "")

    def load(self) -> StoredDag | StockDag | None:
        return self._db.stored


class _Transaction(View):
    """A `LockedDag`."""

    def __init__(self, db: Metadata, call: Call) -> None:
        super().__init__(db, call)
        self.problems, self._waits = _Problems(db, call), db.waits
        self._columns: dict[str, object] = {}
        self._decided_at: dict[str, int] = {}

    def commit(self) -> None:
        db = self._db
        db.active |= self.outcomes.runs.keys() - db.runs.keys()
        db.runs, db.outcomes, db.problems = self.outcomes.runs, self.outcomes.by_key, self.problems.by_key
        db.decided_at, db.waits = db.decided_at | self._decided_at, self._waits
        db.alerts += self.problems.alerts
        db.commits += bool(self._columns)
        if db.row.progress and self._columns.get("progress"):
            old, new = (
                json.decode(one, type=Progress) for one in (db.row.progress, self._columns["progress"])
            )
            db.catch_ups += (old.next_at or EARLIEST) < (new.next_at or EARLIEST) < new.decided_until
        vars(db.row).update(self._columns)

    def other(self, dag_id: str) -> View:
        return View(self._db.dags.get(dag_id) or Metadata(dag_id, 16), self._call)

    def save_waits(self, waits: Waits) -> None:
        self._call("save_waits")
        kept = {key: one for key, one in self._waits.items() if key not in waits.changed}
        self._waits = kept | {key: waits.by_key[key] for key in waits.changed & waits.by_key.keys()}

    def active_runs(self) -> int:
        self._call("active_runs")
        return len(self._db.active)

    def assets(self, stored: StoredDag) -> None:
        return None

    def create_run(self, stored: StoredDag, run: NewRun) -> str:
        self._call("create_run")
        if (run_id := f"run {run.logical_date}") in self.outcomes.runs:
            raise DuplicateKey(run_id)
        self.outcomes.runs = self.outcomes.runs | {run_id: run}
        return run_id

    def save_outcomes(self, decided: Sequence[Outcome], now: int) -> None:
        if new := {one.key: one for one in decided}:
            self._call("save_outcomes")
            if not self.outcomes.by_key.keys().isdisjoint(new):
                raise DuplicateKey(new)
            self.outcomes.by_key = self.outcomes.by_key | new
            self._decided_at |= dict.fromkeys(new, now)

    def audit(self, event: str, text: str) -> None:
        self._call("audit")

    def show_plan(self, run: object, *, full: bool | None = None) -> None:
        self.save(plan=json.encode(run).decode())

    def save(self, **columns: object) -> None:
        self._call("save")
        self._columns |= columns


class _Outcomes:
    def __init__(self, db: Metadata, call: Call) -> None:
        self.by_key, self.runs, self._db, self._call = db.outcomes, db.runs, db, call

    def outcomes(self, keys: Collection[str]) -> list[Outcome]:
        self._call("outcomes")
        return [
            self._db.with_state(one) for one in self.by_key.values() if one.key in keys or one.alias in keys
        ]

    def written_span(self) -> Span | None:
        self._call("written_span")
        times = [one.written for one in self.by_key.values()]
        return Span(min(times), max(times)) if times else None

    def outcomes_between(self, first: int, last: int, most: int, row_id: str | None = None) -> list[Outcome]:
        self._call("outcomes_between")
        found = (
            one for one in self.by_key.values() if first <= one.written <= last or first <= one.at <= last
        )
        own = (one for one in found if row_id in (None, str(one.row_id)))
        return sorted(own, key=lambda one: one.written)[:most]

    def runs_due(self, due: Span, conf_keys: Collection[str]) -> list[PastRun]:
        self._call("runs_due")
        found = (one for one in self.by_key.values() if one.span and one.conf_key in conf_keys)
        return [past_run(one) for one in found if due.start <= one.at <= due.end]

    def runs_off_record(self, dated: Span) -> list[PastRun]:
        """Those of a DAG that Airflow schedules."""
        runs = [] if self._db.row else sorted(self.runs.items(), key=lambda pair: pair[1].logical_date)
        found = [
            PastRun(name, run.logical_date, run.span, True, self._db.state_of(name)) for name, run in runs
        ]
        before, after = (
            [one for one in found if side(one.logical_date)]
            for side in (dated.start.__gt__, dated.end.__lt__)
        )
        return [
            *before[-1:],
            *(one for one in found if dated.start <= one.logical_date <= dated.end),
            *after[:1],
        ]

    def last_outcomes(
        self, series: Collection[str] | None, written: Span, most: int, *, only_runs: bool = False
    ) -> list[Outcome]:
        self._call("last_outcomes")
        found = (
            one for one in self.by_key.values() if (one.span if only_runs else one.series_end is not None)
        )
        own = (one for one in found if (series is None or one.series in series))
        inside = (self._db.with_state(one) for one in own if written.start <= one.written <= written.end)
        return sorted(inside, key=lambda one: -one.written)[:most]

    def state_of_run(self, run_id: str) -> State | None:
        self._call("state_of_run")
        return self._db.state_of(run_id)

    def active_runs(self) -> list[ActiveRun]:
        self._call("active_runs")
        active = self._db.active | (self.runs.keys() - self._db.runs.keys())
        found = {one.run_id: one for one in self.by_key.values() if one.span and one.run_id in active}
        return [
            ActiveRun(name, "queued", one.series, "", one.reason.is_a(BACKFILLED))
            for name, one in found.items()
        ]

    def waits(self) -> list[Wait]:
        self._call("waits")
        return list(self._db.waits.values())

    def run_beside(self, series: str, end: int, direction: int) -> PastRun | None:
        self._call("run_beside")
        own = (one for one in self.by_key.values() if one.series_end is not None and one.series == series)
        beyond = [one for one in own if (one.series_end - end) * direction > 0]
        return past_run(min(beyond, key=lambda one: one.series_end * direction)) if beyond else None

    def logical_dates(self, first: int, last: int) -> list[int]:
        self._call("logical_dates")
        return [run.logical_date for run in self.runs.values() if first <= run.logical_date <= last]

    def outages(self, since: int, now: int) -> list[Span]:
        self._call("outages")
        return [gap for gap in uptime.gaps(self._db.uptimes.values(), now) if gap.end > since]

    def last_automated_span(self) -> Span | None:
        last = max(self.runs.values(), key=lambda run: run.logical_date, default=None)
        return last and Span(last.logical_date, last.span.end)


class _Problems:
    def __init__(self, db: Metadata, call: Call) -> None:
        self.by_key, self._db, self._call = db.problems, db, call
        self.alerts: list[dict] = []

    def note(self, found: Iterable[Problem], now: int) -> None:
        self._call("note")
        self.by_key = {one.key: (one, None) for one in found} | self.by_key

    def forget(self, still_invalid: Collection[str], now: int) -> None:
        kept = (key for key, (one, _) in self.by_key.items() if one.kind != "invalid" or key in still_invalid)
        self.by_key = {key: self.by_key[key] for key in kept}

    def unreported(self) -> list[Problem]:
        self._call("unreported")
        found = (one for one, reported_at in self.by_key.values() if reported_at is None)
        return sorted(found, key=lambda one: (one.at or 0, one.key))

    def recent_alerts(self, now: int) -> list[int]:
        return list({at for _, at in self.by_key.values() if at is not None and at > now - HOUR})

    def started(self, due: Span, since: int) -> list[RunTimes]:
        """A simulated run starts as it is created."""
        return []

    def unfinished(self, due: Span, since: int) -> list[RunTimes]:
        self._call("unfinished")
        db, found = self._db, []
        for key, one in db.outcomes.items():
            state, ended = db.state_of(one.run_id), db.ended_at.get(one.run_id)
            is_open = one.state == "missed" or (state and (state != "success" or ended >= since))
            if is_open and one.at <= due.end and (one.at >= due.start or db.decided_at[key] >= since):
                found.append(RunTimes(db.with_state(one), state, db.decided_at[key], ended, True))
        return found

    def report(self, alert_dag: str, conf: dict, now: int) -> None:
        self._call("report")
        self.alerts.append(conf)
        self.by_key = {key: (one, at or now) for key, (one, at) in self.by_key.items()}
