"""Carry a rename through every app that stores the name."""

from analysis.approval.text_review import new_review_jobs
from evenhand.spec.approval import ApprovalSpec
from evenhand.spec.renames import Renames, under_new_names
from evenhand.studies.ledger.planning import rekey_jobs
from evenhand.studies.models import Study
from generation.renaming import rename_rows
from surveys.revision import rename_in_answers


def rename_approval(study: Study, renames: Renames) -> ApprovalSpec:
    """Call with the study locked. Returns its stored definition under the new names."""
    old = study.approval
    if not renames.describe():
        return old
    renamed = under_new_names(old, renames)
    rename_rows(study, old, renamed, renames)
    rename_in_answers(study, renames)
    if (judge := old.quality.text_judge) and judge in renames.judges:
        before = new_review_jobs(study, old.endpoints[judge])
        after = new_review_jobs(study, renamed.endpoints[renames.judges[judge]])
        rekey_jobs(study, {new_job.key: after[block].key for block, new_job in before.items()})
    return renamed


def rename_judges_of_campaigns(study: Study, renames: Renames) -> None:
    """A campaign's strata keep the models' earlier names, from which its order of drawing was made."""
    for old, new in renames.judges.items():
        study.campaigns.filter(judge=old).update(judge=new)
