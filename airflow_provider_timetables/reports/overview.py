"""Every DAG in a few figures, at a cost that does not grow with its rows or with how often it runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ..core.outcomes.outcome import State
from ..core.time.instants import Instant, Span
from ..record.recorded_runs import count_recorded, last_recorded
from .batch import of_the_present
from .dag import DagReport
from .entries import ReportEntry, occurrences_in

# A period with more occurrences is not worked out again as far as the record covers it.
MOST_EXPLAINED = 50
MOST_UNRECORDED = 500


def all_dags() -> Iterator[DagReport]:
    for batch in of_the_present():
        yield from DagReport.each_in(batch)


class Recent(NamedTuple):
    first: Instant
    """What was due before this is left to the record."""
    entries: list[ReportEntry]
    """Those that were due from then to now."""
    more_missed: bool
    """Whether so many misses are not on record yet that only the first are here."""


def recent_entries(dag: DagReport, first: Instant) -> Recent:
    if not occurrences_in(dag.schedule, first, dag.now, MOST_EXPLAINED)[1]:
        deployed = dag.record.progress.deployed_at - dag.schedule.grace
        first = max(first, deployed, last_recorded(dag.dag_id, dag.now) + 1)
        if (due := dag.schedule.moments.seek(first)) is None or due > dag.now:
            return Recent(dag.now + 1, [], False)
        first = due
    found = dag.explain(first, dag.now, MOST_UNRECORDED)
    entries = [one for one in found.entries if one.status.due and first <= one.status.due <= dag.now]
    return Recent(first, entries, found.more and any(one.status.state == "missed" for one in entries))


def count_runs(dag: DagReport, first: Instant) -> tuple[Counter[State], bool]:
    """By state, from then to now, and whether more were missed. Occurrences that share a run count once."""
    recent = recent_entries(dag, first)
    runs = {(one.status.state, one.status.due, one.conf_key) for one in recent.entries}
    counts = Counter(state for state, _, _ in runs)
    if first < recent.first:
        counts += count_recorded(dag.dag_id, Span(first, recent.first - 1))
    return counts, recent.more_missed
