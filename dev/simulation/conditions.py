"""When its series, its upstream or its spread holds a run back. It imports nothing of the package."""

from __future__ import annotations

from bisect import bisect_right
from math import inf

from .log import Log
from .rows import TENANTS, Dag, Member, Run


class Conditions:
    def __init__(self, dag: Dag, log: Log) -> None:
        self._dag, self._log = dag, log
        self._succeeded = {(run.conf, run.due): run.succeeds_at for run in log.upstream_runs}
        self._written = {one.run_id: one.written for one in log.outcomes if one.state == "run"}

    def series(self, conf: str, at: float = inf) -> str:
        """A key counts once a parse has surely stored it."""
        return conf[:1] if at > self._log.keyed_at else conf

    def others(self, one: Member, at: float = inf) -> list[Run]:
        """The other runs of its series."""
        own = self.series(one.conf, at)
        return [
            run for run in self._log.runs if self.series(run.conf, at) == own and run.run_id != one.run_id
        ]

    def upstream_ready_at(self, one: Member, since: float | None = None, *, has_key: bool = True) -> float:
        """With `since`, for all the upstream's occurrences after that too."""
        dag = self._dag
        if not dag.upstream:
            return 0
        shared = [o.written for o in self._log.outcomes if o.run_id == one.run_id and o.state == "run"]
        one = one._replace(written=max([one.written, *shared]))
        has_series = has_key and dag.key and self._log.keyed_at < inf
        tenants = [""] if dag.upstream != "tenants" else [one.conf[:1]] if has_series else list(TENANTS)
        needed = []
        for tenant in tenants:
            times = dag.upstream_times(tenant or "a")
            first, end = bisect_right(times, since or one.written), bisect_right(times, one.written)
            needed += [(tenant, at) for at in times[min(first, end - 1) : end]]
        last = max(at for _, at in needed)
        needed = [(tenant, at) for tenant, at in needed if at == last or at > (since or last)]
        return max(self._succeeded.get(pair, inf) for pair in needed)

    def previous_run(self, one: Member, at: float) -> list[Run]:
        """Those of the latest written time before its own, among the runs that there were by then."""
        earlier = [
            run
            for run in self.others(one, at - 200)
            if run.created_at < at and self._written[run.run_id] <= one.written
        ]
        last = max((self._written[run.run_id] for run in earlier), default=None)
        return [run for run in earlier if self._written[run.run_id] == last]

    def may_be_held(self, one: Member, first: float, last: float, shared: int = 0) -> bool:
        """At any time in that stretch. `shared` is the last written time in its run, as that was then."""
        dag, log = self._dag, self._log
        if not dag.has_conditions:
            return False
        if dag.key == "later" or first < one.at + log.delays[one.conf]:
            return True
        since = dag.start - 40 * dag.pace if dag.needs_all else None
        either = one, one._replace(written=max(one.written, shared))
        if any(self.upstream_ready_at(member, since) > first for member in either):
            return True
        others = [run for run in self.others(one) if run.created_at <= last]
        if dag.overlap != "allow" and any(run.ends_at > first for run in others):
            return True
        if dag.depends_on_past and any(run.succeeds_at > first for run in others):
            return True
        ahead = (
            o
            for o in log.outcomes
            if self.series(o.conf) == self.series(one.conf) and o.at <= one.at and o != one
        )
        is_in_order = dag.depends_on_past or dag.catchup
        return is_in_order and (any(o.decided_at > first for o in ahead) or len(log.versions) > 1)

    def changes(self, one: Member) -> list[float]:
        """The times at which a wait may have ended."""
        runs = (*self._log.runs, *self._log.upstream_runs) if self._dag.has_conditions else ()
        return [one.at + self._log.delays[one.conf], *(run.succeeds_at for run in runs)]
