"""What can go wrong. Every message names the value, the cause and the remedy, and holds no secret."""


class TimetablesError(Exception):
    """A problem that the user can fix; its message is fit to show as it is."""


class InvalidValue(TimetablesError, ValueError):
    """An argument or a stored value that has no meaning."""


class SourceError(TimetablesError):
    """A source answered but cannot be used, as when a table is missing. Older rows do not stand in."""


class SourceUnavailable(SourceError):
    """A source did not answer. Its last good rows may stand in."""


class SourceUnreachable(SourceUnavailable):
    """No connection could be made, so every source on that server is unavailable."""
