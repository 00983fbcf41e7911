"""JSON files that parse processes share. A file that is missing, torn or altered reads as absent."""

from __future__ import annotations

import logging
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

log = logging.getLogger(__name__)

# Part of every checksum, so that files in another layout read as absent.
_LAYOUT = 2


def _checksum(name: str, body: bytes) -> bytes:
    return b"%08x" % zlib.crc32(body, zlib.crc32(name.encode(), _LAYOUT))


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def load(self, name: str) -> Any:
        try:
            with open(self.folder / name, "rb") as file:
                # Whoever can write the rows can start runs.
                if os.fstat(file.fileno()).st_uid != os.geteuid():
                    return None
                # An entry that can be neither replaced nor emptied may be older than the last read.
                if not (os.access(self.folder, os.W_OK) or os.access(file.name, os.W_OK)):
                    return None
                checksum, _, body = file.read().partition(b"\n")
        except OSError:
            return None
        return msgspec.json.decode(body) if checksum == _checksum(name, body) else None

    def store(self, name: str, value: Any, date: float | None = None) -> None:
        body = msgspec.json.encode(value)
        try:
            self._make_folder()
            with tempfile.NamedTemporaryFile(dir=self.folder, suffix=".tmp", delete=False) as file:
                try:
                    file.write(_checksum(name, body) + b"\n" + body)
                    file.flush()
                    os.utime(file.name, None if date is None else (date, date))
                    os.replace(file.name, self.folder / name)
                except OSError:
                    os.unlink(file.name)
                    raise
        except OSError as error:
            # An outage would bring the old entry's rows back, withdrawn ones too.
            self.discard(name)
            log.warning(
                "Cannot write the timetables' cache in %s (%s), so rows will not outlive an outage. "
                "Set [timetables] cache_dir to a folder that Airflow may write.",
                self.folder,
                error.strerror,
            )

    def dated(self, name: str) -> float | None:
        """The date that an entry was stored with."""
        try:
            return (self.folder / name).stat().st_mtime
        except OSError:
            return None

    def discard(self, name: str) -> None:
        try:
            (self.folder / name).unlink()
        except OSError:
            # A folder that is read-only may still let a file be emptied.
            with suppress(OSError):
                os.truncate(self.folder / name, 0)

    @contextmanager
    def turn(self, name: str, patience: float) -> Iterator[None]:
        """Lets one process at a time refresh an entry. It only saves work, so a long wait ends it."""
        from filelock import FileLock

        with ExitStack() as stack:
            with suppress(OSError):
                self._make_folder()
                stack.enter_context(FileLock(self.folder / f"{name}.lock", timeout=patience, mode=0o600))
            yield

    def _make_folder(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
