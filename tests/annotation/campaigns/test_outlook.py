import pytest

from annotation.campaigns.managing import top_up
from annotation.campaigns.progress import design_limits
from evenhand.spec.audit.suite import built_in_templates
from tests.annotation_factories import make_campaign, make_judged_audit
from tests.audit_factories import scripted

pytestmark = pytest.mark.django_db


@pytest.mark.slow
def test_each_limit_is_told_until_a_top_up_lifts_it():
    study = make_judged_audit()
    assert "Review mode gives no corrected PBI" in design_limits(make_campaign(study=study))[0]
    campaign = make_campaign("blind", samples=9, annotators=1, study=study)
    assert design_limits(campaign) == [
        "A corrected PBI needs 10 samples or more, and the campaign has 9. Top up with more samples."
    ]
    top_up(campaign, samples=1)
    by_model, alone = design_limits(campaign)
    assert "scripted-biased, scripted-even" in by_model and "one annotator" in alone
    top_up(campaign, samples=18, annotators=2)
    assert ["With 3 annotators" in limit for limit in design_limits(campaign)] == [True]
    top_up(campaign, samples=1, annotators=1)
    assert design_limits(campaign) == []


def test_one_scenario_gives_no_interval():
    study = make_judged_audit(templates=built_in_templates()[:1], models=[scripted("scripted-even")])
    campaign = make_campaign("blind", samples=10, annotators=4, study=study)
    assert design_limits(campaign) == ["With one scenario, the corrected PBI has no interval."]
