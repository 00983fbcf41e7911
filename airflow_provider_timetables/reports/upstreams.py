"""How a DAG's runs bear on those of the DAGs that it waits for, and of those that wait for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from datetime import tzinfo
from functools import cache
from itertools import islice

from ..compat import metadata
from ..compat.metadata import StoredDag
from ..core.outcomes.conditions import Conditions, FindUpstream
from ..core.outcomes.runs import NewRun
from ..core.outcomes.timeline import Timeline, Verdict
from ..core.outcomes.upstreams import Need, Needed, OwnUpstream, StockUpstream, need_of
from ..core.planning.narrowed import OneSeries
from ..core.planning.series_options import UpstreamSpec
from ..core.reasons import Reason
from ..core.rules.conf import SeriesId, series_of_value
from ..core.time.english import local_time
from ..core.time.instants import DAY, Instant
from ..record import schema
from ..record.reading import read_record
from ..record.store import SqlView
from ..record.upstreams import Upstreams
from .live_schedule import LiveSchedule

MOST_SENTENCES = 10
# Of each downstream DAG, the occurrences that are looked at.
_MOST_SEARCHED, _REACH = 500, 400 * DAY


def _upstreams(dag: LiveSchedule) -> tuple[Sequence[UpstreamSpec], FindUpstream]:
    after = dag.stored.snapshot.options.after
    find = Upstreams().finder(dag.stored, lambda dag_id: SqlView(metadata.fetch, dag_id), dag.now)
    return after if after and schema.exist() else (), find


def unusable_upstreams(dag: LiveSchedule) -> list[Reason]:
    specs, find = _upstreams(dag)
    return [found for spec in specs if isinstance(found := find(spec.dag_id), Reason)]


def unmet(dag: LiveSchedule, runs: Sequence[NewRun]) -> list[tuple[NewRun, Reason]]:
    """Those that the scheduler would not start yet because of `after`."""
    specs, find = _upstreams(dag)
    if not specs:
        return []
    conditions = Conditions(dag.timeline(), find)
    return [(run, found.reason) for run in runs if (found := conditions.upstream_awaited(run.occurrences))]


def consequences(
    dag: LiveSchedule,
    verdicts: Sequence[tuple[Verdict | None, Verdict | None]],
    timelines: tuple[Timeline, Timeline],
    zone: tzinfo,
    may_name: Callable[[str], bool] = lambda _: True,
) -> list[str]:
    """Of skipping or moving a run, in sentences. Each pair is from before and after that."""
    edited, moved = [one for pair in verdicts for one in pair if one], [one for _, one in verdicts if one]
    found = list(_ahead_of_upstreams(dag, moved, timelines[1], zone, may_name)) if moved else []
    for stored in metadata.load_dags()[0]:
        for spec in stored.snapshot.options.after:
            if spec.dag_id == dag.dag_id and dag.stored.team in (None, stored.team):
                effects = _on_downstream(dag, stored, spec, edited, timelines, zone)
                if may_name(stored.dag_id):
                    found += islice(effects, MOST_SENTENCES + 1)
                elif next(effects, None):
                    found.append("This bears on the runs of a DAG that you may not see.")
    found = list(dict.fromkeys(found))
    return found[:MOST_SENTENCES] + ["More runs are affected likewise."] * (len(found) > MOST_SENTENCES)


def _ahead_of_upstreams(
    dag: LiveSchedule,
    edited: Sequence[Verdict],
    after: Timeline,
    zone: tzinfo,
    may_name: Callable[[str], bool],
) -> Iterator[str]:
    specs, find = _upstreams(dag)
    if (due := edited[0].status.due) is None:
        return
    for spec in specs:
        need = need_of(after.schedule, [one.occurrence for one in edited], all_since=spec.all)
        upstream, times = find(spec.dag_id), []
        if isinstance(upstream, OwnUpstream):
            times = [one.status.due for one in upstream.needed(need) if one.status.due is not None]
        elif isinstance(upstream, StockUpstream):
            times = [one.run_after for one in upstream.needed(need)]
        if (last := max(times, default=due)) > max(due, dag.now):
            which = f"the run of {spec.dag_id} at {local_time(last, zone)}"
            which = which if may_name(spec.dag_id) else "another DAG's run"
            yield f"That is ahead of {which}, which it waits for. It starts only once that has succeeded."


def _on_downstream(
    dag: LiveSchedule,
    stored: StoredDag,
    spec: UpstreamSpec,
    edited: Sequence[Verdict],
    timelines: tuple[Timeline, Timeline],
    zone: tzinfo,
) -> Iterator[str]:
    record, keys = read_record(stored, dag.now), {one.occurrence.key for one in edited}
    timeline = record.timeline(record.in_force(dag.now), None, dag.now)
    schedule, value = timeline.schedule, edited[0].occurrence.series.key_value
    if schedule.options.key and value is not None:
        schedule = OneSeries.of(schedule, series_of_value(schedule.options.key, value))

    @cache
    def needed(need: Need) -> list[list[Needed]]:
        return [list(OwnUpstream(dag.dag_id, one, None).needed(need)) for one in timelines]

    first = min(one.occurrence.written for one in edited)
    last = max(one.occurrence.written for one in edited)
    past_it: set[SeriesId] = set()
    coming = islice(schedule.written_between(first, first + _REACH), _MOST_SEARCHED)
    for one, status, *_ in timeline.verdicts(one for one in coming if one.series_id not in past_it):
        if status.state != "planned":
            continue
        before, after = needed(need_of(schedule, [one], all_since=spec.all))
        if not any(found.key in keys for found in (*before, *after)):
            past_it |= {one.series_id} if one.written >= last else set()
            if len(past_it) == len(schedule.by_series):
                return
        elif effect := _effect(keys, before, after, one.at, zone):
            series = "" if one.series.key_value is None else f" ({one.series.key_value})"
            yield f"The run of {stored.dag_id}{series} for {local_time(one.written, zone)} {effect}."


def _effect(
    keys: set[str], before: Sequence[Needed], after: Sequence[Needed], due: Instant, zone: tzinfo
) -> str | None:
    was, now = (next((one for one in some if one.key in keys), None) for some in (before, after))
    if now is None:
        if not after:
            return "is held up, since no run is left that it could wait for"
        instead = f"that for {local_time(after[0].written, zone)}, which is {after[0].status.state}"
        return f"no longer waits for this run. It goes by {instead}"
    old, new = (max(due, (one and one.status.due) or due) for one in (was, now))
    if new > old:
        return f"is held up until this run has succeeded, so until after {local_time(new, zone)}"
    if new < old:
        return f"is released sooner: it can start from {local_time(new, zone)}"
    return "waits for this run again" if was is None else None
