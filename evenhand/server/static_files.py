"""Where the stylesheets and scripts are."""

from functools import cache
from typing import Any

from django.contrib.staticfiles.storage import StaticFilesStorage

from evenhand import __version__


class Storage(StaticFilesStorage):
    """Works out each file's address once, because every survey page names several."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._url = cache(super().url)

    def url(self, name: str | None) -> str:
        # With the version, or a browser could run the script that it cached before an upgrade.
        return f"{self._url(name)}?v={__version__}"
