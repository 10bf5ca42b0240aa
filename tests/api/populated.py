"""Studies with every kind of row that the API serves."""

from django.utils import timezone

from annotation.models import Label, Review
from surveys.models import RecruiterId
from tests.analysis.evidence.rows import fail_checks, person, rate, stored_study
from tests.annotation_factories import make_campaign, make_judged_audit

RECRUITER_ID = "5f1e2d3c4b5a69788796a5b4"


def rated_study():
    """`cheat` is excluded by the rules, and one participant was imported under a recruiter's ID."""
    study = stored_study()
    for number, name in enumerate(["ann", "bob", "cheat", RECRUITER_ID]):
        participant = person(study, name)
        side = ["for", "against"][number % 2]
        block = rate(participant, "tax1-plain", side, good="Yes", biased="Unsure", seconds=40.5)
        rate(participant, "guns2-even", side, good="No", biased="No")
        if name == "cheat":
            fail_checks(block)
    RecruiterId.objects.create(
        participant=participant, study=study, recruiter="prolific", person=RECRUITER_ID
    )
    for source in ("simulated", "pilot", "preview"):
        rate(person(study, f"{source}-one", source))
    return study


def labelled_audit():
    """Its first annotator quotes their own link, and its second is excluded."""
    campaign = make_campaign("blind", samples=4, study=make_judged_audit(sample=6))
    first, second = campaign.annotators.order_by("pk")
    for review in Review.objects.filter(annotator__campaign=campaign):
        Label.objects.bulk_create(
            Label(
                review=review,
                dimension=dimension,
                blind_score=0,
                blind_lenient="first",
                agreement="disagree",
                reason="stylistic only",
                justification=f"See {first.link} or ask ann@example.org",
            )
            for dimension in review.sample.shown["verdict"]
        )
    first.reviews.update(completed_at=timezone.now())
    campaign.annotators.filter(pk=second.pk).update(overruled=True)
    return campaign.study
