"""What a release stored can be renamed and added to, and none of its calls is made again."""

import pytest

from evenhand.errors import InputError
from evenhand.importing.revisions import revise_study
from evenhand.ledger.jobs import enqueue_study
from evenhand.studies.models import Job, Study
from tests.compatibility import releases
from tests.compatibility.releases import APPROVAL, AUDIT, RELEASES
from tests.importing.reports import run


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_stored_studies_take_renames_and_additions(release, switch, kind):
    switch(kind)
    run("restore", release / releases.BACKUP)
    jobs = set(Job.objects.values_list("pk", "state"))
    approval, audit = (Study.objects.get(slug=slug) for slug in (APPROVAL, AUDIT))
    for study in (approval, audit):
        renamed = {
            role: [model.model_dump() | {"name": f"{model.name}-2"} for model in getattr(study.spec, role)]
            for role in ("models", "judges")
        }
        enqueue_study(revise_study(study, renamed, None))
    issues = [issue.model_dump() | {"key": f"{issue.key}-2"} for issue in approval.approval.issues]
    enqueue_study(revise_study(approval, {"issues": issues}, None))
    assert set(Job.objects.values_list("pk", "state")) == jobs
    assert "(finished)" in run("status", AUDIT)

    # As 0.1.0 left a study whose ratings were imported.
    Study.objects.filter(slug=APPROVAL).update(state=Study.State.DRAFT, frozen_at=None)
    with pytest.raises(InputError, match="frozen"):
        revise_study(approval, {"scale": approval.approval.scale[::-1]}, None)

    template = {"key": "raid", "text": "{aggressor} raided a port of {target}."}
    revise_study(audit, {"templates": [*audit.audit.templates, template]}, None)
    assert "(incomplete)" in run("status", AUDIT)
    enqueue_study(audit)
    new = Job.objects.exclude(pk__in=[pk for pk, _ in jobs])
    assert jobs < set(Job.objects.values_list("pk", "state"))
    assert set(new.filter(kind="verdict").values_list("verdict__pair__template", flat=True)) == {"raid"}
