"""Where the stylesheets and scripts are."""

from functools import cache
from typing import Any

from django.contrib.staticfiles.storage import StaticFilesStorage


class Storage(StaticFilesStorage):
    """Works out each file's address once, because every survey page names several."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._url = cache(super().url)

    def url(self, name: str | None) -> str:
        return self._url(name)
