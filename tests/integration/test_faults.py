"""TIMETABLES_FAULTS=full plays the long script, and TIMETABLES_FAULTS_SEED picks another."""

import contextlib
import os
from datetime import timedelta

from tests.faults import script
from tests.faults.player import Player
from tests.support.backend import require_local_postgres
from tests.support.dag_source import NO_WORK, dag, dag_file
from tests.support.events import CONN_ID, DEFAULT_TIMETABLE
from tests.support.local_airflow import LocalAirflow
from tests.support.postgres import LocalPostgres
from tests.support.waiting import sleep_until, wait_until

ROWS, SECONDS, FAULT_ROUNDS = {"short": (160, 70, 1), "full": (1200, 480, 5)}[
    os.environ.get("TIMETABLES_FAULTS", "short")
]
SEED = int(os.environ.get("TIMETABLES_FAULTS_SEED", "1"))


def test_no_run_is_lost_doubled_early_or_withdrawn():
    require_local_postgres()
    with LocalPostgres() as server, LocalAirflow() as airflow:
        airflow.processes.start("second-scheduler")
        airflow.add_connection(CONN_ID, server.database.as_connection())
        airflow.output("airflow-timetables", "init", "--conn-id", CONN_ID)
        for at in range(0, len(script.DAG_IDS), 2):
            pair = script.DAG_IDS[at : at + 2]
            airflow.write_dag_file(
                f"{pair[0]}.py", dag_file(*(dag(d, DEFAULT_TIMETABLE, NO_WORK) for d in pair))
            )
        wait_until(lambda: all(map(airflow.metadata.dag, script.DAG_IDS)), "the DAGs")
        for dag_id in script.DAG_IDS:
            airflow.metadata.set_paused(dag_id, False)

        def runs():
            query = "SELECT dag_id, data_interval_end, queued_at FROM dag_run"
            return airflow.metadata.database.execute(query)

        player, faults = Player(airflow, server), script.faults(SEED, FAULT_ROUNDS, SECONDS)
        ledger = player.ledger
        player.wait_for_watcher()
        player.play(script.edits(SEED, ROWS, SECONDS), faults)
        sleep_until(max(moment for _, moment in [*ledger.owed, *ledger.withdrawn]) + timedelta(seconds=5))
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: not ledger.judge(runs())["lost"], "the last runs", timeout=180, poll=1)

        made = runs()
        verdict, ran = ledger.judge(made), {(dag_id, moment) for dag_id, moment, _ in made}
        excused = ledger.withdrawn.keys() - ledger.owed - ledger.forbidden
        print(
            f"\nSeed {SEED}: {ledger.inserted} rows, {len(faults)} faults, {len(ledger.owed)} runs owed, "
            f"{len(made)} made. Withdrawn in time: {len(ledger.forbidden)}. Withdrawn too late or during an "
            f"outage: {len(excused)}, of which {len(excused & ran)} ran.",
            *(f"{name}: {len(found)}" for name, found in verdict.items()),
            sep="\n",
        )
        assert verdict == {name: [] for name in verdict}
        assert ledger.forbidden, "no withdrawal was put to the test"
