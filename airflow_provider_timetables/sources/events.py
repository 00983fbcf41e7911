"""A table with one row for each run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ..core import reasons
from ..core.calendars.windows import ALWAYS
from ..core.outcomes.outcome import Status
from ..core.rules.conf import EMPTY_CONFS, NO_CONF, id_order
from ..core.rules.listed import Event, EventRows, Replacement, Stamps
from ..core.time.instants import EARLIEST, Span
from ..core.time.packed import pack
from ..core.time.stamps import Stamp, as_text, is_unset, parse_stamp, parse_time
from ..core.time.zones import get_zone, zone_name
from ..errors import InvalidValue
from .columns import EVENTS
from .meaning import is_enabled
from .table import RawRow, TableSource, detail_of

NOT_ENABLED = Status("disabled", reasons.NOT_ENABLED)
_RANGE = "1900-01-02 to 9998-12-31, the days that can be scheduled"


def stamp_of(record: RawRow) -> Stamp | None:
    """The row's run time, or None while it has none. Raises `InvalidValue` if it cannot be read."""
    if is_unset(record["run_at"]):
        return None
    stamp = parse_stamp(record["run_at"])
    if stamp.value < EARLIEST:
        raise InvalidValue(f"The row's run time is outside {_RANGE}. Correct its year.")
    if not stamp.finite or stamp.kind == "exact":
        return stamp if stamp.finite else None
    zone = None
    if stamp.kind == "day" and not is_unset(record.get("time")):
        since_midnight, zone = parse_time(record["time"])
        stamp = Stamp("wall", stamp.value + since_midnight)
    if zone is None and not is_unset(record.get("timezone")):
        zone = zone_name(as_text(record["timezone"]))
    if zone and stamp.kind == "wall":
        return Stamp("exact", stamp.instant(get_zone(zone)))
    return stamp._replace(zone=zone) if zone else stamp


def replacement_of(record: RawRow) -> Replacement | None:
    """None for a row that replaces nothing. Raises `InvalidValue` if it cannot be read."""
    if is_unset(record.get("replaces")):
        return None
    if (replaces := stamp_of(record | {"run_at": record["replaces"], "time": None})) is None:
        raise InvalidValue(f"The row's `replaces` is outside {_RANGE}. Correct its year.")
    if (row := detail_of(record)).problem:
        raise InvalidValue(row.problem)
    rule_id = None if is_unset(record.get("rule_id")) else as_text(record["rule_id"])
    return Replacement(replaces, row, stamp_of(record), rule_id)


def row_status(record: RawRow) -> tuple[Stamp | None, Status | None]:
    """The row's time if it has one, and its status if it asks for nothing."""
    stamp = None
    try:
        stamp = stamp_of(record)
        if replacement := replacement_of(record):
            stamp = replacement.replaces
        if not is_enabled(record):
            return stamp, NOT_ENABLED
    except InvalidValue as error:
        return stamp, Status("invalid", reasons.INVALID_ROW.of(problem=str(error)))
    if stamp is None and not is_unset(record["run_at"]):
        # Infinity and the year 9999 are how people write "never", so they are no mistake.
        return None, Status("disabled", reasons.ROW_OUT_OF_RANGE.of(days=_RANGE))
    return stamp, None if stamp else Status("disabled", reasons.ROW_UNFINISHED.of(column="run time"))


# Where more of a DAG's rows than this lie near the present, only those with a conf or label are kept in full.
MOST_PLAIN_DETAILS = 5000


class EventTable(TableSource, tag="events"):
    rows_type = EventRows
    required = ("run_at",)
    optional = (*TableSource.optional, "time", "timezone", "replaces", "rule_id")
    read_wherever_set = "replaces"
    headings = EVENTS
    details = ("id", "label", "conf")

    def time_columns(self) -> Sequence[str]:
        return self.required

    def condense(self, records: Iterable[RawRow]) -> EventRows:
        events = EventCollector(ALWAYS)
        for record in records:
            events.add(record)
        return events.rows()


class EventCollector:
    """One DAG's rows, while they are being read."""

    def __init__(self, near: Span | None) -> None:
        self.near, self.unreadable = near, 0
        self.times: dict[tuple[bool, str, str | None], list[int]] = defaultdict(list)
        """By whether the rows have a conf, and by the kind and the zone of their stamps."""
        self.details: list[Event] = []
        self.replacements: list[Replacement] = []

    def add(self, record: RawRow) -> None:
        try:
            if not is_enabled(record):
                return
            if replacement := replacement_of(record):
                self.replacements.append(replacement)
            if replacement or not (stamp := stamp_of(record)):
                return
        except InvalidValue:
            self.unreadable += 1
            return
        if self.near and self.near.start <= stamp.value <= self.near.end:
            self.details.append(Event(stamp, detail_of(record)))
            has_conf = self.details[-1].row.conf != NO_CONF
        else:
            has_conf = not is_unset(conf := record.get("conf")) and as_text(conf) not in EMPTY_CONFS
        self.times[has_conf, stamp.kind, stamp.zone].append(stamp.value)

    def _stamps(self, *, with_conf: bool) -> Stamps:
        packed = {key[1:]: pack(values) for key, values in self.times.items() if key[0] == with_conf}
        zoned = dict(sorted((zone, days) for (_, zone), days in packed.items() if zone))
        return Stamps(**{kind: found for (kind, zone), found in packed.items() if not zone}, zoned_days=zoned)

    def rows(self, *, thin: bool = False) -> EventRows:
        plain, with_conf = self._stamps(with_conf=False), self._stamps(with_conf=True)
        details = self.details
        if thin and len(details) > MOST_PLAIN_DETAILS:
            details = [event for event in details if event.row.conf or event.row.label]
        oldest_first = sorted(self.replacements, key=lambda one: (*id_order(one.row.id), repr(one)))
        return replace(
            EventRows.of(plain, with_conf, details, self.unreadable), replacements=tuple(oldest_first)
        )
