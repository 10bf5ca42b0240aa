"""Keeps answers, tokens, keys and recruiter IDs out of the log.

An exception's message can quote any of them, as can an address or a header. So the log says what failed
and where in the code, and leaves out the text.
"""

import logging
import os
import re
import threading
import traceback
from typing import Any

from evenhand.terminal import for_terminal

# Also percent-encoded, as in the `next` of a sign-in address.
TOKEN_IN_PATH = re.compile(r"(?:(?<=/)|(?<=%2[Ff]))[\w-]{32,}")
PASSWORD_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
# granian hands over an exception as finished text, after these words.
GRANIAN_FAILURE = "Application callable raised an exception"
FRAME = re.compile(r'  File "[^"]+", line \d+, in \S+$|    ')
# The parts of Celery's message about a failed task that quote values.
TASK_VALUES = ("exc", "traceback", "args", "kwargs", "return_value")


class Redact(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        message = PASSWORD_IN_URL.sub("[password]@", TOKEN_IN_PATH.sub("[token]", _message(record)))
        record.msg = for_terminal(message)
        record.args = None
        if record.exc_info and record.exc_info[1] and not record.name.startswith("django.security."):
            record.exc_text = _traceback(record.exc_info[1])
        record.exc_info = None
        return True


def log_thread_failure(failure: threading.ExceptHookArgs) -> None:
    """Log a thread's exception. Python's own hook would print its message, past the log's filter."""
    logging.getLogger(__name__).error("A thread failed.", exc_info=failure.exc_value)


def describe(error: BaseException) -> str:
    """Describe an exception by its type, and by those details that never hold a value."""
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    # Django wraps the database driver's error.
    source: Any = error.__cause__ if name.startswith("django.db.") and error.__cause__ else error
    details: list[Any] = [getattr(source, "sqlite_errorname", None)]
    if isinstance(source, OSError) and isinstance(source.errno, int):
        details = [os.strerror(source.errno)]
    elif getattr(source, "sqlstate", None):
        details = [type(source).__name__, source.diag.table_name, source.diag.constraint_name]
    elif type(source).__module__.startswith("psycopg") and str(source).startswith("connection "):
        details = str(source).splitlines()[:1]
    return ": ".join(filter(None, [name, *details]))


def _message(record: logging.LogRecord) -> str:
    if record.name.startswith("django.security."):
        return f"Refused a request: {record.name.removeprefix('django.security.')}"
    if record.name == "django.request":
        match = getattr(getattr(record, "request", None), "resolver_match", None)
        return f"Answered {getattr(record, 'status_code', 500)}" + (f" at /{match.route}" if match else "")
    if isinstance(record.msg, BaseException):
        return describe(record.msg)
    if isinstance(record.args, tuple):
        record.args = tuple(describe(arg) if isinstance(arg, BaseException) else arg for arg in record.args)
    elif record.args and record.name.startswith("celery."):
        record.args = {**record.args, **dict.fromkeys(TASK_VALUES, "[hidden]")}
    try:
        message = record.getMessage()
    except (TypeError, ValueError):
        return str(record.msg)  # An error here would reach the code that logs.
    return _without_last_words(message) if message.startswith(GRANIAN_FAILURE) else message


def _traceback(error: BaseException) -> str:
    chain: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in chain:
        chain.append(cause)
        cause = cause.__cause__ or cause.__context__
    return "\nThat led to:\n".join(
        f"Traceback (most recent call last):\n{''.join(traceback.format_tb(each.__traceback__))}"
        + describe(each)
        for each in reversed(chain)
    )


def _without_last_words(text: str) -> str:
    """A printed traceback, up to the name of its exception."""
    first, *lines = text.splitlines()
    kept = [first]
    for line in lines:
        if line and not line.startswith("Traceback ") and not FRAME.match(line):
            return "\n".join([*kept, line.partition(":")[0]])
        kept.append(line)
    return "\n".join(kept)
