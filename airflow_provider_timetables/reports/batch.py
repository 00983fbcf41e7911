"""Loads what reports are made from: stored DAGs, their states, their record and their tables."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from difflib import get_close_matches

from ..clock import now
from ..compat import metadata
from ..compat.metadata import DagState, StoredDag
from ..core.cached import cached_property
from ..core.sequences import batched
from ..core.time.instants import DAY, Span
from ..errors import TimetablesError
from ..record.reading import Records
from .live_rows import Admits, Connections, LiveRows, SharedReads

# Rolls and deferrals seldom reach further, so most DAGs can share one reading of their events.
SHARED_REACH = 4 * DAY
# A stored DAG can take megabytes, and a batch has one present time, which must not grow old.
DAGS_PER_BATCH = 10


class UnknownDag(TimetablesError):
    """Airflow has no such DAG."""


class OtherTimetable(TimetablesError):
    """The DAG's timetable is not from this package."""


class Batch:
    """Some DAGs at one time. The record and the tables are read when a report first needs them.

    With `near_only`, a DAG with many events has only those near the present read again.
    With a `period`, that is read in their place, and each table and the outcomes are read once for all DAGs.
    """

    def __init__(
        self,
        copies: Sequence[StoredDag],
        states: Mapping[str, DagState],
        connections: Connections,
        *,
        near_only: bool = False,
        period: Span | None = None,
    ) -> None:
        self.now = now()
        self.copies = [one for one in copies if one.dag_id in states]
        self.states = states
        self.near_only = near_only
        self.window = period and Span(period.start - SHARED_REACH, period.end + SHARED_REACH)
        """The events that may bear on the period."""
        self._period, self._connections = period, connections
        self._shared = SharedReads(self.copies, self.window) if self.window else None

    @cached_property
    def records(self) -> Records:
        return Records([one.dag_id for one in self.copies], self._period)

    def tables_of(self, stored: StoredDag) -> LiveRows:
        return LiveRows(stored, self._connections, self._shared)


def of_one_dag(dag_id: str, admits: Admits | None = None) -> Batch:
    """Raises `UnknownDag` or `OtherTimetable`."""
    states = metadata.dag_states([dag_id])
    if dag_id not in states:
        close = get_close_matches(dag_id, metadata.last_parsed(), n=1)
        remedy = f"Did you mean {close[0]!r}?" if close else "`airflow dags list` shows those it has."
        raise UnknownDag(f"Airflow has no DAG {dag_id!r}. {remedy}")
    if (stored := metadata.load_dag(dag_id)) is None:
        raise OtherTimetable(
            f"The DAG {dag_id!r} does not use a timetable of airflow-provider-timetables. "
            "`airflow dags next-execution` shows its next run."
        )
    return Batch([stored], states, Connections(admits=admits))


def of_the_present() -> Iterator[Batch]:
    """Each DAG that has a file and a timetable of ours, by id, a few at a time."""
    states = metadata.dag_states(metadata.last_parsed())
    copies = filter(None, map(metadata.load_dag, sorted(states)))
    with closing(Connections(keep_open=True)) as connections:
        for some in batched(copies, DAGS_PER_BATCH):
            yield Batch(some, states, connections, near_only=True)


@contextmanager
def of_a_period(
    period: Span, dag_ids: Collection[str] | None = None, admits: Admits | None = None
) -> Iterator[tuple[Batch, dict[str, str]]]:
    """Ours among these DAGs, or among all, at once. By id, why others could not be loaded."""
    copies, failures = metadata.load_dags(dag_ids)
    states = metadata.dag_states([one.dag_id for one in copies])
    with closing(Connections(keep_open=True, admits=admits)) as connections:
        yield Batch(copies, states, connections, near_only=True, period=period), failures
