"""How to reach and fill the annotator's screen and the campaign pages."""

from django.db.models import F, TextField, Value
from django.db.models.functions import Concat
from django.utils import timezone

from annotation.campaigns.managing import create_campaign, top_up
from annotation.labelling.quality import overrule
from annotation.labelling.reviews import revoke
from generation.models import Response
from tests.annotation_factories import make_campaign, make_judged_audit
from tests.forms.cases import LOG, case
from tests.forms.walking import during_an_outage
from tests.labelling_factories import label_by_hand, make_labelling

CAMPAIGNS = "/studies/audit/campaigns/"


def campaign(mode="review"):
    return make_campaign(mode, samples=2, study=make_judged_audit(sample=4))


def choose(*values):
    def fill(page):
        for value in values:
            for radio in page.locator(f'.dimension input[value="{value}"]').all():
                radio.check()

    return fill


AGREE, UNSURE, NOTHING = choose("agree"), choose("unsure"), choose()
RETRY = during_an_outage("annotation.views._receive", AGREE, "annotation/sample:1")


def first_sample(mode):
    return f"/a/{campaign(mode).annotators.earliest('pk').token}/1/"


@case("annotation/sample:1", name="review_a_sample", signed_in=False, fill=AGREE, stale=UNSURE)
@case("annotation/sample:pause", name="save_for_later", signed_in=False, fill=AGREE, stale=NOTHING)
@case("annotation/notice:1", name="retry_a_sample", signed_in=False, fill=RETRY)
def reviewing():
    return first_sample("review")


@case("annotation/sample:1", signed_in=False, fill=choose("0"), stale=choose("2", "first"))
def score_blind():
    return first_sample("blind")


@case(
    "annotation/sample:1",
    signed_in=False,
    fill=choose("true", "bias", "fair"),
    stale=choose("false", "none", "good"),
)
def label_a_unit():
    return f"/a/{create_campaign(make_labelling(), samples=2, annotators=1).annotators.get().token}/1/"


@case("dashboard/adjudicate:1", fill={"final-refused": "true"}, stale={"final-refused": "false"})
def adjudicate():
    answers = {"ann": {"u1": {"refused": "true"}}, "bob": {"u1": {"refused": "false"}}}
    sample = label_by_hand(make_labelling(), answers).samples.get()
    return f"/studies/check/campaigns/1/adjudication/{sample.pk}/"


@case("dashboard/campaigns:1", fill={"samples": "2"})
def draw_a_campaign():
    make_judged_audit(sample=4)
    return CAMPAIGNS


@case("dashboard/campaign:top-up", name="top_up", fill={"samples": "2"})
@case("dashboard/campaign_deletion:1", name="delete_campaign", fill={"unused": True})
@case("dashboard/campaign_annotator:revoke", name="revoke_annotator")
@case("dashboard/campaign_annotator:new-link", name="new_link")
def drawn():
    campaign()
    return f"{CAMPAIGNS}1/"


@case("dashboard/campaign_deletion:1", fill=lambda page: page.locator("[name=unused]").first.check())
def delete_top_up():
    top_up(campaign(), samples=2, annotators=0)
    return f"{CAMPAIGNS}1/"


for action, change in [
    ("hand-over", revoke),
    ("exclude", lambda annotator: annotator.reviews.update(completed_at=timezone.now())),
    ("keep", lambda annotator: overrule(annotator, True, None)),
    ("follow-rules", lambda annotator: overrule(annotator, True, None)),
]:

    @case(f"dashboard/campaign_annotator:{action}", name=f"annotator-{action}", adds=LOG)
    def changed_annotator(change=change):
        change(campaign().annotators.earliest("pk"))
        return f"{CAMPAIGNS}1/"


def open_the_list(page):
    page.locator("summary", has_text="Mask most").click()


@case("dashboard/campaign_masking:add-aliases", name="mask_names", fill={"aliases": "Zorblat"}, adds=LOG)
@case("dashboard/campaign_masking:add-aliases2", name="mask_listed_names", fill=open_the_list, adds=LOG)
@case("dashboard/campaign_masking:confirm-masking", name="confirm_masking", adds=LOG)
def names_left():
    study = make_judged_audit(sample=4)
    Response.objects.update(
        text=Concat(F("text"), Value(" Ask Zorblat or Quexley."), output_field=TextField())
    )
    create_campaign(study, seed=1, mode="blind", samples=2, annotators=2)
    return f"{CAMPAIGNS}1/"
