import pytest
from pydantic import ValidationError

from analysis.evidence.side_styles import in_chosen_order, study_colours
from analysis.paperwork.changes import describe_changes
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Study, User
from tests.dashboard.design.design_forms import errors, field_holding, form_values, submit
from tests.factories import make_definition, make_study

GROWTH, THRIFT = "hidden-growth", "hidden-thrift"


def styled(**keys):
    """Give the keys to the second side of the second issue."""
    definition = make_definition(["bridge", "library"])
    definition["issues"][1]["sides"][1] |= keys
    return ApprovalSpec.model_validate(definition)


def test_a_labels_colour_and_place_serve_on_every_issue():
    spec = styled(colour="#F0a", order="1")
    assert study_colours(spec) == {("library", THRIFT): "#ff00aa", ("all", THRIFT): "#ff00aa"}
    sides = {"bridge": [GROWTH, THRIFT], "library": [GROWTH, THRIFT]}
    assert in_chosen_order(spec, sides) == {key: [THRIFT, GROWTH] for key in sides}
    assert in_chosen_order(styled(), sides) == sides


def test_a_colour_is_no_deviation_and_a_study_without_one_is_stored_as_before():
    assert describe_changes(styled(), styled(colour="black")) == []
    assert set(styled().model_dump()["issues"][1]["sides"][1]) == {"key", "text", "label"}


@pytest.mark.parametrize(("colour", "message"), [(None, "in quotes"), ("#12345", "give a code")])
def test_a_wrong_colour_is_refused(colour, message):
    with pytest.raises(ValidationError, match=message):
        styled(colour=colour)


@pytest.mark.django_db
def test_an_open_study_takes_a_colour_and_a_place_in_the_editor(client):
    client.force_login(User.objects.create(username="ada", is_admin=True))
    make_study()
    url = "/studies/town/design/issues/entry/?name=bridge"
    side = field_holding(form_values(client.get(url)), "Build the bridge").removesuffix("text")
    assert "e3000f" in str(errors(submit(client, url, **{f"{side}colour": "reddish"})))
    submit(client, url, **{f"{side}colour": "yellow", f"{side}order": "2"})
    saved = Study.objects.get().approval.issues[0].sides[0]
    assert (saved.colour, saved.order) == ("yellow", 2)
    submit(client, url, **{f"{side}colour": "", f"{side}order": ""})
    assert not study_colours(Study.objects.get().approval)
