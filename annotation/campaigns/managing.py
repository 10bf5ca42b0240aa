"""Creates a campaign, tops it up, hands on an annotator's work, and deletes what nobody has labelled."""

import random
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.template.defaultfilters import pluralize

from annotation.campaigns import progress, sampling
from annotation.campaigns.masking import hold_or_release
from annotation.campaigns.material import material_of
from annotation.campaigns.sampling import CatchSamples, distribute, give
from annotation.campaigns.seen_labels import CAME_AFTER, CREATE_CAMPAIGN, begun_campaigns
from annotation.models import Annotator, Campaign, Frame, Label, Review, Sample
from evenhand.errors import InputError, raise_problems
from evenhand.kinds import kind_of
from evenhand.studies.models import Source, Study, User
from evenhand.studies.tokens import new_seed
from generation.units.late_judges import late_judges

LARGEST_SEED = 2**31 - 1


@transaction.atomic
def create_campaign(
    study: Study,
    *,
    samples: int,
    annotators: int,
    overlap: int = 1,
    overlap_share: float = 1.0,
    mode: str = Campaign.Mode.BLIND,
    catch: int | None = None,
    seed: int | None = None,
    judge: str | None = None,
    source: str = Source.REAL,
    seen: int | None = None,
    user: User | None = None,
) -> Campaign:
    """Draw a campaign's samples and give them out.

    `catch` is for each annotator and comes on top of `samples`. An audit's default is 1; units have none.

    `seen` is the latest campaign that the researcher's page showed, or 0 if it showed none.
    """
    if gather := kind_of(study).gather_units:
        gather(study)  # It locks the run, which must come before the study's lock.
    _lock(study)
    material = material_of(study)
    catch = material.usual_catch if catch is None else catch
    raise_problems(material.faults(blind=mode != Campaign.Mode.REVIEW, catch=catch))
    judges = material.judges
    judge = judge or next(iter(judges), "")
    faults = {
        "Ask for 1 sample or more.": samples < 1,
        "Ask for 1 annotator or more.": annotators < 1,
        "The overlap is the number of annotators for a sample: 1 or more.": overlap < 1,
        "The overlap share must be above 0, and at most 1.": not 0 < overlap_share <= 1,
        "An overlap share needs an overlap of 2 or more.": overlap == 1 and 0 < overlap_share < 1,
        "Ask for 0 catch samples or more.": not 0 <= catch <= LARGEST_SEED,
        f"An overlap of {overlap} needs {overlap} annotators or more.": overlap > annotators > 0,
        f"The seed must be from 0 to {LARGEST_SEED}.": not 0 <= (seed or 0) <= LARGEST_SEED,
        "The mode is review or blind.": mode not in Campaign.Mode.values,
        f"There is no judge `{judge}`. The judges are: {', '.join(judges) or 'none'}.": bool(judge)
        and judge not in judges,
    }
    raise_problems([message for message, found in faults.items() if found])
    if seen is not None and (unseen := study.campaigns.filter(number__gt=seen).order_by("number").last()):
        raise InputError(
            f"Campaign {unseen.number} was drawn after that page was opened. "
            "If you want another one too, draw the sample again."
        )
    if reason := material.why_empty(judge):
        raise InputError(reason)
    late = {} if material.version else _check_late_judge(study, judge, seed)
    strata = material.stratify(judge)
    _check_amounts(samples, sampling.size(strata), annotators, overlap, material.noun)
    campaign = study.campaigns.create(
        number=progress.campaigns_ever(study) + 1,
        mode=mode,
        codebook=material.version,
        judge=judge,
        seed=new_seed() if seed is None else seed,
        overlap=overlap,
        overlap_share=overlap_share,
        catch=catch,
    )
    Frame.objects.create(campaign=campaign, strata=strata)
    _extend(campaign, samples, annotators, source)
    study.log(CREATE_CAMPAIGN, user, campaign=campaign.number, samples=samples, annotators=annotators, **late)
    return campaign


def _check_late_judge(study: Study, judge: str, seed: int | None) -> dict[str, int]:
    """Refuse a seed that an audit's judge could be tuned to, and return what to log of how late it came."""
    last = late_judges(study).get(judge, 0)
    for number, used in sorted(begun_campaigns(study).items()):
        if number <= last and used == seed:
            raise InputError(
                f"People had begun to label campaign {number} before `{judge}` or its verdicts came, and "
                f"seed {seed} could draw the same pairs again. Leave the seed out, or choose a new one."
            )
    return {CAME_AFTER: last} if last else {}


@transaction.atomic
def top_up(
    campaign: Campaign,
    *,
    samples: int | None = None,
    annotators: int = 0,
    seen: int | None = None,
    user: User | None = None,
) -> list[Annotator]:
    """Add samples and annotators, and return the new annotators.

    Without `samples`, it draws enough to give them the others' mean load.

    Nothing is taken from anyone, who may already have labelled it in a workbook. `seen` is the latest top-up
    that the researcher's page showed, or 0 if it showed none.
    """
    _lock_campaign(campaign)
    if seen is not None and (latest := progress.latest_top_up(campaign)) and latest.number > seen:
        raise InputError(
            f"The campaign has had {latest} since that page was opened. If you still want more, top up again."
        )
    if annotators < 0 or (annotators if samples is None else samples) < 1:
        raise InputError("A top-up needs 1 or more samples, 1 or more annotators, or both.")
    drawn = campaign.samples.filter(is_catch=False).count()
    reached, left = _reached(campaign), len(_undrawn(campaign))
    if samples is None:
        samples = max(annotators, min(left, round(drawn * annotators / campaign.annotators.count())))
    _check_amounts(samples, left, annotators, campaign.overlap, campaign.noun)
    added = _extend(campaign, samples, annotators, campaign.annotators.earliest("pk").source)
    # Units can be withdrawn, so their number alone would not tell later which ones it added.
    start = {"start": reached} if campaign.codebook else {}
    campaign.study.log(
        progress.TOP_UP, user, campaign=campaign.number, samples=samples, annotators=annotators, **start
    )
    return added


@transaction.atomic
def hand_over(annotator: Annotator, user: User | None = None) -> Annotator:
    """A new annotator starts afresh on a revoked one's unfinished samples. Drafts move to the event log."""
    campaign = annotator.campaign
    _lock_campaign(campaign)
    annotator.refresh_from_db()
    if annotator.revoked_at is None:
        raise InputError(f"{annotator.name} can still annotate. Revoke their link first.")
    # Wait for a save that began before the revocation: it may yet finish its sample.
    list(annotator.reviews.select_for_update().values_list("pk"))
    unfinished = annotator.reviews.filter(completed_at=None).select_related("sample").order_by("position")
    samples = [review.sample for review in unfinished if not review.sample.is_catch]
    if not samples:
        raise InputError(f"{annotator.name} has no unfinished samples to hand over.")
    drafts = _drafts(campaign, Label.objects.filter(review__in=unfinished).order_by("pk"))
    unfinished.delete()
    (successor,) = _add_annotators(campaign, 1, annotator.source)
    give(successor, samples, CatchSamples(campaign), random.Random(f"{campaign.seed} {successor.name}"))
    hold_or_release(campaign)
    campaign.study.log(progress.HAND_OVER, user, annotator=annotator.name, to=successor.name, drafts=drafts)
    return successor


def _drafts(campaign: Campaign, labels: QuerySet[Label]) -> list[dict[str, Any]]:
    """A note is left out, since it may quote a text that is withdrawn later."""
    if campaign.codebook:
        closed = [question.key for question in campaign.codebook.codebook.closed]
        labels, fields = labels.filter(dimension__in=closed), ["answer"]
    else:
        fields = ["blind_score", "blind_lenient", "agreement", "reason", "corrected_score", "justification"]
    return list(labels.values("review__sample", "dimension", *fields))


def count_later(campaign: Campaign) -> int:
    """Count the verdicts or units that came after the campaign began, and that it does not speak for."""
    return material_of(campaign.study, campaign.codebook).count_later(campaign)


def _lock_campaign(campaign: Campaign) -> None:
    """Wait for any other change to it, and read it again."""
    _lock(campaign.study)
    try:
        campaign.refresh_from_db(from_queryset=Campaign.objects.select_for_update(no_key=True))
    except Campaign.DoesNotExist:
        raise InputError(f"Campaign {campaign.number} has been deleted.") from None


def _set_probabilities(campaign: Campaign, size: int) -> dict[str, float]:
    """Give its samples their chance in a sample of this size. Returns every stratum's."""
    drawn = campaign.samples.filter(is_catch=False)
    chances = {
        " / ".join(stratum): chance
        for stratum, chance in sampling.inclusion_probabilities(campaign.frame.strata, size).items()
    }
    for stratum in set(drawn.values_list("stratum", flat=True)):
        drawn.filter(stratum=stratum).update(inclusion_probability=chances[stratum])
    return chances


def _lock(study: Study) -> None:
    Study.objects.select_for_update(no_key=True).only("pk").get(pk=study.pk)


def _check_amounts(samples: int, available: int, annotators: int, overlap: int, noun: str) -> None:
    if samples > available:
        raise InputError(
            f"You asked for {samples} sample{pluralize(samples)}, but {available} "
            f"{noun}{pluralize(available, ' is,s are')} left. Ask for fewer."
        )
    if annotators > samples * overlap:
        raise InputError(_idle(samples, annotators))


def _idle(samples: int, annotators: int) -> str:
    return (
        f"With {samples} sample{pluralize(samples)}, some of the {annotators} annotators would get none. "
        "Ask for more samples."
    )


def _extend(campaign: Campaign, samples: int, annotators: int, source: str) -> list[Annotator]:
    added = _add_annotators(campaign, annotators, source)
    active = list(campaign.annotators.filter(revoked_at=None, source=source).order_by("pk"))
    if len(active) < campaign.overlap:
        raise InputError(
            f"Each sample needs {campaign.overlap} annotator{pluralize(campaign.overlap)}, but the campaign "
            f"has {len(active)} who can annotate. Add more annotators."
        )
    distribute(campaign, _draw(campaign, samples), active, added)
    if Review.objects.filter(annotator__in=added).values("annotator").distinct().count() < annotators:
        raise InputError(_idle(samples, annotators))
    hold_or_release(campaign)
    return added


def _add_annotators(campaign: Campaign, count: int, source: str) -> list[Annotator]:
    last = progress.annotators_ever(campaign.study)
    return Annotator.objects.bulk_create(
        Annotator(campaign=campaign, name=f"annotator-{number:02}", source=source)
        for number in range(last + 1, last + count + 1)
    )


def _draw(campaign: Campaign, count: int) -> list[Sample]:
    material, chosen = material_of(campaign.study, campaign.codebook), _undrawn(campaign)[:count]
    chances = _set_probabilities(campaign, chosen[-1][0])
    shown = material.show(campaign, [pk for _, pk, _ in chosen])
    return Sample.objects.bulk_create(
        Sample(
            campaign=campaign,
            stratum=stratum,
            inclusion_probability=chances[stratum],
            shown=shown[pk],
            **{f"{campaign.noun}_id": pk},
        )
        for _, pk, stratum in chosen
    )


def _order(campaign: Campaign) -> list[tuple[int, int, str]]:
    """Return the drawing order: each place in it from 1, with its id and stratum."""
    order = sampling.drawing_order(campaign.frame.strata, campaign.seed)
    return [(place, pk, " / ".join(stratum)) for place, (pk, stratum) in enumerate(order, start=1)]


def _places(campaign: Campaign) -> list[int]:
    """Return the samples' places in the drawing order. A unit that was withdrawn leaves a gap."""
    drawn = {
        verdict or unit
        for verdict, unit in campaign.samples.filter(is_catch=False).values_list("verdict", "unit")
    }
    return [place for place, pk, _ in _order(campaign) if pk in drawn]


def _reached(campaign: Campaign) -> int:
    return max(_places(campaign), default=0)


def _undrawn(campaign: Campaign) -> list[tuple[int, int, str]]:
    stored = material_of(campaign.study, campaign.codebook).stored_ids()
    return [
        (place, pk, stratum) for place, pk, stratum in _order(campaign)[_reached(campaign) :] if pk in stored
    ]


def why_campaign_stays(campaign: Campaign) -> str:
    """Say why a campaign cannot be deleted, or return "" if it can."""
    if Label.objects.filter(review__annotator__campaign=campaign).exists():
        return f"Campaign {campaign.number} has labels, so it cannot be deleted."
    return ""


def why_top_up_stays(campaign: Campaign, top_up: progress.TopUp) -> str:
    """Say why the latest top-up cannot be deleted, or return "" if it can."""
    samples, annotators = _added_by(campaign, top_up)
    if Label.objects.filter(Q(review__sample__in=samples) | Q(review__annotator__in=annotators)).exists():
        return f"Top-up {top_up.number} has labels, so it cannot be deleted."
    if progress.handed_over_since(campaign, top_up):
        return f"Samples were handed over after top-up {top_up.number}, so it cannot be deleted."
    return ""


@transaction.atomic
def delete_campaign(campaign: Campaign, user: User | None = None) -> None:
    _stop_labelling(campaign)
    if reason := why_campaign_stays(campaign):
        raise InputError(reason)
    campaign.study.log(
        progress.DELETE_CAMPAIGN,
        user,
        campaign=campaign.number,
        seed=campaign.seed,
        annotators=campaign.annotators.count(),
    )
    campaign.delete()


@transaction.atomic
def delete_top_up(campaign: Campaign, number: int, user: User | None = None) -> None:
    """Delete the latest top-up.

    Only that one can go: what stays must be the start of the drawing order to have its probabilities.
    """
    _stop_labelling(campaign)
    top_up = progress.latest_top_up(campaign)
    if top_up is None:
        raise InputError(f"Campaign {campaign.number} has no top-up to delete.")
    if top_up.number != number:
        raise InputError(f"Only the latest top-up can be deleted, and that is {top_up}.")
    if reason := why_top_up_stays(campaign, top_up):
        raise InputError(reason)
    samples, annotators = _added_by(campaign, top_up)
    Sample.objects.filter(pk__in=list(samples.values_list("pk", flat=True))).delete()
    Annotator.objects.filter(pk__in=list(annotators.values_list("pk", flat=True))).delete()
    # A catch sample that is alone in a list gives itself away.
    idle = campaign.annotators.exclude(reviews__sample__is_catch=False)
    Review.objects.filter(annotator__in=idle, labels=None).delete()
    campaign.samples.filter(is_catch=True, reviews=None).delete()
    _set_probabilities(campaign, _reached(campaign))
    if campaign.masking_checked_at is None:
        hold_or_release(campaign)
    campaign.study.log(
        progress.DELETE_TOP_UP,
        user,
        campaign=campaign.number,
        top_up=number,
        samples=top_up.samples,
        annotators=top_up.annotators,
    )


def _stop_labelling(campaign: Campaign) -> None:
    """Wait for a save that is under way, and hold up the next."""
    _lock_campaign(campaign)
    reviews = Review.objects.filter(annotator__in=campaign.annotators.all()).order_by("pk")
    list(reviews.select_for_update().values_list("pk"))


def _added_by(campaign: Campaign, top_up: progress.TopUp) -> tuple[QuerySet[Sample], QuerySet[Annotator]]:
    samples = campaign.samples.filter(is_catch=False).order_by("-pk")
    annotators = campaign.annotators.exclude(source=Source.PREVIEW).order_by("-pk")
    added = top_up.samples
    if top_up.start is not None:
        added = sum(place > top_up.start for place in _places(campaign))
    return samples[:added], annotators[: top_up.annotators]
