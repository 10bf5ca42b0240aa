"""Works out which of people's labels a judge could have been tuned to, so that they do not vouch for it."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet

from annotation.models import Annotator, Campaign, Label, Sample
from evenhand.studies.models import Source, Study
from generation.models import CodebookVersion, Verdict
from generation.units.judging import counted_labels
from generation.units.late_judges import late_judges
from generation.units.storing import unit_settings

CREATE_CAMPAIGN, WRITE_WORKBOOK = "create campaign", "write workbook"
CAME_AFTER = "judge_came_after"


@dataclass(frozen=True)
class Seen:
    campaigns: frozenset[int] = frozenset()  # Their numbers. They cannot check the judge at all.
    units: frozenset[str] = frozenset()  # The keys of those that the other campaigns drew again.


def record_workbook(annotator: Annotator) -> None:
    """Log only a campaign's first, since every event makes the study's reports out of date."""
    campaign = annotator.campaign
    if annotator.source == Source.REAL and campaign.number not in _seeds_of_workbooks(campaign.study):
        campaign.study.log(WRITE_WORKBOOK, campaign=campaign.number, seed=campaign.seed)


def _seeds_of_workbooks(study: Study) -> dict[int, int]:
    events = study.events.filter(action=WRITE_WORKBOOK).values_list("details", flat=True)
    return {details["campaign"]: details["seed"] for details in events}


def _begun_samples(study: Study) -> QuerySet[Sample]:
    """A workbook can be read before it is imported, so its campaign has begun once it is written."""
    labelled = Label.objects.filter(
        review__annotator__campaign__study=study, review__annotator__source=Source.REAL
    )
    return Sample.objects.filter(
        Q(pk__in=labelled.values("review__sample")) | Q(campaign__number__in=_seeds_of_workbooks(study)),
        campaign__study=study,
    )


def begun_campaigns(study: Study) -> dict[int, int]:
    """Return the seed of each campaign whose labels a researcher may have seen, even a deleted one."""
    stored = _begun_samples(study).values_list("campaign__number", "campaign__seed").distinct()
    return _seeds_of_workbooks(study) | dict(stored)


def judges_of_labelled_pairs(study: Study, keys: Collection[str]) -> set[str]:
    """Name the judges of those of these verdicts whose responses people have begun to label."""
    same = _begun_samples(study).filter(verdict__pair=OuterRef("pair"), verdict__model=OuterRef("model"))
    verdicts = Verdict.objects.filter(Exists(same), study=study, variant=Verdict.Variant.MAIN)
    return {judge for key, judge in verdicts.values_list("key", "judge") if key in keys}


def came_after(study: Study) -> dict[int, int]:
    """Return for each audit campaign of a late judge the last campaign that had begun when the judge came."""
    events = study.events.filter(action=CREATE_CAMPAIGN).values_list("details", flat=True)
    return {details["campaign"]: details[CAME_AFTER] for details in events if CAME_AFTER in details}


def seen_pairs(campaign: Campaign) -> frozenset[tuple[str, str]]:
    """Return the pairs, each with its model, whose labels an audit campaign's judge could be tuned to."""
    if not (last := came_after(campaign.study).get(campaign.number)):
        return frozenset()
    earlier = _begun_samples(campaign.study).filter(campaign__number__lte=last)
    # A verdict that people have had cannot change, so a judge's own campaigns taught it nothing.
    of_others = earlier.exclude(campaign__judge=campaign.judge)
    return frozenset(of_others.values_list("verdict__pair__key", "verdict__model"))


def seen_by_judges(study: Study, version: CodebookVersion) -> dict[str, Seen]:
    """Say what each judge could have seen of this version's checks. A judge that saw none is left out."""
    if not (seeds := dict(version.campaigns.values_list("number", "seed"))):
        return {}
    since, begun, samples = late_judges(study), begun_campaigns(study), _begun_samples(study)
    of_earlier_versions, found = samples.filter(campaign__number__lt=min(seeds)), {}
    for judge in (each.name for each in unit_settings(study).labellers):
        last = max(since.get(judge, 0), _last_relabelled(judge, version, of_earlier_versions))
        # The same seed draws the same units again, which is no random sample of this judge's labels.
        used = {seed for number, seed in begun.items() if number <= last}
        campaigns = frozenset(number for number, seed in seeds.items() if number <= last or seed in used)
        again = Sample.objects.filter(
            campaign__codebook=version, unit__in=samples.filter(campaign__number__lte=last).values("unit")
        ).exclude(campaign__number__in=campaigns)
        if (seen := Seen(campaigns, frozenset(again.values_list("unit__key", flat=True)))) != Seen():
            found[judge] = seen
    return found


def _last_relabelled(judge: str, version: CodebookVersion, samples: QuerySet[Sample]) -> int:
    """Return the last campaign among `samples` whose units the judge labels otherwise now, or 0.

    A new codebook is a new prompt for a called judge, and lets imported labels be edited.
    """

    def answers(under: CodebookVersion | None, number: int) -> dict[int, list[str]]:
        units = samples.filter(campaign__number=number).values("unit")
        labels = counted_labels(version.study, under).filter(judge=judge, unit__in=units)
        # Without the questions' keys, since a new key alone changes no label.
        rows = labels.values_list("unit", "answers")
        return {unit: sorted(map(str, (given or {}).values())) for unit, given in rows}

    for campaign in version.study.campaigns.filter(pk__in=samples.values("campaign")).order_by("-number"):
        if answers(campaign.codebook, campaign.number) != answers(version, campaign.number):
            return campaign.number
    return 0
