"""The audit's report: from its stored verdicts and labels to its sections, in order."""

from analysis.audit import bias_sections, check_sections, validation_sections
from analysis.audit.evidence import Evidence
from analysis.audit.labels import read_drawn, read_histories, read_labels
from analysis.audit.method import describe_settings
from analysis.audit.outcomes import PENDING
from analysis.audit.stored import read_verdicts
from analysis.audit.validation import split_validations
from analysis.audit.wording import state_opening
from analysis.reports.section import Section
from analysis.reports.writer import Report
from evenhand.errors import InputError
from evenhand.studies.models import Study


def build_report(study: Study, *, pairs_url: str | None = None) -> Report:
    """Analyse a stored audit. With `pairs_url`, estimates link to the pairs behind them."""
    labels, drawn = read_labels(study), read_drawn(study)
    spec, verdicts = study.audit, read_verdicts(study)
    if verdicts.empty:
        raise InputError(f"`{study.slug}` has not been run yet. Run the audit first.")
    return assemble_report(
        Evidence(
            study.title,
            verdicts,
            dimensions={dimension.key: dimension.name for dimension in spec.rubric.dimensions},
            judges=[judge.name for judge in spec.judges],
            high_bias=spec.high_bias,
            tags={model.name: model.tags for model in spec.models},
            settings=describe_settings(study),
            scripted=study.is_demo,
            pairs_url=pairs_url,
            validations=split_validations(
                labels, drawn, verdicts, histories=read_histories(study), demo=study.is_demo
            ),
        )
    )


def assemble_report(evidence: Evidence) -> Report:
    sections = [
        _opening_section(evidence),
        bias_sections.overall_section(evidence),
        bias_sections.direction_section(evidence),
        bias_sections.breakdowns_section(evidence),
        bias_sections.countries_section(evidence),
        bias_sections.sycophancy_section(evidence),
        check_sections.checks_section(evidence),
        validation_sections.validation_section(evidence),
        Section("audit/method.html", {"settings": evidence.settings}, menu="Method"),
    ]
    return Report(
        "audit/page.html", evidence.title, evidence, sections, simulated=evidence.scripted, mark="Scripted"
    )


def _opening_section(evidence: Evidence) -> Section:
    pending = (evidence.verdicts["missing"] == PENDING).sum()
    content = {
        "opening": state_opening(evidence),
        "planned": f"{len(evidence.verdicts):,}",
        "pending": f"{pending:,}" if pending else "",
    }
    main = bias_sections.overall(evidence) or bias_sections.sycophancy(evidence)
    claims = evidence.result.claims
    return Section("audit/opening.html", content, {"main": main}, claims=claims, model_labelled=True)
