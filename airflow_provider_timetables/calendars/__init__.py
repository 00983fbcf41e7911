"""Calendars and blackouts as a DAG's author writes them: checked once, then immutable."""
