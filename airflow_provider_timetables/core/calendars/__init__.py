"""Working days, periods, market sessions and blackouts, and what they do to a moment."""
