"""Finds the DAGs that `after=` names, for the scheduler and for reports alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

from ..compat.metadata import StoredDag
from ..compat.stock_dags import StockDag
from ..core import reasons
from ..core.outcomes.conditions import FindUpstream
from ..core.outcomes.upstreams import OwnUpstream, StockUpstream, UpstreamRuns
from ..core.reasons import Reason
from ..core.time.instants import Instant
from .dag_record import KeptRecord, halt_of
from .ports import DagView

ViewOf = Callable[[str], DagView]
Loaded = StoredDag | StockDag


class Upstreams:
    """Keeps each until it is stored anew, so that many DAGs can share one."""

    def __init__(self) -> None:
        self._loaded: dict[str, tuple[str, Loaded | None]] = {}
        self._records: dict[str, KeptRecord] = {}

    def finder(self, downstream: StoredDag, view_of: ViewOf, now: Instant) -> FindUpstream:
        """Its answers hold for one turn."""
        view_of = cache(view_of)

        @cache
        def load(dag_id: str) -> Loaded | None:
            found = self._load(dag_id, view_of(dag_id))
            # As with Connections, what belongs to no team is open to all.
            return found if found and found.team in (None, downstream.team) else None

        @cache
        def find(dag_id: str) -> UpstreamRuns | Reason:
            view, loaded = view_of(dag_id), load(dag_id)
            if loaded is None or (state := view.state()) is None or state.gone:
                return reasons.UNKNOWN_UPSTREAM.of(dag_id=dag_id)
            if isinstance(loaded, StockDag):
                if not loaded.has_times:
                    return reasons.UPSTREAM_WITHOUT_TIMES.of(dag_id=dag_id)
                return StockUpstream(dag_id, loaded.runs_from, view.outcomes, now, halt_of(state))
            if circle := _circle([downstream.dag_id, dag_id], load, set()):
                return reasons.UPSTREAM_CIRCLE.of(circle=" after ".join(circle))
            kept = self._records.setdefault(dag_id, KeptRecord())
            record = kept.read(loaded, view, now)
            version = view.row.stored_at + (view.row.tracked_at or 0) if view.row else None
            return OwnUpstream(dag_id, record.timeline(kept.in_force(record), halt_of(state), now), version)

        return find

    def _load(self, dag_id: str, view: DagView) -> Loaded | None:
        if (dag_hash := view.stored_hash()) is None:
            return None
        if dag_id not in self._loaded or self._loaded[dag_id][0] != dag_hash:
            self._loaded[dag_id] = dag_hash, view.load()
        return self._loaded[dag_id][1]


def _circle(path: Sequence[str], load: Callable[[str], Loaded | None], seen: set[str]) -> Sequence[str]:
    """The way from the first of `path` back to it, if there is one."""
    if path[-1] == path[0]:
        return path
    seen.add(path[-1])
    dag = load(path[-1])
    after = dag.snapshot.options.after if isinstance(dag, StoredDag) else ()
    ways = (_circle([*path, one.dag_id], load, seen) for one in after if one.dag_id not in seen)
    return next(filter(None, ways), ())
