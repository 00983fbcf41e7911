"""`history`."""

from __future__ import annotations

import json
from argparse import Namespace
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import timezone, tzinfo

from ..clock import now
from ..core.rules.conf import conf_of_run, differ, differing_keys, key_value
from ..core.time.english import counted, listing, local_time
from ..core.time.stamps import parse_stamp
from ..core.time.zones import parse_zone, to_local, zone_name
from ..editing.known_dags import clock_of
from ..errors import InvalidValue, SourceError, TimetablesError
from ..reports.dag import DagReport, require_key
from ..reports.rules import rule_rows
from ..sources.sql import schema
from ..sources.sql.client import writing
from ..sources.sql.history import RowEdit, is_kept, read_edits
from .reporting import needs_metadata, parse_when
from .terminal import Terminal, UsageError, local_and_utc

_DONE = {"insert": "added", "update": "changed", "delete": "removed", "truncate": "removed"}
_MOMENTS = ("run_at", "replaces", "starts_at", "ends_at")
# What tells a row from the others, so that a change of its label still says which run it is about.
_NAMING = ("run_at", "replaces", "run_time", "cron", "day", "starts_at")
# Under --key, so many of the last changes are looked through.
_MOST_SEARCHED = 100_000
_USUAL = {"enabled": True, "working": False}


def history(args: Namespace, terminal: Terminal) -> None:
    owners, zone, team, key = _where_to_look(args)
    zone = parse_zone(args.timezone) if args.timezone else zone
    since = parse_when(args.since, zone, now())[0] if args.since else None
    found, without = [], []
    if args.key is not None:
        if args.conn_id:
            raise UsageError(
                "--key needs the DAG's timetable, which --conn-id does not look at. Give only one."
            )
        require_key(args.dag_id, key)
    most = args.limit + 1 if args.key is None else _MOST_SEARCHED
    for conn_id, dag_ids in owners.items():
        with writing(conn_id, "read the history", team) as (engine, dialect), engine.begin() as connection:
            dialect.begin(connection, lock=False)
            if is_kept(connection):
                found += [(conn_id, one) for one in read_edits(connection, dag_ids, since, most)]
            else:
                without.append(
                    f"Connection {conn_id!r} has no table {schema.history.name} that its user may read. "
                    f"`airflow-timetables init --conn-id {conn_id} --history` turns history on, "
                    "for the changes from then on."
                )
    if len(without) == len(owners):
        raise SourceError("\n".join(without))
    found.sort(key=lambda pair: (pair[1].changed_at, pair[1].id))
    keys = _keys_of(found, key, args.dag_id) if key else {}
    if args.key is not None:
        found = [pair for pair in found if args.key in keys[pair[0], pair[1].id]]
        if not found:
            DagReport.load(args.dag_id, key_value=args.key).check_key()
    edits = found[-args.limit :]
    if terminal.output in ("json", "yaml"):
        rows = [_for_programs(conn_id, edit, zone, args.show_conf) for conn_id, edit in edits]
    else:
        rows = [_for_people(edit, zone, args.show_conf) for _, edit in edits]
    if key or terminal.output in ("json", "yaml"):
        for row, (conn_id, edit) in zip(rows, edits, strict=True):
            row["key"] = next(iter(keys.get((conn_id, edit.id), ())), None)
    if rows and terminal.for_people:
        terminal.say(f"Times are in {zone_name(zone)}.")
    terminal.rows(rows, empty=f"No change is on record for {args.dag_id}{' since then' * bool(args.since)}.")
    if len(found) > args.limit:
        terminal.note(f"The list has the last {counted(args.limit, 'change')}. --limit shows more.")
    terminal.note(*without)


@needs_metadata()
def _where_to_look(args: Namespace) -> tuple[Mapping[str, set[str]], tzinfo, str | None, str | None]:
    """By Connection, the DAG ids whose rows count. Also the zone, and the DAG's team and `key`."""
    if args.conn_id:
        clock = clock_of(args.dag_id, args.conn_id)
        return {args.conn_id: {args.dag_id}}, clock.zone if clock else timezone.utc, None, None
    dag, owners = DagReport.load(args.dag_id), defaultdict(set)
    for source in dag.table_sources.values():
        if not source.sql and source.table.rpartition(".")[2] in (table.name for table in schema.EDITED):
            owners[source.conn_id].add(source.owner(dag.dag_id))
    if not owners:
        raise TimetablesError(
            f"{dag.dag_id} reads no standard table, and only those have a history. "
            "If it reads one through a view or a query, or used to, pass --conn-id."
        )
    return owners, dag.stored.snapshot.schedule.parts[0].zone, dag.stored.team, dag.key


def _keys_of(found: list[tuple[str, RowEdit]], key: str, dag_id: str) -> dict[tuple[str, int], list[str]]:
    """The series of each edit's row, after it and before. A skip or a move has that of its rule."""
    rules = {str(row.id): row.conf for row, _ in rule_rows(DagReport.load(dag_id).snapshot)}

    def values(edit: RowEdit) -> list[str]:
        rows = filter(None, (edit.new, edit.old))
        confs = (conf_of_run(row.get("conf")) or rules.get(str(row.get("rule_id")), "") for row in rows)
        return [value for conf in confs if (value := key_value(conf, key)) is not None]

    return {(conn_id, edit.id): values(edit) for conn_id, edit in found}


def _changed(edit: RowEdit) -> list[str]:
    old, new = edit.old, edit.new
    return [name for name in new if differ(old.get(name), new[name])] if old and new else []


def _for_programs(conn_id: str, edit: RowEdit, zone: tzinfo, show_conf: bool) -> dict[str, object]:
    def shown(row: dict[str, object] | None) -> dict[str, object] | None:
        return row if show_conf or row is None or row.get("conf") is None else row | {"conf": "hidden"}

    return local_and_utc(edit.changed_at, zone) | {
        "person": edit.person,
        "database_user": edit.database_user,
        "conn_id": conn_id,
        "table": edit.table_name,
        "row_id": edit.row_id,
        "action": edit.action,
        "changed": _changed(edit),
        "old": shown(edit.old),
        "new": shown(edit.new),
    }


def _for_people(edit: RowEdit, zone: tzinfo, show_conf: bool) -> dict[str, object]:
    def shown(name: str, value: object) -> str:
        if name == "conf" and value is not None and not show_conf:
            return "(hidden)"
        return _value(name, value, zone)

    row, changed = edit.new or edit.old or {}, _changed(edit)
    usual = {"id": row.get("id"), **_USUAL}
    named = [name for name in _NAMING if name not in changed] if changed else row
    phrases = [
        f"{name} {shown(name, row[name])}" for name in named if row.get(name) not in (None, usual.get(name))
    ]
    for name in changed:
        old, new = (edit.old or {}).get(name), row[name]
        if name == "conf" and not show_conf and isinstance(old, dict) and isinstance(new, dict):
            phrases.append(f"conf differs in {listing([*map(repr, differing_keys(old, new))])}")
        else:
            phrases.append(f"{name} from {shown(name, old)} to {shown(name, new)}")
    user = edit.database_user and f"database user {edit.database_user}"
    return {
        "when": f"{to_local(edit.changed_at, zone):%Y-%m-%d %H:%M:%S}",
        "who": f"{edit.person} ({user})" if edit.person and user else edit.person or user or "unknown",
        "what": f"{_DONE.get(edit.action, edit.action)} {_noun(edit, row)} {edit.row_id}"
        + " by emptying the table" * (edit.action == "truncate"),
        "details": "; ".join(phrases),
    }


def _noun(edit: RowEdit, row: Mapping[str, object]) -> str:
    if row.get("replaces") is not None:
        return "skip" if row.get("run_at") is None else "move"
    if row.get("working") is True:
        return "business day"
    noun = edit.table_name.removeprefix("timetable_").removesuffix("s")
    return f"shared {noun}" if noun == "blackout" and row.get("dag_id") is None else noun


def _value(name: str, value: object, zone: tzinfo) -> str:
    """Text is in quotes, so that a label cannot pass for more changes."""
    if value is None or isinstance(value, bool):
        return {None: "nothing", True: "yes", False: "no"}[value]
    if name in (*_MOMENTS, "day"):
        with suppress(InvalidValue):
            if (stamp := parse_stamp(value)).finite:
                return local_time(stamp.instant(zone), zone)[: 10 if stamp.kind == "day" else None]
    return json.dumps(value, ensure_ascii=False)
