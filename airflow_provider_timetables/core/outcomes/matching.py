"""Finding each occurrence's outcome on the record, though its row may have been edited or reloaded since."""

from __future__ import annotations

from collections.abc import Sequence

from .. import reasons
from ..frozen import digest
from ..planning.occurrences import Occurrence
from ..planning.replacements import PERIOD_REACH, ROW_REACH
from ..planning.schedule import Schedule
from ..rules.conf import UNKNOWN_CONF, series_key
from ..time.english import zoned_time
from .edits import Edits
from .keys import keys_of
from .outcome import RAN, Outcome, OutcomeStore, Progress, Status

_MOST_NEARBY = 50_000


class Matching:
    """It answers for the batch of occurrences that was loaded last."""

    def __init__(self, schedule: Schedule, record: OutcomeStore, progress: Progress, edits: Edits) -> None:
        self._schedule, self._record, self._progress, self._edits = schedule, record, progress, edits
        self._written_span = record.written_span()
        self._outcomes: dict[str, Outcome] = {}

    def load(self, batch: Sequence[Occurrence]) -> Sequence[Occurrence]:
        """Gives the batch with the keys that its outcomes have, or are to have."""
        asked = list(filter(self._may_be_on_record, batch))
        self._outcomes = {}
        if unknown := [one.written for one in asked if one.conf == UNKNOWN_CONF]:
            nearby = self._record.outcomes_between(min(unknown), max(unknown), _MOST_NEARBY)
            self._outcomes = {str(outcome.written): outcome for outcome in nearby}
        while asked:
            found = list(self._record.outcomes({key for one in asked for key in keys_of(one)}))
            self._outcomes |= {one.alias: one for one in found if one.alias} | {one.key: one for one in found}
            spare = {one.key: digest(one.key) for one in asked if self._has_anothers_key(one)}
            batch = [one._replace(key=spare[one.key]) if one.key in spare else one for one in batch]
            asked = [one for one in batch if one.key in spare.values()]
        return batch

    def outcome_of(self, occurrence: Occurrence) -> Outcome | None:
        """Whether the occurrence has had its outcome, and which. Nothing else decides that."""
        found = [outcome for key in keys_of(occurrence) if (outcome := self._outcomes.get(key))]
        found = [outcome for outcome in found if not self._is_another_rules(occurrence, outcome)]
        if not found and occurrence.conf == UNKNOWN_CONF and occurrence.at != self._progress.next_at:
            # Rows that are far from the present have only their moments to go by. That will not do for the
            # moment that the scheduler is at, where some rows may have had their runs and others not.
            return self._outcomes.get(str(occurrence.written))
        return next((outcome for outcome in found if outcome.state != "missed"), found[0] if found else None)

    def status(self, occurrence: Occurrence, outcome: Outcome) -> Status:
        if outcome.state not in RAN:
            return outcome.status
        row_id = occurrence.row_id
        # Equal rows without an id are known by their number.
        is_extra = occurrence.row and not occurrence.version and outcome.key not in keys_of(occurrence)
        is_renumbered = occurrence.version and outcome.key == occurrence.key
        if is_extra or (
            None not in (row_id, outcome.row_id) and row_id != outcome.row_id and not is_renumbered
        ):
            return outcome.status._replace(state="covered", reason=reasons.RUN_MADE_WITHOUT_IT)
        if outcome.written != occurrence.written:
            when = zoned_time(outcome.at, occurrence.part.zone)
            return outcome.status._replace(state="covered", reason=reasons.RAN_BEFORE_MOVE.of(at=when))
        return outcome.status

    def is_renumbered(self, event: Occurrence, outcome: Outcome) -> bool:
        """Such an event gets an outcome under its new id too, or an edit of its conf would run it again."""
        if event.version or not event.row or event.row.id is None or event.key in self._outcomes:
            return False
        return all(event.series.key(one.name) != outcome.key for one in event.series.identify(event.written))

    def _may_be_on_record(self, occurrence: Occurrence) -> bool:
        """Spares most of the queries for a year's calendar."""
        if self._written_span is None:
            return False
        reach = 0 if occurrence.version is None else PERIOD_REACH if occurrence.series.became else ROW_REACH
        return self._written_span.start - reach <= occurrence.written <= self._written_span.end + reach

    def _is_another_rules(self, occurrence: Occurrence, outcome: Outcome) -> bool:
        """Two rules of one time and conf may be shifted, skipped or moved apart."""
        if not occurrence.version or outcome.key in (occurrence.key, occurrence.alias):
            return False
        scope, written = occurrence.series.scope, occurrence.written
        peers = (one for one in self._schedule.series_of(occurrence.conf) if one.scope == scope)
        names = (
            one.key(own.name) for one in peers if written in one.written for own in one.identify(written)
        )
        return outcome.key in names

    def _has_anothers_key(self, event: Occurrence) -> bool:
        """After a reload, an event may have the id under which another of the same time has its outcome."""
        outcome = self._outcomes.get(event.key)
        if event.version or not event.alias or not outcome or outcome.alias in (None, event.alias):
            return False
        if event.written in self._edits.renumbered_events.get(series_key(event.conf), ()):
            return True
        series = self._schedule.by_series_key.get(outcome.series)
        others = [
            one
            for one in (() if series is None else self._schedule.series_of(series))
            if one.conf != event.conf
        ]
        peers = (one for one in others if one.scope == event.series.scope and event.written in one.written)
        keys = {one.key(row.name) for one in peers for row in one.identify(event.written)}
        # One that shared the run under its own id has taken nobody's place.
        shared = (
            one for one in self._record.outcomes(keys) if one.state in RAN and one.alias == outcome.alias
        )
        return bool(keys and keys - {one.key for one in shared})
