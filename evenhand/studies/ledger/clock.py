"""The database's time, so that a lease or a wait means the same on machines whose clocks disagree."""

import time
from datetime import datetime, timedelta

from django.db import connection
from django.utils import timezone

READING_KEPT_SECONDS = 10
_reading: tuple[float, datetime] | None = None


def now() -> datetime:
    """Read the database's clock, so that a lease or a wait means the same on every machine."""
    global _reading
    if connection.vendor == "sqlite":  # Every process is on the file's machine.
        return timezone.now()
    if not _reading or time.monotonic() - _reading[0] > READING_KEPT_SECONDS:
        with connection.cursor() as cursor:
            cursor.execute("SELECT clock_timestamp()")
            _reading = time.monotonic(), cursor.fetchone()[0]
    read_at, then = _reading
    return then + timedelta(seconds=time.monotonic() - read_at)
