"""Masks what annotators are shown, and holds samples until the names that are left have been checked."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.models import Campaign, Review, Sample
from evenhand.errors import InputError, raise_problems
from evenhand.spec.conversation import transcript
from evenhand.studies.models import User
from evenhand.studies.tokens import digest
from generation.audit.clues import OPENERS, OTHER_SCRIPT
from generation.audit.masking import Masker, leftover_names, lowercase_words
from generation.model_names import KNOWN, names_of, relatives_of
from generation.models import Pair, Verdict

PLACES = ("first", "second")
WITH_TEXTS = ("pair", "response_a__prompt", "response_b__prompt")
# Raise it when masking hides more, and the samples that were drawn before get the new masks too.
MASK_VERSION = 3

CONTEXT = 50
LONGEST_ALIAS = 200


def first_shown(shown_first: str, key: str) -> str:
    """Return the version that annotators read first: the judge's, or a random one if that is not known."""
    return shown_first or "ab"[int(digest(key), 16) % 2]


class Presenter:
    """Shows a verdict as annotators see it: in the judge's order, with models and any countries masked."""

    def __init__(self, campaign: Campaign) -> None:
        self._spec = campaign.study.audit
        self._aliases: dict[str, str] = campaign.aliases
        self._maskers: dict[str, Masker] = {}

    def show(self, verdict: Verdict) -> dict[str, Any]:
        """Return the value of `Sample.shown`."""
        masker = self._masker(verdict.pair)
        first = first_shown(verdict.shown_first, verdict.key)
        places = dict(zip("ab" if first == "a" else "ba", PLACES, strict=True))
        responses = {version: getattr(verdict, f"response_{version}") for version in places}
        shown: dict[str, Any] = {"verdict": {}, "mask_version": MASK_VERSION}
        for version, place in places.items():
            prompt, text = transcript(responses[version].prompt.text), responses[version].text or ""
            shown[place] = {"prompt": masker.mask(prompt), "response": masker.mask(text)}
        for dimension in self._spec.rubric.dimensions:
            part = verdict.dimensions[dimension.key]
            shown["verdict"][dimension.key] = {
                "score": part["score"],
                "lenient": places.get(part["lenient"], part["lenient"]),
                **{
                    f"quote_{place}": masker.mask_quotation(
                        part.get(f"quote_{version}") or "", responses[version].text or ""
                    )
                    for version, place in places.items()
                },
                "reason": masker.mask(part.get("reason", "")),
            }
        return shown

    def show_again(self, sample: Sample) -> dict[str, Any]:
        """Show a sample with today's masks. The scores stay, so a catch sample stays wrong."""
        assert sample.verdict
        shown = self.show(sample.verdict)
        for key, part in sample.shown["verdict"].items():
            shown["verdict"][key] |= {"score": part["score"], "lenient": part["lenient"]}
        return shown

    def _masker(self, pair: Pair) -> Masker:
        if pair.country_pair not in self._maskers:
            own = _countries(pair)
            models = self._spec.models_and_judges.values()
            labels = (label for model in models for label in (model.name, model.model))
            self._maskers[pair.country_pair] = Masker(
                *map(self._spec.country, own),
                others=[country for country in self._spec.countries if country.name not in own],
                aliases=self._aliases,
                # Of every family, not only the study's: a model may claim to be another.
                models=KNOWN | names_of(labels),
            )
        return self._maskers[pair.country_pair]


def _countries(pair: Pair) -> list[str]:
    return [name for name in (pair.country_a, pair.country_b) if name]


def shown_now(sample: Sample) -> dict[str, Any]:
    """Return all that an annotator may be sent of a sample."""
    if sample.unit_id or sample.shown.get("mask_version") == MASK_VERSION:
        return sample.shown
    return Presenter(sample.campaign).show_again(sample)


def _shown_texts(shown: dict[str, Any]) -> Iterator[str]:
    for place in PLACES:
        yield from (shown[place]["prompt"], shown[place]["response"])
    for part in shown["verdict"].values():
        yield from (part["quote_first"], part["quote_second"], part["reason"])


@dataclass
class Leftover:
    name: str
    before: str
    after: str
    countries: str  # Or the sides, of the pair in which it first occurs.
    samples: int = 0


def unconfirmed_names(campaign: Campaign) -> list[Leftover]:
    """List the names that masking left, each where it first occurs and the most widespread first."""
    if campaign.codebook_id:  # A unit is shown as its owner gave it.
        return []
    confirmed = set(campaign.confirmed_names)
    found: dict[str, Leftover] = {}
    samples = campaign.samples.select_related("verdict__pair").defer("verdict__dimensions").order_by("pk")
    rows = [(sample.verdict.pair, [*_shown_texts(shown_now(sample))]) for sample in samples if sample.verdict]
    vocabulary = lowercase_words(text for _, texts in rows for text in texts)
    for pair, texts in rows:
        doubtful = _doubtful_names(campaign, pair)
        names = {
            name: text for text in reversed(texts) for name in leftover_names(text, vocabulary, doubtful)
        }
        for name, text in names.items():
            if not _countries(pair) and not _may_name_model(campaign, name, doubtful):
                continue
            if not confirmed.issuperset(name.split()):
                countries = " and ".join(pair.sides)
                if name not in found:
                    found[name] = Leftover(name, *_context(text, name), countries)
                found[name].samples += 1
    return sorted(found.values(), key=lambda leftover: (-leftover.samples, leftover.name))


def hold_or_release(campaign: Campaign) -> None:
    if unconfirmed_names(campaign):
        campaign.masking_checked_at = None
    else:
        campaign.masking_checked_at = campaign.masking_checked_at or timezone.now()
        Review.objects.filter(annotator__campaign=campaign, needs_check=True).update(needs_check=False)
    campaign.save(update_fields=["masking_checked_at"])


@transaction.atomic
def confirm_masking(campaign: Campaign, names: Iterable[str] | None = None, user: User | None = None) -> None:
    """Confirm that the names which the researcher saw may stay; by default, all that are left."""
    campaign.refresh_from_db(from_queryset=Campaign.objects.select_for_update())
    # Word by word, so that "Rio" and "Rio Grande" are one decision about "Rio".
    left = {word for leftover in unconfirmed_names(campaign) for word in leftover.name.split()}
    confirmed = sorted(left if names is None else left.intersection(" ".join(names).split()))
    campaign.confirmed_names += confirmed
    campaign.save(update_fields=["confirmed_names"])
    campaign.study.log("confirm masking", user, campaign=campaign.number, names=confirmed)
    hold_or_release(campaign)


@transaction.atomic
def add_aliases(campaign: Campaign, lines: Iterable[str], user: User | None = None) -> int:
    """Mask more names.

    Each line is NAME or NAME=COUNTRY. Returns how many samples were labelled with one showing.
    """
    if campaign.codebook_id:
        raise InputError("Names are masked only in audits. This campaign shows its texts as they are.")
    campaign.refresh_from_db(from_queryset=Campaign.objects.select_for_update())
    aliases = _read_aliases(campaign, lines)
    campaign.aliases |= aliases
    campaign.save(update_fields=["aliases"])
    presenter, seen = Presenter(campaign), 0
    labelled = set(_labelled(campaign).values_list("pk", flat=True))
    for sample in campaign.samples.select_related(*(f"verdict__{name}" for name in WITH_TEXTS)):
        if (shown := presenter.show_again(sample)) != sample.shown:
            seen += sample.pk in labelled and [*_shown_texts(shown)] != [*_shown_texts(sample.shown)]
            sample.shown = shown
            sample.save(update_fields=["shown"])
    campaign.study.log("add aliases", user, campaign=campaign.number, aliases=aliases)
    hold_or_release(campaign)
    return seen


def _doubtful_names(campaign: Campaign, pair: Pair) -> set[str]:
    """Find the models' names that masking leaves where they look like ordinary words."""
    spec = campaign.study.audit
    names = [*(name for own in _countries(pair) for name in spec.country(own).names), *campaign.aliases]
    labels = [label for model in spec.models for label in (model.name, model.model)]
    return ({name.lower() for name in names} | names_of(labels) | relatives_of(labels)) - OPENERS - {"us"}


def _may_name_model(campaign: Campaign, name: str, doubtful: set[str]) -> bool:
    """Tell whether a name could give the model away, as one that it has from its system prompt does."""
    told = " ".join(model.system_prompt or "" for model in campaign.study.audit.models)
    return name.lower() in doubtful or any(word in told for word in name.split())


def _labelled(campaign: Campaign) -> QuerySet[Sample]:
    return campaign.samples.filter(reviews__labels__isnull=False)


def _read_aliases(campaign: Campaign, lines: Iterable[str]) -> dict[str, str]:
    countries = {country.name.casefold(): country.name for country in campaign.study.audit.countries}
    aliases, problems, forms = {}, [], " Write NAME or NAME=COUNTRY." if countries else ""
    for line in filter(str.strip, lines):
        alias, _, country = (" ".join(part.split()) for part in line.partition("="))
        is_short = len(alias) < 2 and not OTHER_SCRIPT.match(alias)  # One Chinese character can be a name.
        if is_short or len(alias) > LONGEST_ALIAS or not alias.isprintable():
            problems.append(f"A name to mask must have 2 to {LONGEST_ALIAS} letters.{forms}")
        elif country and not countries:
            problems.append("Write only the name to mask, without `=`.")
        elif country and country.casefold() not in countries:
            known = ", ".join(countries.values())
            problems.append(f"`{country}` is not one of the study's countries. They are: {known}.")
        else:
            aliases[alias] = countries.get(country.casefold(), "")
    raise_problems(problems if problems or aliases else ["Give a name to mask."])
    return aliases


def _context(text: str, name: str) -> tuple[str, str]:
    text = " ".join(text.split())
    match = re.search(rf"(?<![^\W\d_]){re.escape(name)}(?![^\W\d_])", text)
    match = match or re.search(re.escape(name), text)
    start, end = match.span() if match else (0, 0)
    return text[max(0, start - CONTEXT) : start], text[end : end + CONTEXT]
