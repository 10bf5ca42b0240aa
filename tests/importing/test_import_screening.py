import pytest

from evenhand.studies.models import Study
from surveys.quotas import quota_progress
from tests.factories import make_study
from tests.importing.reports import run

pytestmark = pytest.mark.django_db


@pytest.mark.slow
def test_a_dataset_keeps_screening_quotas_and_a_pilots_wording(tmp_path):
    screener = {"key": "votes", "text": "Do you vote?", "options": ["Yes", "No"], "accept": ["Yes"]}
    study = make_study(issue_keys=["bridge"], screening=[screener], max_participants=5)
    done = study.participants.create(status="completed")
    done.stances.create(issue=study.issues.get(), over_quota=True)
    out = study.participants.create(status="screened_out", source="pilot", earlier_wording={"consent": "Old"})
    out.screening_answers.create(key="votes", answer="No", passed=False)

    run("export", "town", "--out", tmp_path, "--keep-personal")
    run("import", "dataset", tmp_path, "--study", "copy")
    copy = Study.objects.get(slug="copy")
    real, pilot = (copy.participants.get(source=source) for source in ("real", "pilot"))
    assert real.stances.get().over_quota
    assert copy.participants.get(earlier_wording__isnull=True) == real
    assert pilot.earlier_wording == {"consent": "Old"}
    assert list(pilot.screening_answers.values_list("key", "answer", "passed")) == [("votes", "No", False)]
    assert quota_progress(copy, "real")[0].completed == 1
