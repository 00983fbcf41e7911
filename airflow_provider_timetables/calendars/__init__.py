"""Calendars and blackouts as a DAG's author writes them, and the sources of their days."""
