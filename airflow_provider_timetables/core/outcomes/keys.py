"""The names under which occurrences and their runs are on record."""

from __future__ import annotations

from ..frozen import digest
from ..planning.occurrences import Occurrence
from ..rules.conf import NO_CONF, UNKNOWN_CONF, Conf, series_key
from ..time.instants import Span
from .outcome import MOVED, Outcome, Status


def conf_key(conf: Conf) -> str:
    return digest(conf)


def run_key(occurrence: Occurrence) -> str:
    """Occurrences that are due together share a run if they have the same one."""
    if occurrence.moved_from is None:
        return conf_key(occurrence.conf)
    return f"{MOVED}{series_key(occurrence.conf)}{digest(occurrence.moved_from)[:11]}"


def has_conf(outcome: Outcome) -> bool:
    return outcome.series != series_key(NO_CONF)


def keys_of(occurrence: Occurrence) -> list[str]:
    keys = [occurrence.key, *filter(None, [occurrence.alias])]
    if occurrence.version is None and occurrence.conf not in (NO_CONF, UNKNOWN_CONF):
        # It may have been missed while its conf was not known.
        keys.append(occurrence.series.key(f"{occurrence.written} {digest(UNKNOWN_CONF)}"))
    return keys


def outcome_for(occurrence: Occurrence, status: Status, span: Span | None = None) -> Outcome:
    at = status.due if status.due is not None else occurrence.at
    value = occurrence.series.key_value
    from_row = occurrence.row is not None or occurrence.part.source is not None
    return Outcome(
        occurrence.key, occurrence.alias, occurrence.written, at, status.state, status.reason,
        run_key(occurrence), from_row, occurrence.row_id, occurrence.label, status.run_id, span,
        series_end=span and span.end,
        series_key=None if value is None else occurrence.series.keys[0], key_value=value,
    )  # fmt: skip
