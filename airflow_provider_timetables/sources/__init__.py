"""Everything that a timetable reads from outside, and the cache that carries it through an outage."""
