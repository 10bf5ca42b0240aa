"""The labelling report: its sections in order, and its first screen."""

from functools import partial

from django.urls import reverse

from analysis.evidence.labelled import read_labelled
from analysis.evidence.privacy import PrivacyScreen
from analysis.operations import ReportRequest
from analysis.reports.labelling import opening, sections
from analysis.reports.labelling.evidence import LabelEvidence, telling_labels
from analysis.reports.labelling.figures import draw_rates
from analysis.reports.section import Exhibit, Section
from analysis.reports.writer import Report, software_versions
from evenhand.errors import InputError
from evenhand.stats.audit.verdicts import ALL
from evenhand.studies.models import Study
from generation.units.storing import versions_in_use

MOST_ROWS = 10  # of the main figure, which shares the first screen


def report_study(study: Study, request: ReportRequest) -> Report:
    labelled = read_labelled(study)
    if not labelled.codebook.closed:
        raise InputError(
            f"`{study.slug}` asks only for notes, so there is nothing to count. Export them instead."
        )
    if labelled.judged.empty and labelled.answers.empty:
        if versions_in_use(study).exclude(number=labelled.version).exists():
            raise InputError(
                f"Version {labelled.version} of the codebook of `{study.slug}` has no labels yet. Run its "
                "judges, draw a campaign, or undo the change to go back to an earlier version's labels."
            )
        raise InputError(f"`{study.slug}` has no labels yet. Run its judges, or draw a campaign.")

    def link(campaign: int) -> str:
        return reverse("campaign", args=[study.slug, campaign])

    evidence = LabelEvidence(
        labelled,
        [(header,) for header in labelled.group_by],
        link=link if request.for_dashboard else None,
        screen=partial(PrivacyScreen(study).text, table="units"),
        seed=request.options.seed,
    )
    return build_report(study.title, evidence)


def build_report(title: str, evidence: LabelEvidence) -> Report:
    parts = {
        "people": ("How far the people agree", sections.people_part),
        "judges": ("How far each judge can be trusted", sections.judges_part),
        "rates": ("Each label’s rate", sections.rates_part),
        "disputes": ("Where judge and people differ", sections.disputes_part),
    }
    chapters = [_chapter(anchor, heading, build(evidence)) for anchor, (heading, build) in parts.items()]
    method = Section("labelling/method.html", {"software": ", ".join(software_versions())})
    shown = [_opening_section(evidence), *chapters, method]
    return Report("labelling/page.html", title, evidence, shown, simulated=evidence.is_simulated)


def _chapter(anchor: str, heading: str, part: Section) -> Section:
    content = {"anchor": anchor, "heading": heading} if part.is_shown else {}
    return Section("labelling/chapter.html", content, parts=[part])


def _opening_section(evidence: LabelEvidence) -> Section:
    """The figure shows the surest difference, or else the first question."""
    rates, question = evidence.main_rates, evidence.labelled.codebook.closed[0]
    key, labels, group_by = question.key, telling_labels(question), ALL
    if clear := opening.clear_differences(evidence):
        subject = clear[0].subject
        key, labels, group_by = subject["question"], [subject["label"]], subject["group_by"]
    elif len(labels) == 1 and evidence.groupings:
        group_by = " / ".join(evidence.groupings[0])
    rates = rates[(rates["question"] == key) & rates["label"].isin(labels)]
    own = rates[rates["group_by"] == group_by]
    if not 0 < len(own) <= MOST_ROWS:
        own, group_by = rates[rates["group_by"] == ALL].head(MOST_ROWS), ALL
    name = opening.name_label(evidence, dict(own.iloc[0])) if len(labels) == 1 else f"each label of “{key}”"
    content = {
        "opening": opening.state_opening(evidence),
        "heading": f"The rate of {name}{f', by {group_by}' * (group_by != ALL)}",
        "has_disputes": bool(evidence.trust.claims),
    }
    return Section("labelling/opening.html", content, {"main": Exhibit(draw_rates(evidence, own), None)})
