"""Random values for links and seeds, and the orders that a seed gives."""

import hashlib
import secrets
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def new_token() -> str:
    return secrets.token_urlsafe(24)


def new_seed() -> int:
    # Small enough to survive a spreadsheet.
    return secrets.randbelow(2**31)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def shuffled(values: Iterable[T], seed: int, purpose: str, key: Callable[[T], str] = str) -> list[T]:
    """Sort by a hash, which gives the same order on every Python version and machine."""
    return sorted(values, key=lambda value: digest(f"{seed}:{purpose}:{key(value)}"))
