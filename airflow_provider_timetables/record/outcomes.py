"""A DAG's outcomes, with the present states of their runs."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import Enum
from functools import cache
from itertools import chain
from typing import get_args

import sqlalchemy as sa
from airflow.models.dagrun import DagRun
from sqlalchemy.engine import Row
from sqlalchemy.orm import Session
from sqlalchemy.sql.expression import ColumnElement, CompoundSelect, Select

from ..compat.datetimes import maybe_instant
from ..compat.metadata import AUTOMATED, LOGICAL_DATE, Fetch
from ..compat.xcoms import value_in_run
from ..core import reasons
from ..core.outcomes.outcome import RAN, UNFINISHED, ActiveRun, Outcome, PastRun, State, past_run
from ..core.outcomes.waits import Wait
from ..core.reasons import Reason
from ..core.rules.conf import conf_of_run
from ..core.time.instants import LATEST, Instant, Span, from_datetime, to_datetime
from ..core.time.moments import FORWARD
from . import SKIPPED_XCOM, uptime
from .schema import in_batches, outcomes
from .waits import read_waits

# So many runs' states are copied at a time.
_MOST_COPIED = 200

_skipped = value_in_run(SKIPPED_XCOM)
WAS_SKIPPED = _skipped.is_not(None)
"""A condition on `DagRun`."""
ITS_RUN = (outcomes.c.dag_id == DagRun.dag_id) & (outcomes.c.run_id == DagRun.run_id)
HAS_A_RUN = outcomes.c.interval_start.is_not(None)

WITH_ANY_RUN = outcomes.outerjoin(DagRun.__table__, ITS_RUN)
WITH_RUN = sa.select(
    outcomes,
    DagRun.state.label("run_state"),
    LOGICAL_DATE.label("logical_date"),
    _skipped.label("skipped"),
)

_JOINED = WITH_RUN.select_from(WITH_ANY_RUN)

# The statements of every turn are built once, since building one takes as long as running it.
_DAG, _KEYS = sa.bindparam("dag", type_=sa.String), sa.bindparam("keys", type_=sa.String, expanding=True)
_OWN = _JOINED.where(outcomes.c.dag_id == _DAG)
# Two queries, since not every database can use two indexes for one.
_BY_KEY = [_OWN.where(column.in_(_KEYS)) for column in (outcomes.c.key, outcomes.c.alias)]
_WRITTEN = sa.select(sa.func.min(outcomes.c.written), sa.func.max(outcomes.c.written)).where(
    outcomes.c.dag_id == _DAG
)
_DUE = _OWN.where(
    outcomes.c.conf_key.in_(_KEYS),
    outcomes.c.at.between(sa.bindparam("first"), sa.bindparam("last")),
    HAS_A_RUN,
)
_LAST_AUTOMATED = (
    sa.select(LOGICAL_DATE, DagRun.data_interval_end)
    .where(DagRun.dag_id == _DAG, DagRun.run_type.in_(AUTOMATED), LOGICAL_DATE.is_not(None))
    .order_by(LOGICAL_DATE.desc())
    .limit(1)
)


class StoredOutcomes:
    """The `OutcomeStore` of one DAG. Without `tables` it has only Airflow's own runs."""

    def __init__(self, dag_id: str, fetch: Fetch, *, tables: bool = True) -> None:
        self._dag_id, self._fetch, self._tables = dag_id, fetch, tables

    def outcomes(self, keys: Collection[str]) -> Iterator[Outcome]:
        for batch in in_batches(keys):
            for query in _BY_KEY:
                yield from map(outcome_in, self._rows(query, keys=batch))

    def outcomes_between(
        self, first: Instant, last: Instant, most: int, row_id: str | None = None
    ) -> list[Outcome]:
        # The id may be a number or text.
        own = [] if row_id is None else [outcomes.c.row_id.in_([row_id, json.dumps(row_id)])]
        columns = outcomes.c.written, outcomes.c.at
        found = (self._select(one.between(first, last), *own, order=one, most=most) for one in columns)
        by_key = {one.key: one for some in found for one in some}
        return sorted(by_key.values(), key=lambda one: one.written)[:most]

    def written_span(self) -> Span | None:
        return next((Span(first, last) for first, last in self._rows(_WRITTEN) if first is not None), None)

    def of_run(self, run_id: str) -> list[Outcome]:
        return self._select(outcomes.c.run_id == run_id, HAS_A_RUN)

    def missed_since(self, since: Instant) -> list[Outcome]:
        return self._select(outcomes.c.state == "missed", outcomes.c.decided_at >= since, order=outcomes.c.at)

    def latest_of_rows(self, count: int) -> list[Outcome]:
        """So many for each id of a row."""
        c = outcomes.alias().c
        place = sa.func.row_number().over(partition_by=c.row_id, order_by=c.at.desc()).label("place")
        ranked = sa.select(c.key, place).where(c.dag_id == self._dag_id, c.row_id != "null").subquery()
        return self._select(outcomes.c.key.in_(sa.select(ranked.c.key).where(ranked.c.place <= count)))

    def changed_since(self, since: Instant) -> list[Outcome]:
        """Those of rows that have been decided since then, or whose runs have been written to."""
        of_a_row = outcomes.c.row_id.is_not(None)
        # The index on the time begins with the state.
        decided = self._select(
            of_a_row, outcomes.c.state.in_(get_args(State)), outcomes.c.decided_at >= since
        )
        return decided + self._select(of_a_row, DagRun.updated_at >= to_datetime(since))

    def runs_due(self, due: Span, conf_keys: Collection[str]) -> Iterator[PastRun]:
        for batch in in_batches(conf_keys):
            rows = self._rows(_DUE, keys=batch, first=due.start, last=due.end)
            yield from (past_run(outcome_in(row)) for row in rows)

    def runs_off_record(self, dated: Span) -> Iterator[PastRun]:
        dates = {"first": to_datetime(dated.start), "last": to_datetime(min(dated.end, LATEST))}
        rows = self._fetch(_runs_off_record(self._tables), {"dag": self._dag_id, **dates})
        for run_id, date, start, end, run_type, state, recorded in rows:
            if not recorded:
                span = Span(from_datetime(start or date), from_datetime(end or date))
                yield PastRun(run_id, from_datetime(date), span, run_type in AUTOMATED, run_state(state))

    def run_beside(self, series: str, end: Instant, direction: int) -> PastRun | None:
        ends = outcomes.c.series_end
        side, order = (ends > end, ends) if direction == FORWARD else (ends < end, ends.desc())
        found = self._select(outcomes.c.series == series, side, order=order, most=1)
        return next(map(past_run, found), None)

    def last_outcomes(
        self, series: Collection[str] | None, written: Span, most: int, *, only_runs: bool = False
    ) -> list[Outcome]:
        c = outcomes.c
        kept = c.written.between(*written), HAS_A_RUN if only_runs else c.series_end.is_not(None)
        if series is None:
            return self._select(*kept, order=c.written.desc(), most=most)
        # Within a series that is the order of the written times too, and it has an index.
        found = (self._select(c.series == key, *kept, order=c.series_end.desc(), most=most) for key in series)
        return sorted(chain.from_iterable(found), key=lambda one: -one.written)[:most]

    def state_of_run(self, run_id: str) -> State | None:
        own = sa.select(DagRun.state).where(DagRun.dag_id == self._dag_id, DagRun.run_id == run_id)
        states = [one.state for one in self.of_run(run_id)] or [state for (state,) in self._fetch(own)]
        return next(map(run_state, states), None)

    def active_runs(self) -> Iterator[ActiveRun]:
        c = outcomes.c
        # A conf may be large, and the record knows the series of its own runs.
        conf = sa.case((c.key.is_(None), DagRun.conf))
        query = sa.select(DagRun.run_id, DagRun.state, c.series, c.reason_code, conf)
        query = query.select_from(DagRun.__table__.outerjoin(outcomes, ITS_RUN & HAS_A_RUN))
        own = DagRun.dag_id == self._dag_id, DagRun.state.in_(UNFINISHED)
        for run_id, state, series, code, given in self._fetch(query.where(*own).order_by(DagRun.id.desc())):
            yield ActiveRun(
                run_id, run_state(state), series, conf_of_run(given), code == reasons.BACKFILLED.code
            )

    def waits(self) -> Iterable[Wait]:
        return read_waits(self._fetch, self._dag_id)

    def logical_dates(self, first: Instant, last: Instant) -> Iterable[Instant]:
        inside = LOGICAL_DATE.between(to_datetime(first), to_datetime(last))
        rows = self._fetch(sa.select(LOGICAL_DATE).where(DagRun.dag_id == self._dag_id, inside))
        return [from_datetime(date) for (date,) in rows]

    def outages(self, since: Instant, now: Instant) -> list[Span]:
        return uptime.outages(self._fetch, since, now) if self._tables else []

    def last_automated_span(self) -> Span | None:
        rows = self._fetch(_LAST_AUTOMATED, {"dag": self._dag_id})
        return next((Span(from_datetime(start), from_datetime(end or start)) for start, end in rows), None)

    def _rows(self, query: Select, **values: object) -> list[Row]:
        return self._fetch(query, {"dag": self._dag_id, **values}) if self._tables else []

    def _select(
        self, *conditions: ColumnElement[bool], order: ColumnElement | None = None, most: int | None = None
    ) -> list[Outcome]:
        if not self._tables:
            return []
        found = select_outcomes(
            self._fetch, outcomes.c.dag_id == self._dag_id, *conditions, order=order, most=most
        )
        return [outcome for _, outcome in found]


@cache
def _runs_off_record(tables: bool) -> CompoundSelect:
    """Those between two logical dates, and the automated run on either side with whether it is on record."""
    on_record = sa.exists().where(ITS_RUN, HAS_A_RUN) if tables else sa.false()
    interval = DagRun.data_interval_start, DagRun.data_interval_end
    query = sa.select(DagRun.run_id, LOGICAL_DATE, *interval, DagRun.run_type, DagRun.state)
    query = query.add_columns(sa.case((on_record, 1), else_=0)).where(DagRun.dag_id == sa.bindparam("dag"))
    first, last = (sa.bindparam(name, type_=LOGICAL_DATE.type) for name in ("first", "last"))
    beside = query.where(DagRun.run_type.in_(AUTOMATED)).limit(1)
    parts = (
        query.where(LOGICAL_DATE.between(first, last), ~on_record),
        beside.where(first > LOGICAL_DATE).order_by(LOGICAL_DATE.desc()),
        beside.where(last < LOGICAL_DATE).order_by(LOGICAL_DATE),
    )
    return sa.union_all(*(sa.select(part.subquery()) for part in parts))


def select_outcomes(
    fetch: Fetch,
    *conditions: ColumnElement[bool],
    order: ColumnElement | None = None,
    most: int | None = None,
) -> list[tuple[str, Outcome]]:
    """Each with the id of its DAG."""
    return [
        (row.dag_id, outcome_in(row)) for row in fetch(_JOINED.where(*conditions).order_by(order).limit(most))
    ]


def run_state(state: State | Enum) -> State:
    return state.value if isinstance(state, Enum) else state


def outcome_in(row: Row) -> Outcome:
    state, reason = row.state, Reason.stored(row.reason_code, row.reason)
    if state in RAN and row.run_state is not None:
        state = run_state(row.run_state)
        if state == "success" and row.skipped is not None:
            state, reason = "skipped", reasons.WITHDRAWN.of(cause=_xcom_text(row.skipped))
        elif row.state == "skipped":
            reason = reasons.NONE
    elif state in UNFINISHED:
        reason = reasons.RUN_GONE
    span = None if row.interval_start is None else Span(row.interval_start, row.interval_end)
    about_the_row = row.row_id is not None, json.loads(row.row_id or "null"), row.label
    return Outcome(
        row.key,
        row.alias,
        row.written,
        row.at,
        state,
        reason,
        row.conf_key,
        *about_the_row,
        row.run_id,
        span,
        span is not None and row.run_state is None,
        maybe_instant(row.logical_date),
        row.series_end,
        None if row.key_value is None else row.series,
        row.key_value,
    )


def _xcom_text(value: object) -> str:
    """Versions of Airflow wrap it in JSON once or twice, as bytes or as text."""
    text = bytes(value).decode() if isinstance(value, bytes | memoryview) else str(value)
    while text.startswith('"'):
        text = json.loads(text)
    return text


def _columns_of(reason: Reason) -> dict[str, str | None]:
    return {"reason": str(reason), "reason_code": reason.code or None}


def save(
    session: Session, dag_id: str, decided: Sequence[Outcome], now: Instant, *, replacing: Iterable[str] = ()
) -> None:
    """A second outcome for an occurrence's key fails the transaction, and its run with it."""
    if keys := list(replacing):
        session.execute(outcomes.delete().where(outcomes.c.dag_id == dag_id, outcomes.c.key.in_(keys)))
    rows = {}
    for one in decided:
        start, end = one.span or (None, None)
        rows[one.key] = {name: value for name, value in one._asdict().items() if name in outcomes.c} | {
            "dag_id": dag_id,
            "series": one.series,
            **_columns_of(one.reason),
            "row_id": json.dumps(one.row_id) if one.from_row else None,
            "interval_start": start,
            "interval_end": end,
            "decided_at": now,
        }
    if rows:
        session.execute(outcomes.insert(), list(rows.values()))


def keep_run_states(session: Session) -> bool:
    """Copies the states of runs that have ended or begun again, so that they outlast `airflow db clean`."""
    joined, c = WITH_RUN.select_from(outcomes.join(DagRun.__table__, ITS_RUN)).where(HAS_A_RUN), outcomes.c
    queries = (
        joined.where(c.state.in_(UNFINISHED), DagRun.state.not_in(UNFINISHED)),
        joined.where(DagRun.state.in_(UNFINISHED), c.state.not_in(UNFINISHED)),
    )
    found = [session.execute(query.limit(_MOST_COPIED)).all() for query in queries]
    copies = []
    for row in (*found[0], *found[1]):
        one = outcome_in(row)
        reason = (
            one.reason if "skipped" in (one.state, row.state) else Reason.stored(row.reason_code, row.reason)
        )
        copies.append({"dag": row.dag_id, "own": row.key, "state": one.state, **_columns_of(reason)})
    if copies:
        its_row = c.dag_id == sa.bindparam("dag"), c.key == sa.bindparam("own")
        session.execute(outcomes.update().where(*its_row), copies)
    return all(len(rows) < _MOST_COPIED for rows in found)
