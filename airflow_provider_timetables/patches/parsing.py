"""What happens in the process that stores parsed DAGs."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Mapping
from inspect import signature
from math import inf
from pathlib import Path

from sqlalchemy.exc import DBAPIError, SQLAlchemyError
from sqlalchemy.orm import Session

from .. import settings
from ..clock import now
from ..compat import dag_versions, locks, metadata
from ..compat.dags import cache_scope, inner_timetable, our_payload
from ..compat.protocols import Dag
from ..compat.sessions import without_values
from ..core.time.instants import SECOND, Instant
from ..record import dags, schema
from ..record.adoption import adopt
from ..sources.cache import RESTORED, Cache
from ..sources.reader import Reader
from ..timetables.base import BaseTimetable
from ..timetables.snapshots import codec
from ..timetables.snapshots.snapshot import Snapshot

log = logging.getLogger(__name__)

# Long enough for a watcher to hand its rows over. After one wait in vain, the next ones are hardly any.
LOCK_SECONDS, WARY_LOCK_SECONDS, WARY_SECONDS = 0.5, 0.005, 10

_UNWRITABLE: set[Path] = set()


class _Locks:
    met_at = -inf


@without_values()
def write_dag(original: Callable[..., bool], *args: object, **kwargs: object) -> bool:
    """Has each parse of our DAGs stored at once, and tells the scheduler and the watcher about it."""
    call = signature(original).bind(*args, **kwargs)
    dag, session = call.arguments["dag"], call.arguments.get("session")
    if session is None or not schema.exist(session.connection()):
        return original(*args, **kwargs)
    if (snapshot := _snapshot_of(dag)) is None:
        if written := original(*args, **kwargs):
            # Otherwise the scheduler does so, as soon as Airflow has planned a run of the DAG.
            _unless_locked(session, lambda: dags.leave(session, dag.dag_id))
        return written
    clock = now()
    is_first = not dag_versions.exist(dag.dag_id, session, call.arguments)
    if not is_first:
        _unless_locked(session, lambda: adopt(session, dag.dag_id, clock))
    call.arguments["min_update_interval"] = None

    def write(shown: object) -> bool:
        call.arguments["dag"] = shown
        return original(*call.args, **call.kwargs)

    stored = write(dag) if is_first else dag_versions.write(write, dag, session)
    dates = {key: reader.read_at() for key, reader in _readers(snapshot, dag.dag_id, dag.fileloc).items()}
    # Without a cache, each parse asks the source itself.
    read_at = {key: clock if date is None else Instant(round(date * SECOND)) for key, date in dates.items()}
    if dag_hash := dag_versions.flush(dag.dag_id, session, is_first=is_first):
        parse = dag.dag_id, read_at, dag_hash, clock
        _unless_locked(session, lambda: dags.note_parse(session, *parse, is_first=is_first))
    return stored


def _unless_locked(session: Session, write: Callable[[], None]) -> None:
    """Everyone's DAGs are stored on this thread. What is left out here, the next parse makes up for."""
    is_wary = time.monotonic() < _Locks.met_at + WARY_SECONDS
    try:
        with locks.within_airflows(session, WARY_LOCK_SECONDS if is_wary else LOCK_SECONDS):
            write()
    except DBAPIError as error:
        if not locks.is_lock_timeout(error):
            raise
        _Locks.met_at = time.monotonic()


def _snapshot_of(dag: Dag) -> Snapshot | None:
    """Airflow 3 hands over the DAG's JSON, and Airflow 2 the DAG itself."""
    if hasattr(dag, "data"):
        payload = our_payload(dag.data)
        return None if payload is None else codec.decode(payload)
    return timetable.snapshot if isinstance(timetable := inner_timetable(dag), BaseTimetable) else None


def _readers(snapshot: Snapshot, dag_id: str, fileloc: str) -> dict[str, Reader]:
    scope = cache_scope(fileloc)
    return {
        key: Reader(source, dag_id, scope, near=snapshot.near.get(key))
        for key, source in snapshot.sources.items()
    }


def restore_cache() -> None:
    """Fills a new host's cache from the stored DAGs, so that it can parse them during an outage."""
    cache = Cache(settings.cache_dir())
    if cache.folder in _UNWRITABLE or cache.dated(RESTORED) is not None:
        return
    cache.store(RESTORED, True)
    if cache.dated(RESTORED) is None:
        # It cannot be written, and trying at each heartbeat would only fill the log.
        _UNWRITABLE.add(cache.folder)
        return
    try:
        with metadata.transaction() as session, locks.limited_waits(session, WARY_LOCK_SECONDS):
            read_times = dags.read_times(metadata.fetch_in(session))
        for dag_id, state in metadata.dag_states(read_times).items():
            _restore(dag_id, state.fileloc, read_times[dag_id])
    except SQLAlchemyError:
        # The next heartbeat does the rest.
        cache.discard(RESTORED)
        raise


def _restore(dag_id: str, fileloc: str, read_at: Mapping[str, Instant]) -> None:
    try:
        stored = metadata.load_dag(dag_id)
    except SQLAlchemyError:
        raise
    except Exception as error:
        log.warning("Cannot cache the stored rows of %s (%s).", dag_id, type(error).__name__)
        return
    if stored:
        for key, reader in _readers(stored.snapshot, dag_id, fileloc).items():
            if key in read_at:
                reader.restore(stored.snapshot.rows[key], read_at[key] / SECOND)
