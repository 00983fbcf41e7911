"""What a due run waits for besides a slot: its spread, its upstreams and its own series, in that order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from .. import reasons
from ..cached import cached_property
from ..planning.occurrences import Occurrence
from ..reasons import Reason
from ..sequences import grouped
from ..time.english import zoned_time
from ..time.instants import EARLIEST, HOUR, MINUTE, Span
from .outcome import ActiveRun
from .timeline import Timeline
from .upstreams import LOOK_AGAIN, Need, UpstreamRuns, need_of
from .waits import Awaited

_LONGEST_PAUSE = 12 * HOUR
_MOST_OF_ONE_TIME = 1000

FindUpstream = Callable[[str], UpstreamRuns | Reason]
"""Gives the DAG of that id, or why no run can wait for it."""


class Conditions:
    """For one turn."""

    def __init__(self, timeline: Timeline, find_upstream: FindUpstream) -> None:
        self._timeline, self._find, self._options = timeline, find_upstream, timeline.schedule.options
        self._started: dict[str, Occurrence] = {}
        """By series key: those whose runs this turn creates."""
        self._answers: dict[tuple[str, Need], Awaited | None] = {}

    def awaited(self, members: Sequence[Occurrence], *, spreads: bool = True) -> Awaited | None:
        """For the occurrences of one run."""
        one = members[0]
        if not self._options.has_conditions:
            return None
        if spreads and (found := self._timeline.spread(one)):
            return found
        if problem := self._upstream_problem():
            return problem
        found = self.upstream_awaited(members) or self._previous_run(one) or self._overlap(one)
        # The longer it has waited, the less often it is looked at for nothing.
        until = self._timeline.now + min((self._timeline.now - one.at) // 2, _LONGEST_PAUSE)
        return found and found._replace(until=max(found.until, until))

    def note_run(self, one: Occurrence) -> None:
        self._started[one.series.keys[0]] = one

    def may_be_skipped(self, one: Occurrence, awaited: Awaited) -> bool:
        """Under `overlap="skip"`. A backfill takes no run's place."""
        if self._options.overlap != "skip" or not awaited.reason.is_a(reasons.OVERLAP):
            return False
        return not any(run.run_id == awaited.run_id and run.is_backfill for run in self._active_of(one))

    def _upstream_problem(self) -> Awaited | None:
        found = (self._find(spec.dag_id) for spec in self._options.after)
        problem = next((one for one in found if isinstance(one, Reason)), None)
        return None if problem is None else Awaited(problem, self._timeline.now + MINUTE)

    def upstream_awaited(self, members: Sequence[Occurrence]) -> Awaited | None:
        """The first upstream that cannot be used, or whose runs have not all succeeded."""
        for spec in self._options.after:
            if isinstance(upstream := self._find(spec.dag_id), Reason):
                return self._upstream_problem()
            need = need_of(self._timeline.schedule, members, all_since=spec.all)
            need = need if upstream.has_series else need._replace(key_value=None)
            if (spec.dag_id, need) not in self._answers:
                self._answers[spec.dag_id, need] = upstream.awaited(need)
            if found := self._answers[spec.dag_id, need]:
                return found
        return None

    def _previous_run(self, one: Occurrence) -> Awaited | None:
        if not self._options.depends_on_past:
            return None
        if started := self._started.get(one.series.keys[0]):
            return self._new_run(reasons.PREVIOUS_RUN, started)
        last = partial(self._timeline.record.last_outcomes, one.series.keys, only_runs=True)
        found = last(Span(EARLIEST, one.written), 2)
        # With a `key`, a series may have several runs for one time, each with its own conf.
        is_shared = len(found) == 2 and found[0].written == found[1].written
        for run in (
            last(Span(found[0].written, found[0].written), _MOST_OF_ONE_TIME) if is_shared else found[:1]
        ):
            # Nobody can clear a run that has been deleted.
            if run.state not in ("success", "skipped") and not run.cleaned:
                return self._existing_run(reasons.PREVIOUS_RUN, run.run_id, run.state)
        return None

    def _overlap(self, one: Occurrence) -> Awaited | None:
        if self._options.overlap == "allow":
            return None
        if run := next(iter(self._active_of(one)), None):
            return self._existing_run(reasons.OVERLAP, run.run_id, run.state)
        started = self._started.get(one.series.keys[0])
        return started and self._new_run(reasons.OVERLAP, started)

    def _active_of(self, one: Occurrence) -> list[ActiveRun]:
        return [run for key in one.series.keys for run in self._active.get(key, ())]

    @cached_property
    def _active(self) -> dict[str, list[ActiveRun]]:
        runs = self._timeline.record.active_runs()
        return grouped(runs, lambda run: run.series or self._options.series_key(run.conf))

    def _existing_run(self, kind: Reason, run_id: str | None, state: str) -> Awaited:
        until = self._timeline.now + LOOK_AGAIN
        return Awaited(kind.of(run=run_id, state=state), until, run_id=run_id, state=state)

    def _new_run(self, kind: Reason, started: Occurrence) -> Awaited:
        """Its outcome comes with this turn, which releases the wait, so that the next one names the run."""
        reason = kind.of(run=f"for {zoned_time(started.written, started.part.zone)}", state="queued")
        return Awaited(reason, self._timeline.now + LOOK_AGAIN, key=started.key)
