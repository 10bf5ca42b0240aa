"""The list of forms to walk. A case's `button` is its name in `buttons.py`."""

import dataclasses
import inspect
from collections.abc import Callable

from tests.forms.walking import Form


@dataclasses.dataclass
class Case:
    button: str
    signed_in: bool
    prepare: Callable


CASES = {}
# The log records each request, even one that a stale tab makes again.
LOG = {"studies_event"}


def case(button, *, signed_in=True, name=None, **form):
    """The function stores what the form needs, and returns its address. It may ask for `me`."""

    def register(function):
        def prepare(me):
            wants_me = "me" in inspect.signature(function).parameters
            return Form(button, function(me) if wants_me else function(), **form)

        key = name or function.__name__
        assert key not in CASES
        CASES[key] = Case(button, signed_in, prepare)
        return function

    return register
