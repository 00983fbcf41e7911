"""Takes in an edit of holidays or blackouts: what it removes, and what it moves into the past."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import tzinfo
from itertools import groupby, islice

from msgspec.structs import replace

from ..calendars.days import Days, pack_days
from ..calendars.removed_days import KEPT_DAYS
from ..calendars.windows import BlackoutRows, Listed, pack_windows
from ..frozen import SourceRows
from ..planning.occurrences import RuleVersion
from ..planning.part import Part
from ..planning.schedule import Schedule
from ..rules.conf import series_key
from ..time.instants import DAY, EARLIEST, LATEST, Instant, Span, days_from
from ..time.packed import Packed
from ..time.stamps import Stamp
from ..time.zones import day_span, local_day
from .edits import LOOSEN_AFTER, Edits, Removal, Restriction
from .outcome import Progress
from .rule_edits import MOST_MOMENTS, occurrences_of_version

BLACKOUTS_KEPT = 40 * DAY
MOST_REMOVALS = 200
# What a holiday moves further into the past than this gets no outcome. Reports still show it as missed.
LOOK_BACK_DAYS = 7


def with_restrictions(
    edits: Edits,
    rows: SourceRows,
    zones: Mapping[str, tzinfo],
    at: Instant,
    progress: Progress,
    pending: Callable[[], Instant | None],
) -> Edits:
    """`zones` has the keys of the sources of holidays and blackouts."""
    decided = min(progress.first_open - 1, at)
    new = {key: found for key in zones if isinstance(found := rows.get(key), Restriction)}
    removals = [
        replace(removal, pending=pending())
        for key, old in edits.restrictions.items()
        if key in new and new[key] != old
        if (removal := _removal(key, old, new[key], zones[key], at, decided))
    ]
    kept = [
        removal
        for removal in edits.removals
        if removal.at > decided - (KEPT_DAYS * DAY if isinstance(removal.held, Days) else BLACKOUTS_KEPT)
    ]
    return replace(edits, restrictions=new, removals=tuple([*kept, *removals][-MOST_REMOVALS:]))


def without_pending(edits: Edits, progress: Progress) -> Edits:
    """Once all that a removal left pending has its outcome, any other past event has been added since."""
    removals = tuple(
        replace(one, pending=one.at) if (one.pending or EARLIEST) < one.at <= progress.first_open else one
        for one in edits.removals
    )
    return replace(edits, removals=removals)


def moved_into_the_past(before: Schedule, after: Schedule, past: Span, reach: int) -> dict[str, Instant]:
    """By series key, from when. The two differ only in their holidays, which move runs by `reach` days."""
    found: dict[str, Instant] = {}
    for old, new in zip(before.series, after.series, strict=True):
        if new.whole.recurs and (first := _first_moved(old.whole, new.whole, past, reach)) is not None:
            found |= {key: min(first, found.get(key, first)) for key in map(series_key, new.by_conf())}
    return found


def with_written_since(edits: Edits, before: Schedule, moved: Mapping[str, Instant]) -> Edits:
    """A new rule has no past, but what it owed stays owed when a holiday moves that into its past."""
    found = {version: first for version, first in edits.written_since.items() if version in edits.since}
    never_owed = {version: spans for version, spans in edits.never_owed.items() if version in found}
    for one in before.versions() if moved else ():
        since = edits.since.get(one.version, EARLIEST)
        if one.version not in found and moved.get(series_key(one.conf), LATEST) < since:
            own = occurrences_of_version(before, one, Span(since, LATEST))
            first = next((due.written for due in own if due.placement.due and not due.replaced), LATEST)
            found[one.version] = first
            if first < since and (spans := _excluded(before, one, Span(first, since))):
                never_owed[one.version] = spans
    return replace(edits, written_since=found, never_owed=never_owed)


def _excluded(schedule: Schedule, rule: RuleVersion, written: Span) -> list[Span]:
    """The stretches of that time in which all of the rule's occurrences are excluded."""
    found = []
    for series in schedule.series_of(rule.conf):
        nearby = islice(series.written_between(*written), MOST_MOMENTS)
        own = (one for one in nearby if one.version == rule.version)
        for is_excluded, group in groupby(own, key=lambda one: one.placement.due is None):
            times = [one.written for one in group]
            found += [Span(times[0], times[-1])] if is_excluded else []
    return found


def _first_moved(old: Part, new: Part, past: Span, reach: int) -> Instant | None:
    """The start of the first day that has begun, and now takes the runs of a day that it did not take."""
    if not (new.workdays and new.displaces):
        return None
    first, at = past
    today, starts = local_day(at, new.zone), [span.start for span in new.reopened if span not in old.reopened]
    for day in days_from(today - reach, today + reach + 1):
        # Any time of the day will do, but for a blackout, so only the calendar's stages are asked.
        noon = day_span(day, new.zone).start + DAY // 2
        if (due := new.place_by_days(noon)) != old.place_by_days(noon):
            # An offset can carry the day's other times over midnight.
            starts.append(max(due - DAY // 2 - DAY // 12, first))
    return min((start for start in starts if start <= at), default=None)


def _removal(
    key: str, old: Restriction, new: Restriction, zone: tzinfo, at: Instant, decided: Instant
) -> Removal | None:
    if isinstance(old, Days) and isinstance(new, Days):
        gone = {day: name for day, name in old.holidays() if new.holiday(day) is None}
        now_worked = [day for day in Packed(new.working) if not old.is_worked(day)]
        return Removal(key, at, Days(**pack_days(gone, now_worked)), Days()) if gone or now_worked else None
    assert isinstance(old, BlackoutRows)
    assert isinstance(new, BlackoutRows)
    before, after, end = Listed(old, zone), Listed(new, zone), at + LOOSEN_AFTER
    spans = [
        span
        for span in before.between(decided - BLACKOUTS_KEPT, end)
        if not any(
            kept.start <= span.start and min(span.end, end) <= kept.end
            for kept in after.between(*[span.start] * 2)
        )
    ]

    def until(limit: Instant) -> BlackoutRows:
        clipped = [Span(span.start, min(span.end, limit)) for span in spans if span.start < limit]
        ends = [(Stamp("exact", start), Stamp("exact", stop)) for start, stop in clipped]
        labels = [
            (*pair, label)
            for span, pair in zip(clipped, ends, strict=True)
            for label in before.labels(span.start, span.end - 1)
        ]
        return replace(pack_windows(ends), labels=tuple(labels))

    return Removal(key, at, until(end), until(at)) if spans else None
