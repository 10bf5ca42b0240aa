"""What a researcher chooses for a dataset: its licence, its creators and whose rows it holds."""

import re
from dataclasses import dataclass

from django.db.models import Count

from analysis.evidence.sample import ANALYSABLE, count_raters, describe_revoked, people_of
from analysis.formatting import count
from annotation.models import Annotator
from evenhand.errors import InputError
from evenhand.kinds import Feature
from evenhand.studies.models import Source, Study

FORMATS = ("csv", "parquet", "xlsx", "dta", "sav")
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


PREFERRED = [Source.REAL.value, Source.SIMULATED.value, Source.PILOT.value]


@dataclass(frozen=True)
class Sources:
    names: list[str]
    notes: list[str]  # On who is left out.


def count_people(study: Study) -> dict[str, int]:
    """Count the participants or annotators of each source that has any."""
    annotators = Annotator.objects.filter(campaign__study=study)
    people = people_of(study, *ANALYSABLE) if study.has(Feature.SURVEY) else annotators
    counts = dict(people.values_list("source").annotate(Count("pk")).order_by("source"))
    return {source: counts[source] for source in ANALYSABLE if source in counts}


def choose_sources(study: Study, publication: Publication) -> Sources:
    """Choose whose rows the dataset holds: one source's, unless the whole is asked for."""
    people = count_people(study)
    noun = "participant" if study.has(Feature.SURVEY) else "annotator"
    if publication.source and publication.source not in people:
        raise InputError(f"`{study.slug}` has no {publication.source} {noun}. Export it without a source.")
    revoked = study.participants.filter(consent_revoked=True)
    if publication.keep_personal and not publication.source:
        return Sources(list(people) or [Source.REAL.value], describe_revoked(revoked.count()))
    chosen = publication.source or _default_source(study, people)
    notes = [
        f"Left out, as the dataset holds {chosen} {noun}s only: {count(total, f'{source} {noun}')}."
        for source, total in people.items()
        if source != chosen
    ]
    return Sources([chosen], notes + describe_revoked(revoked.filter(source=chosen).count()))


def _default_source(study: Study, people: dict[str, int]) -> str:
    """Return the default report's source, if it has answers. The demo keeps its simulated dataset."""
    if study.is_demo and Source.SIMULATED in people:
        return Source.SIMULATED.value
    if not study.has(Feature.SURVEY):
        labelled = Annotator.objects.filter(campaign__study=study, reviews__labels__isnull=False)
        answered = set(labelled.values_list("source", flat=True).distinct())
    else:
        answered = set(count_raters(study))
    return next((source for source in PREFERRED if source in (answered or people)), Source.REAL.value)
