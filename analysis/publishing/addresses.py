"""Take the addresses of models' servers out of what their calls left behind."""

import re
from collections import Counter
from urllib.parse import urlsplit

from analysis.publishing.personal_details import OCTET, marker
from evenhand.spec.study_file import StudySpec

ADDRESS = "model address"
# It stops at what would end a string in JSON.
URL = re.compile(r"""https?://(\[[\w:.]+\]|[\w.-]*\w)(?:[^\s"'<>\\]*[\w/])?""")
IP_ADDRESS = rf"(?:{OCTET}\.){{3}}{OCTET}"


class ModelAddresses:
    def __init__(self, spec: StudySpec) -> None:
        self._whole = {model.base_url for model in [*spec.models, *spec.judges]}
        self._hosts = {urlsplit(address).hostname or address for address in self._whole}

    def remove_from_reply(self, text: str, found: Counter[str]) -> str:
        """Any other address in it is the model's own words."""
        for address in sorted(self._whole, key=len, reverse=True):
            found[ADDRESS] += text.count(address)
            text = text.replace(address, marker(ADDRESS))
        return text

    def remove_from_error(self, text: str, found: Counter[str]) -> str:
        """Every address, since the model may have had another when the call failed."""
        hosts = self._hosts | {host.strip("[]") for host in URL.findall(text)}
        names = [*map(re.escape, sorted(hosts, key=len, reverse=True)), IP_ADDRESS]
        text, urls = URL.subn(marker(ADDRESS), text)
        bare = rf"(?<![\w.-])(?:{'|'.join(names)})(?::\d+)?(?![\w-])"
        text, others = re.subn(bare, marker(ADDRESS), text, flags=re.IGNORECASE)
        found[ADDRESS] += urls + others
        return text
