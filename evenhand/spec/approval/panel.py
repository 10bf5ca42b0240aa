"""A panel: the parameters of the link by which it sends people, and the addresses that take them back."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Self
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator, Field, model_validator

from evenhand.spec.approval.generation import PLACEHOLDER
from evenhand.spec.fields import Fault, Line, Section, Text, refuse, repeats

ID, CODE = "id", "code"
LOOPBACK = ("localhost", "127.0.0.1", "::1")
MOST_KEPT = 20


def _parameter(name: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,60}", name, re.ASCII):
        raise ValueError("give only the parameter's name, such as pid for a link that ends in ?pid=123")
    return name


def _address(link: str) -> str:
    if re.search(r"[\s\\]", link) or not link.isprintable():
        raise ValueError("an address has no spaces or backslashes; copy it again from the panel")
    try:
        parts = urlsplit(link)
    except ValueError:
        raise ValueError("this is not a web address; copy it again from the panel") from None
    if PLACEHOLDER.search(parts.netloc):
        raise ValueError("a placeholder cannot be part of the host; put it after the first / or ?")
    schemes = ("https", "http") if parts.hostname in LOOPBACK else ("https",)
    if parts.scheme not in schemes or not parts.hostname or "@" in parts.netloc:
        raise ValueError("copy the whole address from the panel; it begins with https://")
    return link


Parameter = Annotated[str, AfterValidator(_parameter)]
Address = Annotated[Text, Field(max_length=2000), AfterValidator(_address)]


def fill_link(link: str, values: Mapping[str, str]) -> str:
    """Fill in an address in one pass. Every character that means something in one is percent-encoded."""
    return PLACEHOLDER.sub(lambda found: quote(values.get(found.group()[1:-1], ""), safe=""), link)


class PanelLinks(Section):
    """The address for each ending. None stands in for another, because the panel may pay for that one."""

    complete: Address | None = None
    """The address for those who finish. In any of these addresses, `{id}` is the person's ID, `{code}` is the
    ending's completion code, and a kept parameter's name in braces is its value."""
    screened_out: Address | None = None
    """The address for those whose screening answer was not accepted."""
    no_consent: Address | None = None
    """The address for those who decline to take part."""
    full: Address | None = None
    """The address for those who meet the cap or a full quota."""
    closed: Address | None = None
    """The address for those who come while the study is not open."""

    @model_validator(mode="after")
    def check_distinct(self) -> Self:
        refuse(
            ((ending,), "this is the address for `complete` too, so these people would count as complete")
            for ending, link in self
            if link and ending != "complete" and link == self.complete and f"{{{CODE}}}" not in link
        )
        return self


class Panel(Section):
    name: Line | None = None
    """The panel's name, as participants read it on the way back."""
    id_parameter: Parameter
    """The parameter of the survey link that holds the person's ID."""
    keep: Annotated[list[Parameter], Field(max_length=MOST_KEPT)] = []
    """Other parameters of the link to store with the ID. They may identify people, so they reach neither an
    export nor the API."""
    return_links: PanelLinks = PanelLinks()
    """Where each ending sends people. An address must be https, unless it is on this computer. An ending
    without an address gets no button."""

    @model_validator(mode="after")
    def check_names(self) -> Self:
        refuse(repeats(self.keep, "parameter", "keep"), self._taken_names(), self._link_faults())
        return self

    def _taken_names(self) -> Iterator[Fault]:
        for index, name in enumerate(self.keep):
            if name.casefold() == self.id_parameter.casefold():
                yield ("keep", index), f"`{name}` is the ID, which is always kept; remove it here"

    def _link_faults(self) -> Iterator[Fault]:
        names = dict.fromkeys([ID, CODE, self.id_parameter, *self.keep])
        known = [f"{{{name}}}" for name in names]
        for ending, link in self.return_links:
            at = ("return_links", ending)
            if strays := [found for found in PLACEHOLDER.findall(link or "") if found not in known]:
                yield at, f"`{strays[0]}` is not a placeholder here; use only {', '.join(known)}"
            elif theirs := re.search(r"\[%.*?%\]|\[[A-Za-z_]\w*\](?!=)|<[^<>]*>|##\w+##|%%\w+%%", link or ""):
                yield at, f"`{theirs.group()}` would not be filled in; write one of {', '.join(known)} there"
