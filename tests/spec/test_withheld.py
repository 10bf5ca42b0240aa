from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.starter import STARTER
from evenhand.spec.study_file import read_study_file
from evenhand.spec.withheld import REMOVED_ADDRESS, restore_withheld, withhold

LINK = "https://connect.example.org/project/9F3A/complete"
SECRETS = ["C7HX4KPA", "NOPE", "9F3A", "gpu7.lab.example", "LAB_KEY", "openrouter.ai"]


def live_spec():
    return ApprovalSpec.model_validate(
        read_study_file(STARTER).model_dump()
        | {
            "completion_codes": {"complete": "C7HX4KPA", "no_consent": "NOPE"},
            "cloudresearch": {"complete": LINK},
            "debrief": f"Go to https://example.org/done?cc=C7HX4KPA or {LINK}. Nope, that is all.",
            "judges": [
                {
                    "name": "a",
                    "model": "a",
                    "base_url": "http://gpu7.lab.example/v1",
                    "api_key_env": "LAB_KEY",
                },
                {"name": "b", "model": "b", "upstream": "somewhere"},
            ],
        }
    )


def test_a_withheld_definition_holds_no_code_link_or_address():
    published = withhold(live_spec())
    assert [secret for secret in SECRETS if secret in published.model_dump_json()] == []
    assert published.debrief.endswith("Nope, that is all.")


def test_loading_it_over_its_study_changes_nothing_but_the_edits():
    live = live_spec()
    edited = withhold(live).model_copy(update={"title": "Edited"})
    assert restore_withheld(edited, live) == live.model_copy(update={"title": "Edited"})


def test_a_new_study_gets_its_own_codes_and_no_return_link():
    new = restore_withheld(withhold(live_spec()), None)
    assert f"?cc={new.completion_codes.complete} " in new.debrief
    assert "REMOVED_" not in new.model_dump_json() and new.completion_codes.full is None
    assert (new.cloudresearch.complete, new.judges[0].base_url) == (None, REMOVED_ADDRESS)
