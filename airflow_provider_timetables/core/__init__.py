"""Date arithmetic: immutable values, time passed in, no Airflow and no database."""
