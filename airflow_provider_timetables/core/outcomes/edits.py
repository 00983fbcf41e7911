"""What is kept of past edits, so that each acts from the moment at which it was first read."""

from __future__ import annotations

from msgspec import field

from ..calendars.days import Days
from ..calendars.removed_days import REMOVED, RemovedAt, RemovedDays, with_days_off
from ..calendars.windows import BlackoutRows
from ..frozen import Frozen, Rows, SourceRows
from ..planning.occurrences import Occurrence
from ..planning.replacements import NAMED, Named
from ..rules.rule import FIRST_IDS, FirstIds
from ..time.instants import LATEST, SECOND, Instant, Span

LOOSEN_AFTER = 15 * SECOND
"""Long enough to truncate a table and load it again."""

Restriction = Days | BlackoutRows


class Removal(Frozen):
    """Holidays or blackouts that left a source. They hold a little longer, and for the past for good."""

    source: str
    at: Instant
    held: Restriction
    """What counts until `LOOSEN_AFTER` has passed. Here, `working` has the days that are not worked yet."""
    past: Restriction
    """What counts of blackouts after that. Which holidays were past depends on the zone."""
    pending: Instant | None = None
    """When the first occurrence without an outcome was due. One that is due earlier has been added since."""


class Owed(Frozen, array_like=True):
    """A rule's first occurrence without an outcome."""

    at: Instant
    written: Instant
    key: str


class GoneRule(Frozen, array_like=True):
    """One that has left its table. It may come back, edited or with another id."""

    version: str
    scope: str
    row_id: str | None
    series: str
    first_id: str | None
    since: Instant
    at: Instant
    owed: Owed | None
    name: str | None = None


class Move(Frozen, array_like=True):
    series: str
    usual: Instant
    to: Instant


class Edits(Frozen):
    since: dict[str, Instant] = field(default_factory=dict)
    """When each version of a recurring time began to count."""
    written_since: dict[str, Instant] = field(default_factory=dict)
    """For a version whose runs a holiday has moved to before that: the first written time that it owes."""
    never_owed: dict[str, list[Span]] = field(default_factory=dict)
    """The written times after that which were excluded already when the version began."""
    first_ids: dict[str, dict[str, str]] = field(default_factory=dict)
    """See `FirstIds`."""
    gone: tuple[GoneRule, ...] = ()
    renumbered_events: dict[str, list[Instant]] = field(default_factory=dict)
    """By series key: the times at which a reload gave its event the id of another series' event."""
    named: dict[str, list[str]] = field(default_factory=dict)
    rule_ids: dict[str, str] = field(default_factory=dict)
    """See `Named` for these two."""
    moves: dict[str, Move] = field(default_factory=dict)
    """By the occurrence's key: those of the last days and of the future."""
    restrictions: dict[str, Restriction] = field(default_factory=dict)
    """By source key: the holidays and blackouts that were last seen."""
    removals: tuple[Removal, ...] = ()
    unread: Span | None = None
    """The last stretch of time in which the watcher did not read the tables."""

    def in_force(self, rows: SourceRows, now: Instant) -> dict[str, Rows]:
        """What the record adds to these rows, with the holidays and blackouts that still count."""
        found: dict[str, Rows] = {NAMED: Named(self.named, self.rule_ids)} if self.named else {}
        found |= {FIRST_IDS: FirstIds(self.first_ids)} if self.first_ids else {}
        removed = []
        for removal in self.removals:
            current, holds = found.get(removal.source) or rows.get(removal.source), self._holds(removal, now)
            extra = removal.held if holds else removal.past
            if isinstance(current, BlackoutRows) and isinstance(extra, BlackoutRows):
                found[removal.source] = current.plus(extra)
            elif isinstance(current, Days) and isinstance(removal.held, Days):
                if holds:
                    found[removal.source] = with_days_off(current, removal.held)
                else:
                    removed.append(RemovedAt(removal.source, removal.at, removal.held, removal.pending))
        return found | ({REMOVED: RemovedDays(tuple(removed))} if removed else {})

    def first_seen_after(self, occurrence: Occurrence) -> Instant | None:
        """When its rule was first seen, if it was past by then."""
        since = self.since.get(version := occurrence.version or "")
        if since is None or max(occurrence.at, occurrence.moved_from or since - 1) >= since:
            return None
        written, gaps = occurrence.written, self.never_owed.get(version, ())
        is_owed = written >= self.written_since.get(version, LATEST)
        return None if is_owed and not any(first <= written <= last for first, last in gaps) else since

    def loosens_at(self, now: Instant) -> Instant | None:
        """When the next removal begins to count."""
        return min((one.at + LOOSEN_AFTER for one in self.removals if self._holds(one, now)), default=None)

    def excludes_for_good(self, due: Instant, now: Instant) -> bool:
        """While a removal waits, only what fell due before it does. A row that was added since waits too."""
        return all((one.pending or due) <= due < one.at for one in self.removals if self._holds(one, now))

    def released_at(self, occurrence: Occurrence) -> Instant:
        """From when grace counts for a run: its time, or the end of a wait that a removal imposed on it."""
        due = occurrence.at
        for span in occurrence.part.reopened:
            if span.start <= due <= span.end:
                return span.end + 1 + LOOSEN_AFTER
        ends = (one.at + LOOSEN_AFTER for one in self.removals if one.at <= due < one.at + LOOSEN_AFTER)
        return next(ends, due)

    @staticmethod
    def _holds(removal: Removal, now: Instant) -> bool:
        return now < removal.at + LOOSEN_AFTER
