"""The dataset of an approval study: tidy tables under pseudonyms, and its definition."""

from functools import cache
from pathlib import Path

from analysis.approval import tidy
from analysis.approval.judges import judge_ratings, text_reviews
from analysis.approval.sample import simulation_notes
from analysis.approval.screening import Screened, screen_study
from analysis.dataset import Chunks, attempts
from analysis.publishing.publication import Publication
from analysis.publishing.sources import choose_sources
from analysis.publishing.writing import Dataset, write_dataset
from evenhand.studies.models import Source, Study


def export_study(
    study: Study, folder: Path, format: str = "csv", publication: Publication | None = None
) -> Dataset:
    publication = publication or Publication()
    sources = choose_sources(study, publication)
    tables = _screened_tables(study, sources.names)
    tables |= {
        table.__name__: table(study, sources.names) for table in [*tidy.PARTICIPANT_TABLES, text_reviews]
    }
    tables |= {"stimuli": tidy.stimuli(study), "attempts": attempts(study, sources.names)}
    tables["judge_ratings"] = judge_ratings(study)
    notes = simulation_notes(study, participants=Source.SIMULATED in sources.names)
    return write_dataset(study, tables, folder, format, publication, sources, notes)


def _screened_tables(study: Study, sources: list[str]) -> dict[str, Chunks]:
    """Generators, so that the screening reads the same moment of a live survey as the other tables."""

    @cache
    def by_source() -> list[Screened]:
        return [screen_study(study, source) for source in sources]

    def ratings() -> Chunks:
        excluded = {name for screened in by_source() for name in screened.excluded}
        yield from tidy.ratings(study, sources, excluded)

    def exclusions() -> Chunks:
        yield from (screened.decisions for screened in by_source())

    def flags() -> Chunks:
        yield from (screened.flags for screened in by_source())

    return {"ratings": ratings(), "exclusions": exclusions(), "flags": flags()}
