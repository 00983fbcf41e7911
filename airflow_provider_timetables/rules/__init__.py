"""Recurring rules that are kept as rows. They name calendars, so they stand above those."""
