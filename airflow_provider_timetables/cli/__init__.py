"""The `airflow-timetables` command."""
