"""The DAGs that the script edits, two to a file."""

from tests.faults.script import DAG_IDS, kind_of
from tests.support.dag_source import NO_WORK, Source, dag, dag_file
from tests.support.events import CONN_ID
from tests.support.waiting import ZONE


def _dag(dag_id):
    kind, options = kind_of(dag_id), f"{CONN_ID!r}, timezone={ZONE.key!r}"
    calendar = (
        f"timetables.BusinessCalendar(weekend=[], until='forever').from_table({CONN_ID!r}, name={dag_id!r})"
    )
    options += {
        "blackouts": f", blackouts=timetables.Blackout.from_table({CONN_ID!r})",
        "deferring": f", blackouts=timetables.Blackout.from_table({CONN_ID!r}, then='defer')",
        "holidays": f", calendar={calendar}",
        "rolling": f", calendar={calendar}, roll='preceding', grace=2 * 86400",
        "times": ", missed='all', interval=0",
        "rules": ", missed='all', interval=0",
    }.get(kind, "")
    constructor = {
        "times": "timetables.MultiTimeTimetable.from_table",
        "rules": "timetables.CronTimetable.from_table",
    }.get(kind, "EventsFromTableTimetable")
    if kind != "slow":
        return dag(dag_id, f"{constructor}({options})", NO_WORK)
    # The timeout ends the runs whose tasks were killed with their scheduler.
    timeout = Source("timedelta(seconds=12)")
    return dag(dag_id, f"{constructor}({options})", "work(6)", max_active_runs=1, dagrun_timeout=timeout)


FILES = {f"{DAG_IDS[at]}.py": dag_file(*map(_dag, DAG_IDS[at : at + 2])) for at in range(0, len(DAG_IDS), 2)}
