"""Counts attempts in the database, so that a limit holds across processes and machines."""

import math
from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac

from evenhand.studies.models import RateCount


@transaction.atomic
def count_attempt(key: str, *, limit: int, seconds: int) -> int:
    """Return 0 if the attempt is within the limit, and otherwise the seconds to wait."""
    now = timezone.now()
    fresh = {"count": 0, "resets_at": now + timedelta(seconds=seconds)}
    row, created = RateCount.objects.select_for_update().get_or_create(key=_hidden(key), defaults=fresh)
    if created:
        RateCount.objects.filter(resets_at__lt=now - timedelta(hours=1)).delete()
    if row.resets_at <= now:
        row = RateCount(pk=row.pk, key=row.key, **fresh)
    if row.count >= limit:
        return math.ceil((row.resets_at - now).total_seconds())
    row.count += 1
    row.save()
    return 0


def forget_attempts(key: str) -> None:
    RateCount.objects.filter(key=_hidden(key)).delete()


def _hidden(key: str) -> str:
    """Hash a key, since it may hold a name, or a password typed into the wrong box."""
    return salted_hmac("rate limit", key.encode(errors="replace"), algorithm="sha256").hexdigest()
