import pytest

from evenhand.studies.accounts.sign_in import administrator
from evenhand.studies.models import AllowedEndpoint, Study
from tests.audit_factories import make_audit
from tests.dashboard.design.design_forms import submit

DESIGN = "/studies/audit/design/"


@pytest.fixture
def owner(db, client):
    AllowedEndpoint.objects.create(base_url="http://scripted.invalid/v1")
    client.force_login(administrator())
    return client


def test_a_new_countrys_article_goes_by_sound_unless_it_is_chosen(owner):
    make_audit()
    submit(owner, f"{DESIGN}countries/entry/", name="Austria", adjective="Austrian")
    submit(owner, f"{DESIGN}countries/entry/", name="Utopia", adjective="Utopian", article="a")
    assert [Study.objects.get().audit.country(name).article for name in ("Austria", "Utopia")] == ["an", "a"]


def test_the_summaries_give_what_will_run(owner):
    spec = make_audit(sample=1_000_000).audit
    crossing = f"{len(spec.templates) * len(spec.pairs) * len(spec.tasks):,}"
    design = owner.get(DESIGN).text
    assert f"{crossing} pairs for each model" in design and "Not run: it is unticked" in design
    assert f"<dd>{crossing}</dd>" in owner.get("/studies/audit/").text
