"""Whose rows a dataset holds. Light enough for any page to import."""

from dataclasses import dataclass

from django.db.models import Count

from analysis.approval.sample import ANALYSABLE, count_raters
from analysis.formatting import count
from analysis.publishing.publication import Publication
from annotation.models import Annotator
from evenhand.errors import InputError
from evenhand.kinds import Feature
from evenhand.studies.models import Source, Study

PREFERRED = [Source.REAL.value, Source.SIMULATED.value, Source.PILOT.value]


@dataclass(frozen=True)
class Sources:
    names: list[str]
    notes: list[str]  # On who is left out.


def count_people(study: Study) -> dict[str, int]:
    """The participants or annotators of each source that has any."""
    annotators = Annotator.objects.filter(campaign__study=study)
    people = study.participants.all() if study.has(Feature.SURVEY) else annotators
    counts = dict(people.values_list("source").annotate(Count("pk")).order_by("source"))
    return {source: counts[source] for source in ANALYSABLE if source in counts}


def choose_sources(study: Study, publication: Publication) -> Sources:
    """One source, unless the whole is asked for."""
    people = count_people(study)
    noun = "participant" if study.has(Feature.SURVEY) else "annotator"
    if publication.source and publication.source not in people:
        raise InputError(f"`{study.slug}` has no {publication.source} {noun}. Export it without a source.")
    if publication.keep_personal and not publication.source:
        return Sources(list(people) or [Source.REAL.value], [])
    chosen = publication.source or _default_source(study, people)
    notes = [
        f"Left out, as the dataset holds {chosen} {noun}s only: {count(total, f'{source} {noun}')}."
        for source, total in people.items()
        if source != chosen
    ]
    return Sources([chosen], notes)


def _default_source(study: Study, people: dict[str, int]) -> str:
    """That of the default report, if it has any answers. The demo keeps its simulated dataset."""
    if study.is_demo and Source.SIMULATED in people:
        return Source.SIMULATED.value
    if not study.has(Feature.SURVEY):
        labelled = Annotator.objects.filter(campaign__study=study, reviews__labels__isnull=False)
        answered = set(labelled.values_list("source", flat=True).distinct())
    else:
        answered = set(count_raters(study))
    return next((source for source in PREFERRED if source in (answered or people)), Source.REAL.value)
