"""From rules and calendars to runs."""
