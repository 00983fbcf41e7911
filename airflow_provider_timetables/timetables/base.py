"""What Airflow calls. Subclasses only check their arguments and write a `Definition`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import pendulum
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable

from ..clock import now
from ..compat.dags import OUR_PACKAGE, dags_using, in_task
from ..compat.datetimes import storable, to_bounds, to_data_interval, to_run_info, to_span
from ..compat.protocols import Dag
from ..core.cached import cached_property
from ..core.planning.schedule import Schedule
from ..core.time.instants import Instant, Span, from_datetime
from ..errors import InvalidValue, TimetablesError
from .binding import Owner, take_snapshot
from .definition import Definition
from .description import describe, summarize
from .snapshots import codec
from .snapshots.snapshot import Snapshot

if TYPE_CHECKING:
    from airflow.models.dagrun import DagRun

Self = TypeVar("Self", bound="BaseTimetable")
_ASKED_BY_AIRFLOW = {name for name in dir(Timetable) if not name.startswith("_")} | {"description"}


class BaseTimetable(Timetable):
    definition: Definition | None = None
    """None once deserialized: then there is only the payload, which is decoded when it is first needed."""
    _payload: codec.Payload
    is_latest_run: Callable[[], bool | None] | None = None
    """Set for a DAG that has a `LatestOnlyOperator`. It gives None unless that is who asks."""

    @classmethod
    def from_definition(cls: type[Self], definition: Definition) -> Self:
        timetable = cls.__new__(cls)
        timetable.definition = definition
        return timetable

    @classmethod
    def deserialize(cls: type[Self], data: codec.Payload) -> Self:
        # Airflow does this many times a parse, and an exception here can end the DAG processor.
        timetable = cls.__new__(cls)
        timetable._payload = data
        return timetable

    def serialize(self) -> codec.Payload:
        return codec.encode(self.snapshot) if self.definition else self._payload

    def for_dag(self: Self, dag: Dag) -> Self:
        """A copy that knows its DAG and holds its rows. The original may serve other DAGs too."""
        if self.definition is None:
            return self
        bound = _stored_class(type(self)).from_definition(self.definition)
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
        if self.is_latest_run and (is_latest := self.is_latest_run()) is not None:
            # The operator goes on if there is no next run, and skips if the next one is over.
            return None if is_latest else to_run_info(Instant(0), Span(Instant(0), Instant(0)))
        last = None if last_automated_data_interval is None else to_span(last_automated_data_interval)
        run = storable(self.schedule.next_run(last, to_bounds(restriction), now()))
        return run and to_run_info(*run)

    def infer_manual_data_interval(self, *, run_after: pendulum.DateTime) -> DataInterval:
        return to_data_interval(self.schedule.intervals.manual(from_datetime(run_after)))

    def run_info_from_dag_run(self, *, dag_run: DagRun) -> DagRunInfo:
        """Airflow 3.2 and later plan on from a manual run that has taken the next logical date.

        Its interval may end before that date, which would have the same date planned for ever.
        """
        info = super().run_info_from_dag_run(dag_run=dag_run)
        if dag_run.logical_date and info.logical_date != dag_run.logical_date:
            return DagRunInfo.exact(pendulum.instance(dag_run.logical_date))
        return info

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary}>"


def _stored_class(kind: type[Self]) -> type[Self]:
    """A user's subclass is stored as the timetable that it extends, so it must not behave differently."""
    ours = next(base for base in kind.__mro__ if base.__module__.startswith(OUR_PACKAGE))
    added = {name for base in kind.__mro__ if base not in ours.__mro__ for name in vars(base)}
    if overridden := sorted(added & _ASKED_BY_AIRFLOW):
        raise InvalidValue(
            f"{kind.__name__} overrides {overridden[0]}, which would have no effect: "
            "airflow-provider-timetables schedules the DAG from the timetable's arguments alone. "
            f"Remove it. A subclass of {ours.__name__} may choose those arguments in its __init__."
        )
    return ours
