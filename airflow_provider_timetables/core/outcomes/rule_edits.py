"""Takes in an edit of rules: which new rule is which old one, and what it still owes.

An id is only a hint, since a reload may give the same rules other ids, or other rules the same ones.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from ..planning.occurrences import Occurrence, RuleVersion
from ..planning.replacements import ROW_REACH
from ..planning.schedule import Schedule
from ..rules.conf import id_order, series_key
from ..time.instants import DAY, LATEST, Instant, Span
from .edits import LOOSEN_AFTER, Edits, GoneRule, Owed
from .keys import keys_of
from .outcome import OutcomeStore, Progress
from .waits import Waits

# A run can be rolled or shifted weeks ahead of the day that its key names.
GONE_KEPT = 40 * DAY
MOST_GONE = 50_000
# Further on, a rule that waited is taken to owe nothing.
MOST_MOMENTS = 2000


class _Rule(NamedTuple):
    """The fields by which a new rule and an old one are compared."""

    version: str
    scope: str
    row_id: str | None
    series: str
    name: str | None


Likeness = Callable[[_Rule | GoneRule], Hashable]


def _content_and_id(one: _Rule | GoneRule) -> Hashable:
    return one.scope, one.version, one.row_id


def _content(one: _Rule | GoneRule) -> Hashable:
    return one.scope, one.version


def _name(one: _Rule | GoneRule) -> Hashable:
    return one.name and (one.scope, one.name)


def _series_and_id(one: _Rule | GoneRule) -> Hashable:
    return one.row_id and (one.scope, one.series, one.row_id)


def _series(one: _Rule | GoneRule) -> Hashable:
    return one.scope, one.series


def _id(one: _Rule | GoneRule) -> Hashable:
    return one.row_id and (one.scope, one.row_id)


# The first that fits decides. None fits nothing.
_JUST_GONE = _content_and_id, _content, _name, _series_and_id, _series, _id
# A rule that was switched off may be edited before it comes back. An id alone may be a new rule's by then.
_LONG_GONE = _content_and_id, _content, _name, _series_and_id


class RuleEdit:
    """One edit, read at `at`. `before` is None if the rules that it replaces are no longer known."""

    def __init__(
        self,
        edits: Edits,
        before: Schedule | None,
        after: Schedule,
        progress: Progress,
        waits: Waits,
        at: Instant,
    ) -> None:
        self._edits, self._before, self._progress, self._at = edits, before, progress, at
        self._after, self._options, self._waits = after.versions(), after.options, waits
        self._new: list[RuleVersion] = []
        self._just_gone: list[GoneRule] = []
        self._matches: dict[RuleVersion, GoneRule] = {}
        self._moved_to: dict[str, list[Instant]] = {}
        for move in edits.moves.values():
            self._moved_to.setdefault(move.series, []).append(move.to)

    def match(self, record: OutcomeStore) -> Edits:
        """Gives the edits with the rules' first ids, from which the new schedule takes its keys."""
        edits, at = self._edits, self._at
        old = self._before.versions() if self._before else self._unknown()
        staying = set(old) & set(self._after)
        self._new = sorted(set(self._after) - staying, key=lambda one: (id_order(one.row_id), one.version))
        left = sorted(set(old) - staying, key=lambda one: (id_order(one.row_id), one.version))
        self._just_gone = [self._as_gone(one, record) for one in left]
        self._just_gone += [one for one in edits.gone if at < one.at + LOOSEN_AFTER]
        long_gone = [one for one in edits.gone if at - GONE_KEPT < one.at <= at - LOOSEN_AFTER]
        unmatched = self._pair(self._just_gone, _JUST_GONE)
        gone = [*self._pair(long_gone[::-1], _LONG_GONE)[::-1], *unmatched][-MOST_GONE:]

        ids = {one: self._first_id(one) for one in staying if one.row_id}
        ids |= {one: same.first_id for one, same in self._matches.items() if one.row_id and same.first_id}
        taken = {(one.scope, name) for one, name in ids.items()} | {(one.scope, one.first_id) for one in gone}
        for one in self._new:
            if one not in ids and (one.scope, one.row_id) in taken and one.row_id:
                ids[one] = f"{one.row_id} from {at}"
        first_ids: dict[str, dict[str, str]] = {}
        for one, name in ids.items():
            if name and one.row_id and name != one.row_id:
                first_ids.setdefault(one.source, {})[one.row_id] = name
        return replace(edits, first_ids=first_ids, gone=tuple(gone))

    def renumbered(self) -> dict[str, str]:
        """The present id of each rule that has another now."""
        pairs = ((same.row_id, one.row_id) for one, same in self._matches.items())
        return {old: new for old, new in pairs if old and new and old != new}

    def starts(
        self, edits: Edits, schedule: Callable[[], Schedule], earliest: Instant
    ) -> tuple[Edits, dict[str, Instant]]:
        """With when each version counts from. And by series key, from when this edit may have made a run due.

        `schedule` gives the new one, with the first ids. A wholly new rule counts from `earliest`.
        """
        known = self._edits.since
        since = {one.version: known[one.version] for one in self._after if one.version in known}
        # Rules of one series may have been merged or split.
        owed: dict[tuple[str, str], Instant] = {}
        for gone in self._just_gone:
            if gone.owed and gone.owed.at >= gone.since:
                place = gone.scope, gone.series
                owed[place] = min(gone.owed.at, owed.get(place, gone.owed.at))
        reopened, written_since = dict[str, Instant](), dict(edits.written_since)
        after = cache(schedule)
        # Without an id, only its time tells that a rule is one whose conf was edited.
        unnamed = {(one.scope, one.owed) for one in self._just_gone if one.row_id is None and one.owed}
        for one in self._new:
            series, same = self._series(one), self._matches.get(one)
            same = same if same and self._at < same.at + LOOSEN_AFTER else None
            first = min(self._at if same else earliest, owed.get((one.scope, series), self._at))
            if same and same.owed:
                edited = list(_same_occurrence(after(), one, same.owed))
                due_from = min([first, same.owed.at, *(found.at for found in edited)])
                reopened[series] = min(due_from, reopened.get(series, due_from))
                if due_from >= same.since:
                    first = due_from
                else:
                    # It now lies before the rule began, perhaps among runs that were never owed.
                    written_since[one.version] = min(
                        [same.owed.written, *(found.written for found in edited)]
                    )
            for scope, due in () if same else unnamed:
                if (
                    scope == one.scope
                    and due
                    and any(due.written in s.written for s in after().series_of(one.conf))
                ):
                    first = min(first, due.at)
            if same and (waiting := self._waits.of_series([same.series])):
                # A run that waits goes on waiting, wherever in its day and in whichever series it now is.
                reopened[series] = min([min(w.at for w in waiting) - ROW_REACH, reopened.get(series, first)])
            since.setdefault(one.version, same.since if same and same.version == one.version else first)
            reopened[series] = min(first, reopened.get(series, first))
        return replace(edits, since=dict(sorted(since.items())), written_since=written_since), reopened

    def _pair(self, gone: Sequence[GoneRule], likenesses: Sequence[Likeness]) -> list[GoneRule]:
        """Gives those that no new rule has taken the place of."""
        left = dict(enumerate(gone))
        new = {one: _Rule(*one[:2], one.row_id, self._series(one), one.name) for one in self._new if left}
        for likeness in likenesses:
            alike: dict[Hashable, list[int]] = {}
            for number, old in reversed(left.items()):
                alike.setdefault(likeness(old), []).append(number)
            alike.pop(None, None)
            for one, rule in new.items():
                if one not in self._matches and (numbers := alike.get(likeness(rule))):
                    self._matches[one] = left.pop(numbers.pop())
        return list(left.values())

    def _unknown(self) -> list[RuleVersion]:
        """Only the versions are known. Each new one is taken to replace a rule of its own row."""
        known = self._edits.since.keys()
        some_left = known - {one.version for one in self._after}
        return [
            one if one.version in known else one._replace(version="")
            for one in self._after
            if one.version in known or some_left
        ]

    def _series(self, one: RuleVersion) -> str:
        return self._options.series_key(one.conf)

    def _first_id(self, one: RuleVersion) -> str | None:
        return one.row_id and self._edits.first_ids.get(one.source, {}).get(one.row_id, one.row_id)

    def _as_gone(self, one: RuleVersion, record: OutcomeStore) -> GoneRule:
        since, series = self._edits.since.get(one.version, self._at), self._series(one)
        keys, progress = {series, series_key(one.conf)}, self._progress
        behind = [wait.at for wait in self._waits.of_series(keys) if wait.kind == "series"]
        first = min(
            [progress.decided_until + 1, *behind, *(progress.reopened.get(key, LATEST) for key in keys)]
        )
        first = first if one.version in self._edits.written_since else max(since, first)
        owed = None
        if self._before is None:
            if (due := self._progress.next_recurring_at) is not None:
                owed = Owed(due, due, "")
        elif found := self._first_open(self._before, one, first, record):
            oldest = _written_first(found)
            owed = Owed(found.at, oldest.written, oldest.key)
        # The rules as they were lack the rows that move their runs.
        if moved := [to for to in self._moved_to.get(series, ()) if first <= to <= self._at]:
            owed = replace(owed, at=min(owed.at, *moved)) if owed else Owed(min(moved), min(moved), "")
        return GoneRule(
            one.version, one.scope, one.row_id, series, self._first_id(one), since, self._at, owed, one.name
        )

    def _first_open(
        self, before: Schedule, rule: RuleVersion, first: Instant, record: OutcomeStore
    ) -> Occurrence | None:
        last = self._at + (
            GONE_KEPT if any(one.part.displaces for one in before.series_of(rule.conf)) else ROW_REACH
        )
        own = occurrences_of_version(before, rule, Span(first, last))
        own = (one for one in own if self._edits.first_seen_after(one) is None)
        size = 1
        while batch := list(islice(own, size)):
            size *= 8
            past = [key for one in batch if one.at <= self._at for key in keys_of(one)]
            known = {key for one in (record.outcomes(past) if past else ()) for key in (one.key, one.alias)}
            if found := next((one for one in batch if known.isdisjoint(keys_of(one))), None):
                return found
        return None


def _written_first(found: Occurrence) -> Occurrence:
    """One that is excluded may come before an earlier one that is rolled or deferred past it."""
    if found.placement.due is not None or not found.part.displaces:
        return found
    first = max(found.part.written_for(found.at, found.at).start, found.written - GONE_KEPT)
    earlier = islice(found.series.written_between(first, found.written - 1), MOST_MOMENTS)
    return next((one for one in earlier if one.version == found.version and one.at > found.at), found)


def _same_occurrence(after: Schedule, rule: RuleVersion, owed: Owed) -> Iterator[Occurrence]:
    """A daily rule's run stays that day's run, wherever in the day the edit has put it."""
    for series in after.series_of(rule.conf) if rule.row_id else ():
        nearby = series.written_between(owed.written - ROW_REACH, owed.written + ROW_REACH)
        yield from (one for one in islice(nearby, 64) if one.key == owed.key and one.placement.due)


def occurrences_of_version(schedule: Schedule, rule: RuleVersion, due: Span) -> Iterator[Occurrence]:
    moments = islice(schedule.series_due(rule.conf, *due), MOST_MOMENTS)
    return (one for together in moments for one in together if one.version == rule.version)
