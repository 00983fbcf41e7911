"""Ten DAGs a file, all on one table. There are no targets: it shows what grows with the number of DAGs."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from . import latency
from .deployment import stock_airflow
from .fleet import Fleet
from .results import Result, figure, megabytes
from .schedules import schedule_database
from .watcher_load import watcher_load


def measure(options: Namespace) -> Iterator[Result]:
    phase = options.phase_minutes * 60
    with schedule_database() as schedules:
        fleet = Fleet(schedules, options.files, 10)
        fleet.load_rows()
        with stock_airflow(schedules) as airflow:
            yield fleet.start_up(airflow)

            mark, load = fleet.mark(), watcher_load(airflow, phase)
            yield Result(
                f"{fleet.name}: the idle watcher",
                f"{load.share_of_a_core:.1%} of a core, {megabytes(load.memory_at_last)}",
            )
            yield Result(f"{fleet.name}: connections a minute", figure(fleet.connections_a_minute(mark)))
            delays = fleet.now_delays(airflow, phase / 2)
            yield Result(f"{fleet.name}: `INSERT ... now()` to run created", latency.summary(delays))
