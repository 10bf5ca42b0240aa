"""Gives each page of a participant its own address and its own field names.

A browser puts remembered answers and the scroll position back by address, and matches fields by name.
With neither in common, it has no way to put one page's answers on another.
"""

from django.urls import reverse

from surveys.models import Page, Participant


def own_address(participant: Participant) -> str:
    """Return the address that leads to wherever they have got to."""
    return reverse("survey-page", args=[participant.study.slug, participant.token])


def page_address(own: str, participant: Participant, *, repeat: bool = False) -> str:
    """Return the address of their page. With `repeat`, the page says that the last was sent twice."""
    if participant.page == Page.END:
        return own
    return f"{own}?step={participant.step}{'&repeat' if repeat else ''}"
