import pytest
from pydantic import ValidationError

from evenhand.spec.approval.schema import ApprovalSpec
from tests.factories import make_definition

CHOICE = {"key": "a", "text": "A", "options": ["Yes", "No"]}
FOLLOW_UP = {"key": "b", "text": "B", "type": "text", "show_if": {"question": "a", "answers": ["Yes"]}}


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"questions": [FOLLOW_UP, CHOICE]}, "`a` is not an earlier question"),
        ({"questions": [CHOICE, FOLLOW_UP | {"place": "before"}]}, "`a` is not an earlier question"),
        ({"questions": [CHOICE | {"place": "block"}, FOLLOW_UP]}, "`a` is not an earlier question"),
        ({"questions": [CHOICE | {"options": ["yes", "no"]}, FOLLOW_UP]}, "did you mean `yes`"),
        ({"questions": [CHOICE | {"type": "grid"}]}, "a grid needs `rows`"),
        ({"questions": [CHOICE | {"none_of_these": True}]}, "only a question of type multiple"),
        ({"questions": [CHOICE | {"key": "Age"}]}, "names a demographic or screening question too"),
        ({"questions": [CHOICE | {"options": ["A", "(other)"], "other": True}]}, "reword it"),
        ({"demographics": [CHOICE | {"required": True}]}, "has no `required`"),
    ],
)
def test_a_question_that_cannot_be_asked_is_refused(settings, fault):
    with pytest.raises(ValidationError, match=fault):
        ApprovalSpec.model_validate(make_definition(**settings))


def test_a_definition_without_the_new_keys_is_stored_without_them():
    stored = ApprovalSpec.model_validate(make_definition()).model_dump()
    assert "questions" not in stored
    assert list(stored["demographics"][0]) == ["key", "text", "type", "options", "minimum", "maximum"]
