"""The scheduler's and the watcher's way to Airflow's metadata database. It never waits long for a lock."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

import sqlalchemy as sa
from airflow.models.log import Log
from msgspec import json
from sqlalchemy.orm import Session

from ..compat import metadata, new_runs
from ..compat.asset_gate import AssetGate, is_gated
from ..compat.asset_queue import include_later_events
from ..compat.locks import end_when_idle, limited_waits
from ..compat.metadata import DagState, StoredDag
from ..compat.sessions import Fetch
from ..compat.stock_dags import StockDag, load_stock_dag
from ..core.cached import cached_property
from ..core.outcomes.outcome import Outcome
from ..core.outcomes.runs import NewRun
from ..core.outcomes.waits import Waits
from ..core.planning.schedule import Run
from ..core.time.instants import Instant, Span, to_datetime
from . import cleaning, dags, outcomes, problems, schema, uptime, watchers
from .adoption import adopt
from .ports import Assets, Confirmation, DagRow, DagSummary, DagView, LockedDag, StoreUnavailable, Waking
from .waits import changed_waits, save_waits

# Far longer than any work between two statements, such as taking in 25,000 edited rules.
FROZEN_SECONDS = 120


class SqlStore:
    def __init__(self, lock_seconds: float, job_id: int | None = None) -> None:
        self._lock_seconds, self._job_id = lock_seconds, job_id

    def is_ready(self) -> bool:
        with _unavailable():
            return schema.exist()

    def summaries(self) -> dict[str, DagSummary]:
        with self._transaction() as session:
            return dags.summaries(metadata.fetch_in(session))

    def waking(self, now: Instant, also: Collection[str] = ()) -> list[Waking]:
        with self._transaction() as session:
            return dags.waking(session, now, also)

    def changed_waits(self, now: Instant) -> dict[str, set[str]]:
        with self._transaction() as session:
            return changed_waits(session, now)

    def alerting_dags(self) -> list[str]:
        with self._transaction() as session:
            return dags.alerting(session)

    def stored_hashes(self, dag_ids: Collection[str]) -> dict[str, str]:
        with _unavailable():
            return metadata.stored_hashes(dag_ids)

    def load(self, dag_id: str) -> StoredDag | None:
        with _unavailable():
            return metadata.load_dag(dag_id)

    def enter(self, dag_id: str, now: Instant) -> None:
        with self._transaction() as session:
            adopt(session, dag_id, now)

    def leave(self, dag_id: str, dag_hash: str) -> None:
        with self._transaction() as session:
            if metadata.stored_hash(session, dag_id) == dag_hash:
                dags.leave(session, dag_id)

    @contextmanager
    def lock(self, dag_id: str, *, for_runs: bool, wait: bool = False) -> Iterator[LockedDag | None]:
        with self._transaction() as session:
            end_when_idle(session, FROZEN_SECONDS)
            is_free = not for_runs or new_runs.lock_dag(session, dag_id)
            row = dags.lock(session, dag_id, wait=wait) if is_free else None
            yield None if row is None else _Locked(session, dag_id, row, self._job_id)

    @contextmanager
    def view(self, dag_id: str) -> Iterator[DagView]:
        with self._transaction() as session:
            yield SqlView(metadata.fetch_in(session), dag_id)

    def include_later_asset_events(self, dag_ids: Collection[str]) -> None:
        with self._transaction() as session:
            include_later_events(session, dag_ids)

    def confirm(
        self, name: str, bundles: Collection[str], read_at: Mapping[str, Instant], now: Instant
    ) -> None:
        with self._transaction() as session:
            watchers.confirm(session, name, bundles, read_at, now)

    def confirmed(self, names: Mapping[str, str]) -> dict[str, Confirmation]:
        with self._transaction() as session:
            return watchers.confirmed(metadata.fetch_in(session), names)

    def note_uptime(self, name: str, span: Span) -> None:
        with self._transaction() as session:
            uptime.note(session, name, span)

    def keep_run_states(self) -> bool:
        with self._transaction() as session:
            return outcomes.keep_run_states(session)

    def clean_next(self, after: str, before: Instant, now: Instant) -> str | None:
        with self._transaction() as session:
            return cleaning.clean_next(session, after, before, now)

    @contextmanager
    def _transaction(self) -> Iterator[Session]:
        with _unavailable(), metadata.transaction() as session, limited_waits(session, self._lock_seconds):
            yield session
            session.flush()


@contextmanager
def _unavailable() -> Iterator[None]:
    try:
        yield
    except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError) as error:
        # Its own words quote the statement's values, and a conf may be among them.
        raise StoreUnavailable(type(getattr(error, "orig", None) or error).__name__) from None


class SqlView:
    def __init__(self, fetch: Fetch, dag_id: str) -> None:
        self._fetch, self._dag_id = fetch, dag_id
        self.outcomes = outcomes.StoredOutcomes(dag_id, fetch)

    @cached_property
    def row(self) -> DagRow | None:
        return dags.row(self._fetch, self._dag_id)

    def tracking(self) -> str | None:
        return dags.tracking(self._fetch, self._dag_id)

    def stored_hash(self) -> str | None:
        return metadata.stored_hashes([self._dag_id], self._fetch).get(self._dag_id)

    def state(self) -> DagState | None:
        return next(iter(metadata.dag_states([self._dag_id], self._fetch).values()), None)

    def load(self) -> StoredDag | StockDag | None:
        return metadata.load_dag(self._dag_id) or load_stock_dag(self._dag_id)


class _Locked(SqlView):
    row: DagRow

    def __init__(self, session: Session, dag_id: str, row: DagRow, job_id: int | None) -> None:
        super().__init__(metadata.fetch_in(session), dag_id)
        self._session, self._job_id, self.row = session, job_id, row
        self.problems = problems.StoredProblems(session, dag_id)

    def other(self, dag_id: str) -> DagView:
        return SqlView(self._fetch, dag_id)

    def active_runs(self) -> int:
        return self._session.scalar(metadata.active_runs(self._dag_id))

    def assets(self, stored: StoredDag) -> Assets | None:
        return AssetGate(self._session, stored.dag) if is_gated(stored.dag) else None

    def create_run(self, stored: StoredDag, run: NewRun) -> str:
        return new_runs.create_run(self._session, stored, run, self._job_id)

    def save_outcomes(self, decided: Sequence[Outcome], now: Instant) -> None:
        outcomes.save(self._session, self._dag_id, decided, now)

    def save_waits(self, waits: Waits) -> None:
        save_waits(self._session, self._dag_id, waits)

    def audit(self, event: str, text: str) -> None:
        self._session.add(Log(event, owner="scheduler", dag_id=self._dag_id, extra=text))

    def show_plan(self, run: Run | None, *, full: bool | None = None) -> None:
        shown = new_runs.show_plan(self._session, self._dag_id, run, full=full)
        self.save(plan=json.encode(shown).decode(), planned_date=shown and to_datetime(shown.span.start))

    def save(self, **columns: object) -> None:
        dags.save(self._session, self._dag_id, columns)
