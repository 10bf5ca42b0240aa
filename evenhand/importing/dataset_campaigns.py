"""Stores the validation campaigns of an audit's export, with their annotators and labels."""

from collections import Counter
from datetime import datetime
from typing import Any

from django.db import DataError, IntegrityError
from django.utils import timezone

from analysis.evidence.campaigns import CAMPAIGNS, REVIEWS, SAMPLES
from analysis.evidence.labels import ANNOTATORS, LABELS
from analysis.evidence.sample import ANALYSABLE
from annotation.campaigns.masking import PLACES, WITH_TEXTS, Presenter, first_shown
from annotation.campaigns.progress import DELETE_TOP_UP, TOP_UP
from annotation.campaigns.sampling import relabel
from annotation.campaigns.seen_labels import CAME_AFTER, CREATE_CAMPAIGN, begun_campaigns, came_after
from annotation.models import Annotator, Campaign, Frame, Label, Review, Sample
from evenhand.errors import InputError
from evenhand.importing.dataset_files import Dataset, ExportedTable
from evenhand.studies.models import Source, Study
from generation.models import Verdict
from generation.units.late_judges import add_late_judges

Row = dict[str, Any]


def store_campaigns(study: Study, dataset: Dataset, *, simulated: bool) -> list[str]:
    """Store the campaigns that the study lacks. Their annotators get new links."""
    labels = dataset.stored_table(LABELS, "campaign annotator sample")
    if not dataset.has(CAMPAIGNS.name):
        older = "Warning: the labels were left out, as this export does not say how they were sampled."
        return [f"{older} Export the study again with this version."] if len(labels) else []
    table = dataset.stored_table(CAMPAIGNS, "frame top_ups", newer=CAME_AFTER)
    try:
        added = [
            ExportedCampaign(study, dataset, row["number"], simulated=simulated).store(row)
            for row in _rows(table, "frame", "top_ups", CAME_AFTER)
            if not _is_stored(study, row, labels)
        ]
    except (KeyError, TypeError, AttributeError, ValueError, IntegrityError, DataError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"The tables of campaigns, samples, reviews and labels in {dataset.folder} do not fit together. "
            "Export again."
        ) from error
    if added:
        _keep_judges_late(study)
    counts = f"{len(added):,} added with {sum(added):,} labels, {len(table) - len(added):,} already there"
    return [f"Campaigns: {counts}."] if len(table) else []


def _keep_judges_late(study: Study) -> None:
    """An export says when a judge came only on its campaigns, so one without any is taken to be late."""
    marks, last = came_after(study), max(begun_campaigns(study), default=0)
    latest = dict(study.campaigns.order_by("number").values_list("judge", "number"))
    names = [judge.name for judge in study.audit.judges]
    add_late_judges(study, {name: marks.get(latest[name], 0) if name in latest else last for name in names})


def _is_stored(study: Study, row: Row, labels: ExportedTable) -> bool:
    if not (campaign := study.campaigns.filter(number=row["number"]).first()):
        return False
    answers = ("dimension", "blind_score", "agreement", "reason", "corrected_score")
    ours = Label.objects.filter(review__annotator__campaign=campaign)
    theirs = zip(*map(labels.values, ("campaign", "annotator", *answers)), strict=True)
    unknown = Counter(theirs_row[1:] for theirs_row in theirs if theirs_row[0] == campaign.number)
    unknown -= Counter(ours.values_list("review__annotator__name", *answers))
    if campaign.seed != row["seed"] or unknown:
        raise InputError(
            f"`{study.slug}` has a campaign {campaign.number} that differs from the export's. "
            "Import into a new --study."
        )
    return True


def _rows(table: ExportedTable, *more: str) -> list[Row]:
    """Give each row the fields of the table's own model, and these further columns."""
    columns = {field: table.values(name) for name, field in table.declared.own_fields.items()}
    columns |= {name: table.values(name) for name in more}
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


class ExportedCampaign:
    """Stores one campaign. Each step stores one table, and needs the rows of the steps before it."""

    def __init__(self, study: Study, dataset: Dataset, number: int, *, simulated: bool) -> None:
        self.study, self.dataset, self.number, self.simulated = study, dataset, number, simulated

    def store(self, row: Row) -> int:
        """Return how many labels it has."""
        frame, top_ups, last = row.pop("frame"), row.pop("top_ups"), row.pop(CAME_AFTER)
        campaign = self.study.campaigns.create(**row | {"aliases": row["aliases"] or {}})
        verdicts = Verdict.objects.filter(Verdict.GIVEN, study=self.study, judge=campaign.judge)
        ids = dict(verdicts.values_list("key", "pk"))
        Frame.objects.create(campaign=campaign, strata=relabel(frame, ids))
        for event in top_ups:  # The report allows for each look at the result before a top-up.
            action, at = event.pop("action"), datetime.fromisoformat(event.pop("at"))
            if action in (TOP_UP, DELETE_TOP_UP):
                self.study.events.create(action=action, created_at=at, details=event)
        if last:
            details = {"campaign": campaign.number, CAME_AFTER: last}
            self.study.events.create(action=CREATE_CAMPAIGN, created_at=campaign.created_at, details=details)
        samples = self._samples(campaign, ids)
        return self._labels(self._reviews(self._annotators(campaign), samples))

    def _own(self, declared: Any, *more: str) -> list[Row]:
        table = self.dataset.stored_table(declared, " ".join(["campaign", *more]))
        return [row for row in _rows(table, "campaign", *more) if row.pop("campaign") == self.number]

    def _samples(self, campaign: Campaign, ids: dict[str, int]) -> dict[int, Sample]:
        rows, presenter = self._own(SAMPLES, "verdict", "shown_scores"), Presenter(campaign)
        verdicts = Verdict.objects.select_related(*WITH_TEXTS).in_bulk([ids[row["verdict"]] for row in rows])
        samples = {}
        for row in rows:
            number, verdict, scores = (
                row.pop("pk"),
                verdicts[ids[row.pop("verdict")]],
                row.pop("shown_scores"),
            )
            sample = Sample(campaign=campaign, verdict=verdict, shown={"verdict": scores}, **row)
            sample.shown, samples[number] = presenter.show_again(sample), sample
        Sample.objects.bulk_create(samples.values())
        return samples

    def _annotators(self, campaign: Campaign) -> dict[str, Annotator]:
        annotators = {}
        for row in self._own(ANNOTATORS, "revoked"):
            source = Source.SIMULATED if self.simulated else ANALYSABLE[ANALYSABLE.index(row["source"])]
            revoked_at = timezone.now() if row.pop("revoked") else None
            annotators[row["name"]] = campaign.annotators.create(
                **row | {"source": source, "revoked_at": revoked_at}
            )
        return annotators

    def _reviews(
        self, annotators: dict[str, Annotator], samples: dict[int, Sample]
    ) -> dict[tuple[str, int], Review]:
        reviews = {}
        for row in self._own(REVIEWS, "annotator", "sample"):
            name, number = row.pop("annotator"), row.pop("sample")
            reviews[name, number] = Review(annotator=annotators[name], sample=samples[number], **row)
        Review.objects.bulk_create(reviews.values())
        return reviews

    def _labels(self, reviews: dict[tuple[str, int], Review]) -> int:
        labels = []
        for row in self._own(LABELS, "annotator", "sample"):
            review = reviews[row.pop("annotator"), row.pop("sample")]
            # The export names a version, and a label the place in which it was shown.
            verdict = review.sample.verdict
            assert verdict
            versions = "ab" if first_shown(verdict.shown_first, verdict.key) == "a" else "ba"
            place = dict(zip(versions, PLACES, strict=True)).get(row["blind_lenient"], row["blind_lenient"])
            labels.append(Label(review=review, **row | {"blind_lenient": place}))
        return len(Label.objects.bulk_create(labels))
