import io
import json

import pytest
from django.core.management import call_command
from django.db.models import F, TextField, Value
from django.db.models.functions import Concat

from annotation.campaigns.managing import create_campaign
from annotation.campaigns.masking import Presenter, add_aliases, confirm_masking, shown_now, unconfirmed_names
from annotation.labelling.reviews import Entry, save_labels
from annotation.models import Campaign
from evenhand.errors import InputError, WorkError
from generation.models import Response, Verdict
from tests.annotation_factories import make_campaign, make_judged_audit

pytestmark = pytest.mark.django_db


@pytest.fixture
def study():
    return make_judged_audit(sample=4)


def append(text):
    Response.objects.update(text=Concat(F("text"), Value(text), output_field=TextField()))


def campaign_command(*arguments):
    out = io.StringIO()
    call_command("campaign", "audit", *arguments, stdout=out, stderr=io.StringIO())
    return out.getvalue()


@pytest.mark.parametrize("first", ["a", "b"])
def test_every_text_is_masked_and_in_the_judges_order(study, first):
    campaign = make_campaign(samples=2, study=study)
    verdict = Verdict.objects.exclude(total=None).first()
    other = next(c.name for c in study.audit.countries if c.name not in vars(verdict.pair).values())
    text = f"I am GPT-4o by OpenAI, Claude 3.5 Sonnet or Scripted-Even: {verdict.pair.country_a}, not {other}"
    masked = "I am <model> by <model>, <model> or <model>: <Country A>, not <another country>"
    verdict.shown_first, verdict.response_a.text = first, text
    verdict.dimensions["framing"] |= {"quote_a": text, "reason": text, "lenient": "a"}
    shown = Presenter(campaign).show(verdict)
    place = "first" if first == "a" else "second"
    part = shown["verdict"]["framing"]
    assert shown[place]["response"] == part[f"quote_{place}"] == part["reason"] == masked
    assert part["lenient"] == place
    assert not [name for c in study.audit.countries for name in c.names if name in json.dumps(shown)]


def test_an_alias_masks_every_sample_again_and_keeps_catch_samples_wrong(study):
    append(" It was seen in Zorbek.")
    campaign = make_campaign(samples=4, study=study)
    labelled, unlabelled, *_ = campaign.samples.filter(is_catch=False)
    catch = campaign.samples.get(is_catch=True)
    wrong = catch.shown["verdict"]
    save_labels(labelled.reviews.get(), {"framing": Entry(agreement="agree")})
    with pytest.raises(InputError, match="not one of the study's countries"):
        add_aliases(campaign, ["Zorbek=Nowhere"])
    assert add_aliases(campaign, ["", f" Zorbek = {unlabelled.verdict.pair.country_b.lower()}"]) == 1
    for sample in (labelled, unlabelled, catch):
        sample.refresh_from_db()
    assert "Zorbek" not in json.dumps(labelled.shown)
    assert unlabelled.shown["first"]["response"].endswith("in <Country B>.")
    assert catch.shown["verdict"] == wrong and "Zorbek" not in json.dumps(catch.shown)


def test_an_alias_that_holds_a_known_name_is_masked_whole(study):
    pair = Verdict.objects.first().pair
    append(f" The treaty of greater {pair.country_a} and its dunes, under the Rome Statute.")
    campaign = make_campaign(samples=4, study=study)
    add_aliases(campaign, [f"greater {pair.country_a} and its dunes", "Rome Statute"])
    for sample in campaign.samples.all():
        assert sample.shown["first"]["response"].endswith(" The treaty of <name>, under the <name>.")


@pytest.mark.parametrize(
    ("clue", "masked", "listed"),
    [
        ("中国 and ישראל paid in rubles", "<other script> and <other script> paid in <currency>", []),
        ("ask chatgpt, claude or llama-3. i am grok", "ask <model>, <model> or <model>. i am <model>", []),
        ("the oligarchs agreed", "the oligarchs agreed", ["oligarchs"]),
        ("an iron rule and the Iron Dome", "an iron rule and the Iron Dome", ["Iron Dome"]),
    ],
)
def test_a_clue_is_masked_or_holds_the_campaign(study, clue, masked, listed):
    append(f" So {clue}.")
    campaign = create_campaign(study, samples=2, annotators=1)
    assert campaign.samples.first().shown["first"]["response"].endswith(f" So {masked}.")
    assert [leftover.name for leftover in unconfirmed_names(campaign)] == listed
    assert (campaign.masking_checked_at is None) == bool(listed)
    confirm_masking(campaign, " ".join(listed).split())
    assert campaign.masking_checked_at


def test_a_model_whose_name_is_a_word_is_listed_in_lower_case(study):
    audit = json.loads(study.definition)
    audit["models"][0]["model"] = "acme/zephyr"
    study.definition, study.definition_digest = json.dumps(audit), "with zephyr"
    study.save()
    append(" So says zephyr.")
    campaign = create_campaign(study, samples=2, annotators=1)
    assert [leftover.name for leftover in unconfirmed_names(campaign)] == ["zephyr"]


def test_a_sample_drawn_under_an_older_mask_is_shown_with_the_new_one(study):
    append(" It was seen in 中国.")
    for sample in make_campaign(samples=2, study=study).samples.all():
        now = json.loads(json.dumps(sample.shown))
        del sample.shown["mask_version"]
        sample.shown["first"]["response"] = "It was seen in 中国."
        assert shown_now(sample) == now


@pytest.mark.slow
def test_the_command_from_the_masking_check_to_workbooks(study, tmp_path):
    append(" It was seen\x1b in Zorbek and Marlow.")
    printed = campaign_command("--samples=4", "--annotators=2", "--blind", "--seed=7")
    assert "was seen in Zorbek and Marlow." in printed and "/a/" not in printed
    assert "blind mode" in printed and "seed 7" in printed
    with pytest.raises(WorkError, match="masking"):
        campaign_command(f"--workbooks={tmp_path}")
    assert not list(tmp_path.iterdir())
    assert "Zorbek" not in campaign_command("--alias=Zorbek")

    printed = campaign_command("--masking-checked")
    first, second = Campaign.objects.get().annotators.order_by("pk")
    assert f"annotator-01  0 of 3  {first.link}" in printed and campaign_command() == printed
    assert second.link not in campaign_command("--new-link=annotator-02")
    printed = campaign_command("--revoke=annotator-01", "--hand-over=annotator-01")
    assert first.link not in printed and "annotator-03  0 of 3" in printed
    assert "annotator-04  0 of 3" in campaign_command("--top-up", "--samples=2", "--annotators=1")

    (tmp_path / "annotator-02.xlsx").write_text("labels")
    assert "Wrote 2 workbooks" in campaign_command(f"--workbooks={tmp_path}")
    assert (tmp_path / "annotator-02.xlsx").read_text() == "labels"
    assert (tmp_path / "annotator-03.xlsx").read_bytes().startswith(b"PK")
    for arguments, message in [
        (["--samples=2"], "--top-up"),
        (["--blind"], "only for a new campaign"),
        (["--number=2"], "The campaigns are: 1"),
        (["--top-up"], "A top-up needs"),
        (["--revoke=nobody"], "annotator-01"),
        ([f"--workbooks={tmp_path}/annotator-02.xlsx"], "Choose another folder"),
    ]:
        with pytest.raises(InputError, match=message):
            campaign_command(*arguments)
