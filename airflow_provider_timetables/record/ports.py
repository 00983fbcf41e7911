"""All that the scheduler and the watcher ask of Airflow's metadata database.

`store.SqlStore` answers on a real Airflow. The simulation has a store of its own, and one test holds the two
to the same behaviour.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from ..compat.metadata import DagState, StoredDag
from ..compat.stock_dags import StockDag
from ..core.outcomes.outcome import Outcome, OutcomeStore
from ..core.outcomes.overdue import RunTimes
from ..core.outcomes.problems import Problem
from ..core.outcomes.runs import NewRun
from ..core.outcomes.waits import Waits
from ..core.planning.schedule import Run
from ..core.time.instants import Instant, Span


class StoreUnavailable(Exception):
    """The database did not answer, or a lock was not given up in time. Nothing was written."""


class Outcomes(OutcomeStore, Protocol):
    def last_automated_span(self) -> Span | None:
        """The interval of the DAG's last scheduled or backfilled run."""


class DagRow(Protocol):
    """See `schema.dags`."""

    first_seen_at: Instant
    stored_at: Instant
    tracked_at: Instant | None
    waits_at: Instant | None
    cleaned_until: Instant | None
    read_at: str | None
    progress: str | None
    plan: str | None


class DagSummary(NamedTuple):
    """The small columns of a DAG's row."""

    stored_at: Instant
    tracked_at: Instant | None
    wake_at: Instant
    blocked: bool
    """Whether it may create a run at any moment, as when a slot comes free or a wait ends."""
    rules: str | None
    """Changes with everything about the schedule but its events."""
    fresh_until: Instant | None
    """None while the record has no rows besides those of the stored copy."""
    active: bool
    bundle: str | None
    wanted: Span | None


class Waking(NamedTuple):
    dag_id: str
    is_due: bool
    """Otherwise Airflow has only written another next run over ours."""
    tracked_at: Instant | None


class Confirmation(NamedTuple):
    heard_at: Instant | None
    """When a watcher of the DAG's bundle was last heard of."""
    read_at: Instant
    """The rows that the record has for the DAG are at least this new."""


class Assets(Protocol):
    def is_open(self, due: Instant) -> bool: ...

    def use_events(self, due_by_run_id: dict[str, Instant]) -> None: ...


class ProblemStore(Protocol):
    """Those of one DAG."""

    def note(self, found: Iterable[Problem], now: Instant) -> None:
        """Leaves out those that are known."""

    def forget(self, still_invalid: Collection[str], now: Instant) -> None:
        """A row that is repaired, and then broken again, is a new problem."""

    def unreported(self) -> list[Problem]: ...

    def recent_alerts(self, now: Instant) -> list[Instant]:
        """The times of those of the last hour."""

    def started(self, due: Span, since: Instant) -> Iterable[RunTimes]:
        """Of the runs that were due in that stretch, those that are queued or have changed since then."""

    def unfinished(self, due: Span, since: Instant) -> Iterable[RunTimes]:
        """The misses and runs that had not succeeded by then: due in that stretch, or decided since."""

    def report(self, alert_dag: str, conf: dict[str, object], now: Instant) -> None:
        """Starts that DAG, and marks all as reported."""


class DagView(Protocol):
    """Any DAG, whether or not it is ours or exists."""

    @property
    def row(self) -> DagRow | None: ...

    @property
    def outcomes(self) -> Outcomes: ...

    def tracking(self) -> str | None:
        """As JSON. It may take megabytes, so whoever has it for this `tracked_at` does not ask again."""

    def stored_hash(self) -> str | None: ...

    def state(self) -> DagState | None: ...

    def load(self) -> StoredDag | StockDag | None: ...


class LockedDag(DagView, Protocol):
    """One transaction, in which nobody else works on the DAG."""

    @property
    def row(self) -> DagRow: ...

    @property
    def problems(self) -> ProblemStore: ...

    def other(self, dag_id: str) -> DagView: ...

    def active_runs(self) -> int: ...

    def assets(self, stored: StoredDag) -> Assets | None:
        """None unless its runs wait for assets."""

    def create_run(self, stored: StoredDag, run: NewRun) -> str:
        """Gives the run's id."""

    def save_outcomes(self, decided: Sequence[Outcome], now: Instant) -> None:
        """A second outcome for an occurrence's key fails the transaction, and its runs with it."""

    def save_waits(self, waits: Waits) -> None:
        """Those that have changed."""

    def audit(self, event: str, text: str) -> None: ...

    def show_plan(self, run: Run | None, *, full: bool | None = None) -> None:
        """Writes the next run where Airflow's UI reads it."""

    def save(self, **columns: object) -> None: ...


class Store(Protocol):
    """Any method may raise `StoreUnavailable`."""

    def is_ready(self) -> bool:
        """Whether the record's tables exist."""

    def summaries(self) -> dict[str, DagSummary]:
        """Those of the DAGs that Airflow has."""

    def waking(self, now: Instant, also: Collection[str] = ()) -> list[Waking]:
        """The DAGs that need a turn, and those that are named, the most pressing first."""

    def changed_waits(self, now: Instant) -> dict[str, set[str]]:
        """By DAG: the keys of the waits for which what they await is no longer as it was seen."""

    def alerting_dags(self) -> list[str]: ...

    def stored_hashes(self, dag_ids: Collection[str]) -> dict[str, str]: ...

    def load(self, dag_id: str) -> StoredDag | None:
        """None if Airflow has no such DAG, or its timetable is not ours. Raises if it cannot be loaded."""

    def enter(self, dag_id: str, now: Instant) -> None:
        """Does nothing if the DAG has its row."""

    def leave(self, dag_id: str, dag_hash: str) -> None:
        """Deletes its row, if that copy is still the newest. Its outcomes stay."""

    def lock(
        self, dag_id: str, *, for_runs: bool, wait: bool = False
    ) -> AbstractContextManager[LockedDag | None]:
        """None if someone else is working on it. `for_runs` also takes the lock of Airflow's schedulers."""

    def view(self, dag_id: str) -> AbstractContextManager[DagView]:
        """It takes no lock."""

    def include_later_asset_events(self, dag_ids: Collection[str]) -> None:
        """So that the run of events that were held has them all."""

    def confirm(
        self, name: str, bundles: Collection[str], read_at: Mapping[str, Instant], now: Instant
    ) -> None:
        """A watcher says how lately it has asked tables, whether or not they answered. By `rows_name`."""

    def confirmed(self, names: Mapping[str, str]) -> dict[str, Confirmation]:
        """Both are by DAG id."""

    def note_uptime(self, name: str, span: Span) -> None:
        """A scheduler says that it has kept looping for that long."""

    def keep_run_states(self) -> bool:
        """Copies the states of some runs that have ended or begun again. False if more are left."""

    def clean_next(self, after: str, before: Instant, now: Instant) -> str | None:
        """Deletes some old outcomes of the first DAG after that id. Gives the id to pass next, if any."""


def rows_name(stored: StoredDag, tracked_at: Instant | None) -> str:
    """A reading confirms only the stored copy, and the rows on record, that it was compared with."""
    return f"{stored.dag_id} {stored.dag_hash} {tracked_at}"
