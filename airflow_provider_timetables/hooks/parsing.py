"""What happens in the process that stores parsed DAGs."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from inspect import signature
from pathlib import Path
from typing import Any

from sqlalchemy.exc import SQLAlchemyError

from .. import settings
from ..compat import AIRFLOW, dag_versions, metadata
from ..compat.dags import cache_scope, inner_timetable, our_payload
from ..compat.statements import without_values
from ..core.time.instants import SECOND, Instant
from ..record import dags, tables
from ..record.adoption import adopt
from ..snapshots import codec
from ..snapshots.snapshot import Snapshot
from ..sources.cache import RESTORED, Cache
from ..sources.reader import Reader
from ..timetables.base import BaseTimetable
from ..timetables.boundary import now

log = logging.getLogger(__name__)

_UNWRITABLE: set[Path] = set()


@without_values()
def write_dag(original: Callable[..., Any], *args: Any, **kwargs: Any) -> bool:
    """Has each parse of our DAGs stored at once, and tells the scheduler and the watcher about it."""
    call = signature(original).bind(*args, **kwargs)
    dag, session = call.arguments["dag"], call.arguments.get("session")
    if session is None or not tables.exist(session.connection()):
        return original(*args, **kwargs)
    if AIRFLOW < (3, 0) and not metadata.dag_states([dag.dag_id], metadata.fetch_in(session)):
        forget_deleted_dag(session.connection(), dag.dag_id)
    if (snapshot := _snapshot_of(dag)) is None:
        if written := original(*args, **kwargs):
            dags.leave(session, dag.dag_id)
        return written
    clock = now()
    if not dags.is_entered(metadata.fetch_in(session), dag.dag_id):
        adopt(session, dag.dag_id, clock)
    call.arguments["min_update_interval"] = None

    def write(shown: Any) -> bool:
        call.arguments["dag"] = shown
        return original(*call.args, **call.kwargs)

    stored = dag_versions.write(write, dag, session)
    dates = {key: reader.read_at() for key, reader in _readers(snapshot, dag.dag_id, dag.fileloc).items()}
    # Without a cache, each parse asks the source itself.
    read_at = {key: clock if date is None else Instant(round(date * SECOND)) for key, date in dates.items()}
    dags.note_parse(session, dag.dag_id, read_at, clock if stored.at_all else None)
    return stored.by_airflow


def _snapshot_of(dag: Any) -> Snapshot | None:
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


def forget_deleted_dag(connection: Any, dag_id: str) -> None:
    """Airflow is storing a DAG that it did not have. One that was deleted starts afresh, as its runs do."""
    if tables.exist(connection):
        dags.leave(connection, dag_id, with_outcomes=True)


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
        read_times = dags.read_times()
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
