import pytest

from annotation.campaigns.managing import delete_campaign, delete_top_up, hand_over, top_up
from annotation.labelling.reviews import Entry, may_annotate, revoke, save_labels
from annotation.models import Annotator, Campaign, Frame, Label, Review, Sample
from evenhand.errors import InputError
from tests.annotation.campaigns.test_masking_check import append, campaign_command
from tests.annotation.labelling.sample_page import everywhere
from tests.annotation.test_views import address
from tests.annotation.workbooks.workbook_files import Book
from tests.annotation_factories import make_campaign, make_judged_audit

pytestmark = pytest.mark.django_db


@pytest.fixture
def study():
    return make_judged_audit(sample=8)


def state():
    return [
        list(Sample.objects.order_by("pk").values()),
        list(Annotator.objects.order_by("pk").values()),
        list(Review.objects.order_by("pk").values("pk", "annotator", "sample", "position", "token")),
        list(Label.objects.order_by("pk").values()),
    ]


def label(review):
    save_labels(review, {"framing": Entry(agreement="agree")})


def test_deleting_top_ups_leaves_the_campaign_and_its_probabilities_as_they_were(study):
    campaign = make_campaign(samples=4, overlap=2, study=study)
    label(Review.objects.first())
    drawn = state()
    top_up(campaign, samples=3)
    once = state()
    assert once[0][0]["inclusion_probability"] > drawn[0][0]["inclusion_probability"]
    append(" It was seen in Zorbek.")
    top_up(campaign, samples=4, annotators=2)
    with pytest.raises(InputError, match=r"Only the latest .* top-up 2"):
        delete_top_up(campaign, 1)
    delete_top_up(campaign, 2)
    assert state() == once and campaign.masking_checked_at
    with pytest.raises(InputError, match="Only the latest"):
        delete_top_up(campaign, 2)
    delete_top_up(campaign, 1)
    assert state() == drawn
    with pytest.raises(InputError, match="no top-up"):
        delete_top_up(campaign, 1)
    assert [new.name for new in top_up(campaign, samples=2, annotators=1)] == ["annotator-05"]


@pytest.mark.parametrize("use", ["sample", "catch sample", "hand-over"])
def test_a_top_up_that_is_in_use_stays(study, use):
    campaign = make_campaign(samples=4, study=study)
    (new,) = top_up(campaign, annotators=1)
    if use == "hand-over":
        revoke(new)
        hand_over(new)
    else:
        label(new.reviews.filter(sample__is_catch=use == "catch sample").first())
    before = state()
    with pytest.raises(InputError, match="cannot be deleted"):
        delete_top_up(campaign, 1)
    assert state() == before


@pytest.mark.slow
def test_a_page_or_workbook_of_a_deleted_sample_labels_no_other(study, client, tmp_path):
    campaign = make_campaign(samples=2, annotators=1, catch=0, study=study)
    top_up(campaign, samples=1)
    url = address(Review.objects.get(position=3))
    old = everywhere(client.get(url).text, agreement="agree")
    book = Book(campaign.annotators.get(), tmp_path / "book.xlsx")
    delete_top_up(campaign, 1)
    assert "not in your list" in client.post(url, old).text
    top_up(campaign, samples=1)
    assert "not for this sample" in client.post(url, old, follow=True).text
    assert not Label.objects.exists()
    assert "10 added" in book.write(book.rows[:10], agreement="A").send()
    with pytest.raises(InputError, match="sample was deleted"):
        book.write(book.rows, agreement="A").send()


def test_only_an_unused_campaign_is_deleted_and_its_names_are_not_given_again(study):
    used, spare = (make_campaign(samples=2, study=study) for _ in range(2))
    label(Review.objects.filter(annotator__campaign=used).first())
    with pytest.raises(InputError, match="has labels"):
        delete_campaign(used)
    stale = Campaign.objects.get(pk=spare.pk)
    delete_campaign(spare)
    assert (Campaign.objects.get(), Frame.objects.count(), Annotator.objects.count()) == (used, 1, 2)
    with pytest.raises(InputError, match="has been deleted"):
        top_up(stale, samples=1)
    third = make_campaign(samples=2, study=study)
    assert (third.number, third.annotators.earliest("pk").name) == (3, "annotator-05")
    assert all(map(may_annotate, Annotator.objects.all()))


def test_the_command_deletes_only_what_it_names_however_often_it_is_run(study):
    for _ in range(2):
        campaign_command("--samples=2", "--annotators=1")
    for number in (1, 2):
        assert f"top-up {number} " in campaign_command("--top-up", "--samples=1")
    assert "3 of scripted-judge" in campaign_command("--delete-top-up=2")
    for arguments, message in [
        (["--delete-top-up=2"], "Only the latest"),
        (["--delete"], "needs --number"),
        (["--delete", "--number=2", "--top-up"], "no other option"),
    ]:
        with pytest.raises(InputError, match=message):
            campaign_command(*arguments)
    assert "Deleted campaign 2" in campaign_command("--delete", "--number=2")
    with pytest.raises(InputError, match="no campaign 2"):
        campaign_command("--delete", "--number=2")
    assert Campaign.objects.get().number == 1
