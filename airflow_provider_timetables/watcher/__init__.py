"""Reads the tables each second, so that an edit counts without waiting for a parse."""

STAND_DOWN = 3
"""The exit code of a watcher that does not understand this Airflow, and should not be started again."""
