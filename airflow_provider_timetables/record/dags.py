"""A DAG's row in the record: how far its occurrences are decided, and when to look at it again."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cache, partial

import sqlalchemy as sa
from airflow.models.dag import DagModel
from msgspec import json
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session
from sqlalchemy.sql.expression import Insert, Select, Update

from ..compat import metadata
from ..compat.metadata import Fetch
from ..core.outcomes.edits import Edits
from ..core.time.instants import EARLIEST, Instant, Span
from .dag_record import decode_tracking
from .outcomes import StoredOutcomes
from .ports import DagRow, DagSummary, Waking
from .schema import dags, waits

# The statements of a turn are built once, since building one takes as long as running it.
_ITS_ROW = dags.c.dag_id == sa.bindparam("dag")
_TRACKING, _UPDATE = sa.select(dags.c.tracking).where(_ITS_ROW), dags.update().where(_ITS_ROW)
_ROW = sa.select(*(dags.c[name] for name in DagRow.__annotations__)).where(_ITS_ROW)
_LOCKING = {wait: _ROW.with_for_update(skip_locked=not wait) for wait in (False, True)}


def renumbered(dag_id: str) -> Edits:
    """Only what ties rules, and the rows that skip or move their runs, to the ids that they first had."""
    edits = decode_tracking(tracking(metadata.fetch, dag_id)).edits
    named = {name: edits.named[name] for name in edits.rule_ids if name in edits.named}
    return Edits(first_ids=edits.first_ids, named=named, rule_ids=edits.rule_ids)


def lock(session: Session, dag_id: str, *, wait: bool) -> DagRow | None:
    """None if it has no row, or someone else is working on it."""
    if session.get_bind().dialect.name == "sqlite":
        # It has no row locks, and takes its one lock at the first write.
        session.execute(_UPDATE.values(blocked=dags.c.blocked), {"dag": dag_id})
    return session.execute(_LOCKING[wait], {"dag": dag_id}).first()


def row(fetch: Fetch, dag_id: str) -> DagRow | None:
    return next(iter(fetch(_ROW, {"dag": dag_id})), None)


def tracking(fetch: Fetch, dag_id: str) -> str | None:
    return next((text for (text,) in fetch(_TRACKING, {"dag": dag_id})), None)


def save(session: Session, dag_id: str, columns: Mapping[str, object]) -> None:
    session.execute(_UPDATE, {"dag": dag_id, **columns})


def waking(session: Session, now: Instant, also: Collection[str]) -> list[Waking]:
    rows = session.execute(_waking(), {"now": now, "also": list(also)})
    return [Waking(dag_id, bool(due), tracked_at) for dag_id, due, tracked_at in rows]


@cache
def _waking() -> Select:
    c, now = dags.c, sa.bindparam("now", type_=sa.BigInteger)
    # A pause makes waiting runs late, so a turn must note when it begins and ends.
    turned = sa.case((metadata.is_halted(), 1), else_=0) != sa.case((c.halted, 1), else_=0)
    has_news = (c.blocked | c.waits_at.is_not(None)) & turned | c.dag_id.in_(
        sa.bindparam("also", expanding=True)
    )
    is_due = sa.case(
        ((c.wake_at <= now) | has_news | (c.blocked & metadata.may_run(sa.func.coalesce(c.reserved, 0))), 1),
        else_=0,
    )
    query = sa.select(c.dag_id, is_due, c.tracked_at).join(DagModel, DagModel.dag_id == c.dag_id)
    query = query.where((is_due == 1) | DagModel.next_dagrun.is_distinct_from(c.planned_date))
    return query.order_by(c.wake_at)


def alerting(session: Session) -> list[str]:
    query = sa.select(dags.c.dag_id).join(DagModel, DagModel.dag_id == dags.c.dag_id)
    return list(session.scalars(query.where(dags.c.alerts)))


def enter(session: Session, dag_id: str, at: Instant, **more: object) -> bool:
    """Does nothing if the DAG has its row. True if the driver says that it had none."""
    values = {"dag_id": dag_id, "first_seen_at": at, "stored_at": at, "wake_at": EARLIEST, **more}
    return session.connection().execute(_entering(session.get_bind().dialect.name), values).rowcount == 1


@cache
def _entering(dialect: str) -> Insert:
    if module := {"postgresql": postgresql, "sqlite": sqlite}.get(dialect):
        return module.insert(dags).on_conflict_do_nothing()
    return dags.insert().prefix_with("IGNORE")


def note_parse(
    session: Session,
    dag_id: str,
    read_at: Mapping[str, Instant],
    dag_hash: str,
    now: Instant,
    *,
    is_first: bool,
) -> None:
    """It goes by the hash, so that it makes up for an earlier parse that found the row locked."""
    text, latest = json.encode(read_at).decode(), max(read_at.values(), default=EARLIEST)
    values = {"dag": dag_id, "hash": dag_hash, "text": text, "latest": latest, "now": now}
    add_row = partial(enter, session, dag_id, now, read_at=text, dag_hash=dag_hash)
    # A DAG that was deleted may still have its row.
    if is_first and add_row():
        return
    if not session.connection().execute(_noting_a_parse(), values).rowcount:
        add_row()


@cache
def _noting_a_parse() -> Update:
    c, dag_hash = dags.c, sa.bindparam("hash", type_=sa.String)
    is_new = c.dag_hash.is_distinct_from(dag_hash)
    expired = c.fresh_until < sa.bindparam("latest")
    # MySQL assigns from left to right.
    values = [
        (c.wake_at, sa.case((is_new | expired, EARLIEST), else_=c.wake_at)),
        (c.stored_at, sa.case((is_new, sa.bindparam("now", type_=sa.BigInteger)), else_=c.stored_at)),
        (c.read_at, sa.bindparam("text")),
        (c.dag_hash, dag_hash),
    ]
    return _UPDATE.ordered_values(*values)


def is_entered(fetch: Fetch, dag_id: str) -> bool:
    return bool(fetch(sa.select(dags.c.dag_id).where(dags.c.dag_id == dag_id)))


def leave(session: Session, dag_id: str) -> None:
    if session.connection().execute(dags.delete().where(dags.c.dag_id == dag_id)).rowcount:
        session.execute(waits.delete().where(waits.c.dag_id == dag_id))


def summaries(fetch: Fetch = metadata.fetch) -> dict[str, DagSummary]:
    c = dags.c
    query = sa.select(
        c.dag_id,
        c.stored_at,
        c.tracked_at,
        c.wake_at,
        sa.case((c.blocked | c.waits_at.is_not(None), sa.true()), else_=sa.false()),
        c.rules,
        c.fresh_until,
        metadata.ACTIVE,
        metadata.BUNDLE,
        c.wanted_first,
        c.wanted_last,
    )
    rows = fetch(query.join(DagModel, DagModel.dag_id == c.dag_id))
    return {
        dag_id: DagSummary._make([*rest, None if first is None else Span(first, last)])
        for dag_id, *rest, first, last in rows
    }


def with_sources(fetch: Fetch, bundles: Collection[str]) -> dict[str, Instant]:
    """When each DAG was stored that may read something, of these bundles or else of all."""
    query = sa.select(dags.c.dag_id, dags.c.stored_at).join(DagModel, DagModel.dag_id == dags.c.dag_id)
    query = query.where(dags.c.read_at.is_(None) | (dags.c.read_at != "{}"))
    return dict(fetch(query.where(metadata.BUNDLE.in_(list(bundles))) if bundles else query))


def try_reading(fetch: Fetch) -> None:
    """Raises where Airflow's tables are not as the record's queries expect."""
    past, instant = StoredOutcomes("", fetch), Span(Instant(0), Instant(0))
    past.of_run("")
    list(past.runs_off_record(instant))
    metadata.dag_states([""], fetch)
    metadata.stored_hashes([""], fetch)


def read_times(fetch: Fetch) -> dict[str, dict[str, Instant]]:
    rows = fetch(sa.select(dags.c.dag_id, dags.c.read_at).where(dags.c.read_at != "{}"))
    return {dag_id: json.decode(text) for dag_id, text in rows}
