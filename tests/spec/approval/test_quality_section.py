from dataclasses import asdict

import pytest
from pydantic import ValidationError

from evenhand.spec.approval.participants import Quality
from evenhand.stats.quality import QualityRules


def test_the_section_mirrors_the_rules():
    section = dict(Quality()) | {"feedback_required": False}
    assert section == asdict(QualityRules()) | {"text_judge": None, "record_behaviour": True}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"long_run": 30}, r"`extreme_run` is below `long_run` \(30\)"),
        ({"ignore": ["sped"]}, "'speed'"),
        ({"failed_checks": 0}, "greater than or equal to 1"),
    ],
)
def test_bad_rules_are_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        Quality(**keys)
