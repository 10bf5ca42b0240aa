"""Lets a process answer its participants one at a time on SQLite."""

import functools
import threading
from collections.abc import Callable

from django.db import connection
from django.http import HttpRequest, HttpResponse

_turn = threading.Lock()


def in_turn(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Answer participants one at a time on SQLite.

    Threads gain nothing there: they would pass the interpreter back and forth at every query, and SQLite
    makes a waiting writer sleep and try again.
    """

    @functools.wraps(view)
    def queued(request: HttpRequest, **parts: str) -> HttpResponse:
        # Inside a transaction the database is held already, and whoever has the turn may be waiting for it.
        if connection.vendor != "sqlite" or connection.in_atomic_block:
            return view(request, **parts)
        len(request.POST)  # Reads the body first, so that a slow phone holds nobody up.
        with _turn:
            return view(request, **parts)

    return queued
