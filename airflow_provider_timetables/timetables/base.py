"""What Airflow calls. Subclasses only check their arguments and write a `Definition`."""

from __future__ import annotations

import os
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import pendulum
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable

from ..compat.dags import dags_using, in_task
from ..core.planning.schedule import Schedule
from ..core.time.instants import SECOND, Instant, from_datetime
from ..errors import TimetablesError
from ..snapshots import codec
from ..snapshots.snapshot import Snapshot
from .binding import REACTION_SECONDS, Owner, take_snapshot
from .boundary import now, to_bounds, to_data_interval, to_pendulum, to_span
from .definition import Definition
from .description import describe, summarize

Self = TypeVar("Self", bound="BaseTimetable")


class BaseTimetable(Timetable):
    scheduler_pid: ClassVar[int | None] = None
    """Set in the scheduler's own process, the one that plans from stored copies."""

    definition: Definition | None = None
    """None once deserialized: then there is only the payload, which is decoded when it is first needed."""
    _payload: codec.Payload

    @classmethod
    def from_definition(cls: type[Self], definition: Definition) -> Self:
        timetable = cls.__new__(cls)
        timetable.definition = definition
        return timetable

    @classmethod
    def deserialize(cls: type[Self], data: dict[str, Any]) -> Self:
        # Airflow does this many times a parse, and an exception here can end the DAG processor.
        timetable = cls.__new__(cls)
        timetable._payload = data
        return timetable

    def serialize(self) -> dict[str, Any]:
        return codec.encode(self.snapshot) if self.definition else self._payload

    def for_dag(self: Self, dag: Any) -> Self:
        """A copy that knows its DAG and holds its rows. The original may serve other DAGs too."""
        if self.definition is None:
            return self
        bound = self.from_definition(self.definition)
        bound.snapshot = take_snapshot(self.definition, Owner.of(dag), offline=in_task())
        return bound

    @cached_property
    def snapshot(self) -> Snapshot:
        if (definition := self.definition) is None:
            return codec.decode(self._payload)
        # What follows is only for a timetable that is used outside a DagBag.
        needs_dag = any(not part.spec.zone for part in definition.parts) or any(
            source.dag_id is None for source in definition.sources.values()
        )
        dags = dags_using(self) if needs_dag else []
        if len({dag.dag_id for dag in dags}) > 1:
            raise TimetablesError(
                f"The DAGs {sorted(dag.dag_id for dag in dags)} share this timetable, so it cannot tell "
                "which one is asking. Load them through a DagBag, or give each its own timetable."
            )
        return take_snapshot(definition, Owner.of(dags[0] if dags else None), offline=in_task())

    @property
    def schedule(self) -> Schedule:
        return self.snapshot.schedule

    @property
    def summary(self) -> str:
        return summarize(self.definition) if self.definition else self._payload.get("summary", "")

    @property
    def description(self) -> str:
        # Wrappers ask while the DAG file is still running, which must not start a read.
        if self.definition and "snapshot" not in vars(self):
            return describe(
                self.definition, [part.spec.zone or "DAG time" for part in self.definition.parts], {}
            )
        return self.snapshot.description if self.definition else self._payload.get("description", "")

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        last = None if last_automated_data_interval is None else to_span(last_automated_data_interval)
        clock = now()
        run = self.schedule.next_run(last, to_bounds(restriction), clock)
        if run is None:
            return None
        interval, run_after = to_data_interval(run.span), self._release_time(run.due, clock)
        if run_after == run.span.end:
            return DagRunInfo.interval(*interval)
        return DagRunInfo.interval(*interval)._replace(run_after=to_pendulum(run_after))

    def _release_time(self, due: Instant, clock: Instant) -> Instant:
        """The scheduler's rows may be old, so the watcher gets time to confirm or withdraw the run."""
        if (
            self.scheduler_pid is None
            or self.scheduler_pid != os.getpid()
            or due < clock - self.schedule.grace
        ):
            return due
        return max(due, clock + REACTION_SECONDS * SECOND) if self.snapshot.watched else due

    def infer_manual_data_interval(self, *, run_after: pendulum.DateTime) -> DataInterval:
        return to_data_interval(self.schedule.intervals.manual(from_datetime(run_after)))

    def generate_run_id(self, *, run_type: Any, data_interval: DataInterval | None, **extra: Any) -> str:
        if run_type == "scheduled" and data_interval and "run_after" in extra:
            # A run that was held for the watcher is still named after its moment.
            due = self.schedule.intervals.due_of(to_span(data_interval))
            extra["run_after"] = min(extra["run_after"], to_pendulum(due))
        return super().generate_run_id(run_type=run_type, data_interval=data_interval, **extra)

    def run_info_from_dag_run(self, *, dag_run: Any) -> DagRunInfo:
        """Airflow 3.2 and later plan on from a manual run that has taken the next logical date.

        Its interval may end before that date, which would have the same date planned for ever.
        """
        info = super().run_info_from_dag_run(dag_run=dag_run)
        if dag_run.logical_date and info.logical_date != dag_run.logical_date:
            return DagRunInfo.exact(pendulum.instance(dag_run.logical_date))
        return info

    def __or__(self, other: BaseTimetable) -> BaseTimetable:
        from .union import UnionTimetable

        return UnionTimetable(self, other)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary}>"
