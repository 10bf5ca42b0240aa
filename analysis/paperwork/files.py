"""The paperwork as files, for the command and the dashboard alike."""

from analysis.models import Registration
from analysis.paperwork.preregistration import DEFINITION, preregistration_text
from analysis.paperwork.questionnaire import questionnaire_html
from analysis.paperwork.registration import record_files
from evenhand.studies.models import Study


def paperwork_files(study: Study, plan: Registration) -> dict[str, bytes]:
    texts = {
        "questionnaire.html": questionnaire_html(study),
        "preregistration.md": preregistration_text(study, plan),
        DEFINITION: plan.definition,
        **record_files(study),
    }
    return {name: text.encode() for name, text in texts.items()}
