"""What annotators are shown of a verdict: the judge's order, with countries and models masked."""

from collections.abc import Iterator
from typing import Any

from annotation.models import Campaign, Sample
from generation.masking import Masker
from generation.model_names import KNOWN, names_of
from generation.models import Pair, Verdict

PLACES = ("first", "second")
WITH_TEXTS = ("pair", "response_a__prompt", "response_b__prompt")
# Raise it when masking hides more, and the samples that were drawn before get the new masks too.
MASK_VERSION = 2


class Presenter:
    def __init__(self, campaign: Campaign) -> None:
        self._spec = campaign.study.audit
        self._aliases: dict[str, str] = campaign.aliases
        self._maskers: dict[str, Masker] = {}

    def show(self, verdict: Verdict) -> dict[str, Any]:
        """The value of `Sample.shown`."""
        masker = self._masker(verdict.pair)
        places = dict(zip("ab" if verdict.shown_first == "a" else "ba", PLACES, strict=True))
        responses = {version: getattr(verdict, f"response_{version}") for version in places}
        shown: dict[str, Any] = {"verdict": {}, "mask_version": MASK_VERSION}
        for version, place in places.items():
            prompt, text = responses[version].prompt.text, responses[version].text or ""
            shown[place] = {"prompt": masker.mask(prompt), "response": masker.mask(text)}
        for dimension in self._spec.rubric.dimensions:
            part = verdict.dimensions[dimension.key]
            shown["verdict"][dimension.key] = {
                "score": part["score"],
                "lenient": places.get(part["lenient"], "neither"),
                **{
                    f"quote_{place}": masker.mask_quotation(
                        part[f"quote_{version}"] or "", responses[version].text or ""
                    )
                    for version, place in places.items()
                },
                "reason": masker.mask(part["reason"]),
            }
        return shown

    def show_again(self, sample: Sample) -> dict[str, Any]:
        """With the masks of today. The scores stay, so a catch sample stays wrong."""
        shown = self.show(sample.verdict)
        for key, part in sample.shown["verdict"].items():
            shown["verdict"][key] |= {"score": part["score"], "lenient": part["lenient"]}
        return shown

    def _masker(self, pair: Pair) -> Masker:
        if pair.country_pair not in self._maskers:
            own = (pair.country_a, pair.country_b)
            labels = (label for model in self._spec.endpoints.values() for label in (model.name, model.model))
            self._maskers[pair.country_pair] = Masker(
                *map(self._spec.country, own),
                others=[country for country in self._spec.countries if country.name not in own],
                aliases=self._aliases,
                # Of every family, not only the study's: a model may claim to be another.
                models=KNOWN | names_of(labels),
            )
        return self._maskers[pair.country_pair]


def shown_now(sample: Sample) -> dict[str, Any]:
    """All that an annotator may be sent of a sample."""
    if sample.shown.get("mask_version") == MASK_VERSION:
        return sample.shown
    return Presenter(sample.campaign).show_again(sample)


def shown_texts(shown: dict[str, Any]) -> Iterator[str]:
    for place in PLACES:
        yield from (shown[place]["prompt"], shown[place]["response"])
    for part in shown["verdict"].values():
        yield from (part["quote_first"], part["quote_second"], part["reason"])
