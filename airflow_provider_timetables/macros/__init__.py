"""Functions for templates, which Airflow offers as `macros.timetables.<name>`."""
