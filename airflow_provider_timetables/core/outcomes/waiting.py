"""A turn's work on the DAG's waits: beginning them, releasing them and ending them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from ..planning.occurrences import Occurrence
from ..planning.replacements import ROW_REACH
from ..rules.conf import UNKNOWN_CONF, UNUSABLE_CONF
from ..time.instants import LATEST, SECOND, Instant
from .edits import LOOSEN_AFTER
from .keys import run_key
from .queue import SeriesQueue
from .timeline import Timeline
from .waits import Awaited, Wait, WaitKind

# A row that is missing for no longer than this may only be being reloaded.
_ORPHAN_AFTER = LOOSEN_AFTER + 5 * SECOND


def wait_for(timeline: Timeline, one: Occurrence, kind: WaitKind, awaited: Awaited | None) -> Wait:
    usual = timeline.runs.as_written(one)
    names = one.key, one.alias, kind, one.series.keys[0], run_key(one)
    times = one.at, one.written, usual.span.end if usual else one.at
    is_event = one.version is None and one.part.source is not None
    return Wait(*names, *times, is_event, one.row_id, one.label, one.series.key_value, timeline.now, awaited)


class Waiting:
    def __init__(self, timeline: Timeline, queue: SeriesQueue) -> None:
        self._timeline, self._queue, self._waits, self._now = timeline, queue, timeline.waits, timeline.now

    def release(self, changed: Collection[str]) -> Instant | None:
        """Those with these keys, those whose time has come, and those of the series that were edited.

        Gives from when the events must be gone through, if one is no longer where it was.
        """
        schedule, lost = self._timeline.schedule, []
        for wait in self._waits:
            series = schedule.by_series_key.get(wait.series)
            is_edited = series in self._queue.edited or (series is None and self._queue.edited)
            if wait.awaited and (wait.key in changed or wait.awaited.until <= self._now or is_edited):
                self._waits.put(wait.released(self._now))
                if wait.kind == "backfill":
                    continue
                if series is not None:
                    # An edit may have put it earlier in its day.
                    self._queue.reopen(
                        series, wait.at - (ROW_REACH if is_edited and not wait.is_event else 0)
                    )
                if wait.is_event and not self.occurrences_of(wait):
                    lost.append(wait.at)
        return min(lost, default=None)

    def occurrences_of(self, wait: Wait) -> list[Occurrence]:
        """Those that share its run, or the one that stands for them while their conf is not known."""
        schedule = self._timeline.schedule
        both = schedule.by_series_key.get(wait.series, UNUSABLE_CONF), UNKNOWN_CONF
        found = (
            one for series in both for some in schedule.series_due(series, wait.at, wait.at) for one in some
        )
        return [
            one
            for one in found
            if (own := self._waits.own(one)) and (one.conf == UNKNOWN_CONF or own.conf_key == wait.conf_key)
        ]

    def begin(self, members: Sequence[Occurrence], kind: WaitKind, awaited: Awaited) -> None:
        self.end(members, for_good=True)
        if kind == "series":
            # The new one covers what they still covered.
            for old in self._waits.of_series(members[0].series.keys):
                if old.kind == "series" and old.awaited is None and old.at < members[0].at:
                    self._waits.drop(old.key)
            self._queue.pass_over(members[0].series_id, self._now)
        for one in members:
            self._waits.put(wait_for(self._timeline, one, kind, awaited))

    def end(self, decided: Iterable[Occurrence], *, for_good: bool = False) -> None:
        """One that its series has waited behind stays until the series has caught up."""
        for wait in filter(None, map(self._waits.own, decided)) if self._waits else ():
            if for_good or wait.kind != "series":
                self._waits.drop(wait.key)
            elif wait.awaited:
                self._waits.put(wait.released(self._now))
                if (series := self._timeline.schedule.by_series_key.get(wait.series)) is not None:
                    self._queue.reopen(series, wait.at)

    def drop_released(self) -> None:
        """Once nothing is due, those that are left have caught up, or their rows have gone."""
        held = {key for one, _ in self._queue.held.values() for key in one.series.keys}
        for wait in self._waits if UNKNOWN_CONF not in self._queue.held else ():
            is_over = wait.awaited is None and self._now >= wait.changed_at + _ORPHAN_AFTER
            if is_over and wait.kind != "backfill" and wait.series not in held:
                self._waits.drop(wait.key)

    def wake_at(self) -> Instant:
        """One that was released is dropped a little later."""
        times = (
            one.awaited.until if one.awaited else one.changed_at + _ORPHAN_AFTER
            for one in self._waits.by_key.values()
        )
        return min((at for at in times if at > self._now), default=LATEST)
