"""The record of outcomes, in tables of our own in Airflow's metadata database."""

SKIPPED_XCOM = "timetables_skipped"
"""The key under which `ConfirmEventOperator` leaves its reason for stopping a run."""
RUN_VARIABLE = "timetables_run_"
"""Tasks on Airflow 3 cannot read the metadata database, so they ask for a run's rows as for a Variable."""
IS_LATEST = "is_latest"
"""Added to that question, it asks whether the run is the latest of its series."""
