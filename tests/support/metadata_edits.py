"""Changing Airflow's own tables, as its other components would."""

from airflow_provider_timetables.compat.sessions import autocommit


def change_metadata(statement):
    """Whether it met any row."""
    with autocommit() as session:
        return session.connection().execute(statement).rowcount > 0
