"""Keeps Airflow's plan in step with the tables, within seconds."""

STAND_DOWN = 3
"""The exit code of a watcher that does not understand this Airflow, and should not be started again."""
