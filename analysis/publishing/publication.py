"""What a researcher chooses about a dataset. Light enough for any page to import."""

import re
from dataclasses import dataclass

from evenhand.errors import InputError

FORMATS = ("csv", "parquet", "xlsx")
SPDX_IDS = [
    *("CC0-1.0", "CC-BY-4.0", "CC-BY-SA-4.0", "CC-BY-NC-4.0", "CC-BY-ND-4.0", "CC-BY-NC-SA-4.0"),
    *("CC-BY-NC-ND-4.0", "CDLA-Permissive-2.0", "CDLA-Sharing-1.0", "MIT", "Apache-2.0"),
]
# Hugging Face's identifier -> SPDX's.
LICENCES = {name.lower(): name for name in SPDX_IDS} | {
    "odc-by": "ODC-By-1.0",
    "odbl": "ODbL-1.0",
    "pddl": "PDDL-1.0",
}
SPELLINGS = {spelling: hub for hub, spdx in LICENCES.items() for spelling in (hub, spdx.lower())}
ADDRESS = re.compile(r"https?://[^\s<>/][^\s<>]*")
NO_LICENCE = "No licence has been chosen, so this dataset grants no rights of reuse."


@dataclass(frozen=True)
class Publication:
    licence: str = ""
    creators: tuple[str, ...] = ()
    url: str = ""
    keep_personal: bool = False
    source: str = ""  # Whose rows. `choose_sources` has the default.

    def __post_init__(self) -> None:
        if self.url and not ADDRESS.fullmatch(self.url):
            raise InputError(f"The URL {self.url!r} is not a web address. Begin it with https://.")

    @property
    def hub_licence(self) -> str | None:
        """Hugging Face's identifier, if the licence is one that we know."""
        return SPELLINGS.get(re.sub(r"[\s_]+", "-", self.licence.lower()))

    @property
    def licence_url(self) -> str | None:
        if self.hub_licence:
            return f"https://spdx.org/licenses/{LICENCES[self.hub_licence]}.html"
        return self.licence if ADDRESS.fullmatch(self.licence) else None

    def licence_notes(self) -> list[str]:
        if not self.licence:
            return [
                "No licence was chosen, and the card says so. Give one with --licence, such as cc-by-4.0."
            ]
        if self.licence_url:
            return []
        return [f"The card lists the licence {self.licence!r} as `other`. Known: {', '.join(LICENCES)}."]
