"""`agenda`."""

from __future__ import annotations

from argparse import Namespace

from ..clock import now
from ..compat.dags import default_zone
from ..core.time.english import listing, local_time
from ..core.time.instants import MINUTE, Span
from ..core.time.zones import get_zone, zone_name
from ..errors import InvalidValue
from ..reports.agenda import agendas, time_in
from .reporting import Columns, entry_row, for_reading, needs_metadata, parse_when
from .terminal import Terminal, UsageError

_COLUMNS = (
    "written_at",
    "runs_at",
    "state",
    "reason",
    "rule_ids",
    "label",
    "run_id",
    "reason_code",
    "key",
    "event_ids",
)


@needs_metadata()
def agenda(args: Namespace, terminal: Terminal) -> None:
    try:
        name = zone_name(default_zone() if args.timezone is None else args.timezone)
    except InvalidValue as error:
        raise UsageError(str(error)) from None
    zone, clock = get_zone(name), now()
    first, last = parse_when(" ".join(args.when), zone, clock)
    if args.until:
        last = parse_when(args.until, zone, clock)[1]
    since, until = local_time(first, zone), local_time(max(last - last % MINUTE, min(first, last)), zone)
    if first > last:
        raise UsageError(f"--until ({until}) is earlier than WHEN ({since}). Give a later --until.")

    span = Span(first, last)
    found = sorted(agendas(span, args.limit, args.key), key=lambda one: one.dag_id)
    entries = [(one.dag_id, entry) for one in found for entry in one.entries]
    period = f"At {since}" if since == until else f"From {since} to {until}"
    hint = " That is Airflow's default zone; --timezone chooses another." if args.timezone is None else ""
    terminal.say(f"{period} in {name}.{hint}")
    rows: list[Columns] = []
    for dag_id, entry in sorted(entries, key=lambda pair: time_in(span, pair[1])):
        row = entry_row(entry, zone)
        rows.append({"dag_id": dag_id} | {column: row[column] for column in _COLUMNS})
    only = "" if args.key is None else f" for {args.key!r}"
    shown = for_reading(rows, terminal.for_people, "written_at")
    terminal.rows(shown, empty=f"No DAG has anything scheduled{only} then.")
    if cut_short := [one.dag_id for one in found if one.more]:
        terminal.note(
            f"Only the first {args.limit:,} are listed for {listing(cut_short)}. "
            "Raise --limit, or ask for a shorter time."
        )
    terminal.note(*dict.fromkeys(note for one in found for note in one.notes))
