"""The record for whoever only reads it, in a few queries however many the DAGs are."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime

import sqlalchemy as sa
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from sqlalchemy.sql.expression import Select

from ..compat import metadata
from ..compat.metadata import AUTOMATED, LOGICAL_DATE, StoredDag
from ..core.outcomes.outcome import Outcome, PastRun
from ..core.sequences import batched
from ..core.time.instants import EARLIEST, Instant, Span, from_datetime
from . import schema
from .dag_record import DagRecord, decode_tracking
from .outcomes import HAS_A_RUN, ITS_RUN, StoredOutcomes, select_outcomes
from .schema import dags, outcomes

# With more than this in the stretch, each DAG asks for as many as it needs.
MOST_OUTCOMES = 50_000
_DAGS_PER_QUERY, _KEYS_PER_DAG = 100, 50


class ReadAhead(StoredOutcomes):
    """Asks the database only for what was not read together with the other DAGs."""

    def __init__(
        self,
        dag_id: str,
        first: Instant | None,
        last: Instant,
        last_due: Instant | None,
        last_date: datetime | None,
        last_is_recorded: int | None,
    ) -> None:
        super().__init__(dag_id, metadata.fetch)
        self._written = None if first is None else Span(first, last)
        self._last_due = EARLIEST if last_due is None else last_due
        self._last_date = EARLIEST if last_date is None else from_datetime(last_date)
        self._follows_older_run = last_is_recorded == 0
        self.span: Span | None = None
        """All the outcomes of this stretch are in `found`."""
        self.found: dict[str, Outcome] = {}
        self.looked_up: set[str] = set()

    def add(self, outcome: Outcome) -> None:
        self.found[outcome.key] = outcome
        self.looked_up.update(filter(None, (outcome.key, outcome.alias)))

    def written_span(self) -> Span | None:
        return self._written

    def outcomes(self, keys: Collection[str]) -> Iterator[Outcome]:
        yield from (one for one in self.found.values() if one.key in keys or one.alias in keys)
        yield from super().outcomes(set(keys) - self.looked_up)

    def outcomes_between(
        self, first: Instant, last: Instant, most: int, row_id: str | None = None
    ) -> list[Outcome]:
        if row_id is not None or not (self.span and self.span.start <= first and last <= self.span.end):
            return super().outcomes_between(first, last, most, row_id)
        inside = (
            one for one in self.found.values() if first <= one.written <= last or first <= one.at <= last
        )
        return sorted(inside, key=lambda one: one.written)[:most]

    def runs_due(self, due: Span, conf_keys: Collection[str]) -> Iterator[PastRun]:
        if due.start <= self._last_due:
            yield from super().runs_due(due, conf_keys)

    def runs_off_record(self, dated: Span) -> Iterator[PastRun]:
        if self._follows_older_run or dated.start <= self._last_date:
            yield from super().runs_off_record(dated)


class Records:
    """The record of some DAGs. It locks nothing, and makes do without rows or tables.

    With a `period`, the outcomes of that are read ahead. Otherwise they are read whenever they are asked for.
    """

    def __init__(self, dag_ids: list[str], period: Span | None) -> None:
        self._exist = schema.exist()
        rows = metadata.fetch(sa.select(dags).where(dags.c.dag_id.in_(dag_ids))) if self._exist else []
        self._rows = {row.dag_id: row for row in rows}
        self._ahead = _read_ahead(dag_ids, period) if period and self._exist else {}

    def of(self, stored: StoredDag, now: Instant) -> DagRecord[StoredOutcomes]:
        dag_id, row = stored.dag_id, self._rows.get(stored.dag_id)
        past = self._ahead.get(dag_id) or StoredOutcomes(dag_id, metadata.fetch, tables=self._exist)
        return DagRecord.of(stored, row, decode_tracking(row and row.tracking), past, now)

    def look_up(self, keys: Mapping[str, Collection[str]]) -> None:
        """Reads ahead the outcomes that have these keys, by DAG. One that needs many asks for itself."""
        wanted = {}
        for dag_id, past in self._ahead.items():
            new = set(keys.get(dag_id, ())) - past.looked_up
            if past.written_span() and 0 < len(new) <= _KEYS_PER_DAG:
                wanted[dag_id] = new
        for some in batched(wanted, _DAGS_PER_QUERY):
            for column in (outcomes.c.key, outcomes.c.alias):
                own = ((outcomes.c.dag_id == dag_id) & column.in_(list(wanted[dag_id])) for dag_id in some)
                for dag_id, outcome in select_outcomes(metadata.fetch, sa.or_(*own)):
                    self._ahead[dag_id].found[outcome.key] = outcome
        for dag_id, new in wanted.items():
            self._ahead[dag_id].looked_up |= new


def read_record(stored: StoredDag, now: Instant) -> DagRecord[StoredOutcomes]:
    return Records([stored.dag_id], None).of(stored, now)


def waits_versions() -> dict[str, Instant]:
    """Of the DAGs that have waits. It changes with each change of them."""
    return dict(metadata.fetch(sa.select(dags.c.dag_id, dags.c.waits_at).where(dags.c.waits_at.is_not(None))))


def _read_ahead(ids: list[str], period: Span) -> dict[str, ReadAhead]:
    ahead = {dag_id: ReadAhead(dag_id, *ends) for dag_id, *ends in metadata.fetch(_ends(ids))}
    found = [
        select_outcomes(
            metadata.fetch, outcomes.c.dag_id.in_(ids), column.between(*period), most=MOST_OUTCOMES
        )
        for column in (outcomes.c.written, outcomes.c.at)
    ]
    if all(len(some) < MOST_OUTCOMES for some in found):
        for dag_id, outcome in found[0] + found[1]:
            ahead[dag_id].add(outcome)
        for past in ahead.values():
            past.span = period
    return ahead


def _ends(ids: list[str]) -> Select:
    """One small query for each value, so that each is the end of an index."""
    c, of_the_dag = outcomes.c, DagRun.dag_id == DagModel.dag_id
    values = sa.func.min(c.written), sa.func.max(c.written), sa.func.max(c.at)
    is_recorded = sa.case((sa.exists().where(ITS_RUN, HAS_A_RUN).correlate(DagRun), 1), else_=0)
    automated = sa.select(is_recorded).select_from(DagRun).where(of_the_dag, DagRun.run_type.in_(AUTOMATED))
    queries = [
        *(sa.select(value).where(c.dag_id == DagModel.dag_id) for value in values),
        sa.select(sa.func.max(LOGICAL_DATE)).where(of_the_dag),
        automated.where(LOGICAL_DATE.is_not(None)).order_by(LOGICAL_DATE.desc()).limit(1),
    ]
    columns = (query.correlate(DagModel).scalar_subquery() for query in queries)
    return sa.select(DagModel.dag_id, *columns).where(DagModel.dag_id.in_(ids))
