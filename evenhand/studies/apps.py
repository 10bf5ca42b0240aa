"""The app's start-up, with a check that no `analysis.py` of a user's hides one of our apps."""

import threading
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.core import checks
from django.core.checks import Error

from evenhand.log_filter import log_thread_failure

OUR_APPS = ("generation", "surveys", "annotation", "analysis", "dashboard")


def check_app_names(**_: Any) -> list[Error]:
    errors = []
    for name in OUR_APPS:
        spec = find_spec(name)
        origin = Path(spec.origin).resolve() if spec and spec.origin else None
        if origin != settings.PACKAGE.parent / name / "__init__.py":
            errors.append(
                Error(
                    f"{origin} hides Evenhand's `{name}` package.",
                    hint="Take its folder off PYTHONPATH, or rename it.",
                    id="evenhand.E001",
                )
            )
    return errors


class StudiesConfig(AppConfig):
    name = "evenhand.studies"

    def ready(self) -> None:
        checks.register(check_app_names)
        if threading.excepthook is threading.__excepthook__:
            threading.excepthook = log_thread_failure
