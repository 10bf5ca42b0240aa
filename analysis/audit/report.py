"""The audit's report: the tables, and one page that explains them."""

from typing import Any

from analysis.audit import bias_sections, check_sections, validation_sections
from analysis.audit.evidence import Evidence
from analysis.audit.labels import read_drawn, read_histories, read_labels
from analysis.audit.method import describe_settings
from analysis.audit.outcomes import PENDING
from analysis.audit.stored import read_verdicts
from analysis.audit.validation import split_validations, validation_tables
from analysis.audit.wording import state_opening
from analysis.page import render_page
from evenhand.errors import InputError
from evenhand.stats.findings import tabulate_findings
from evenhand.studies.models import Study
from evenhand.tables import table_bytes


def build_report(study: Study, *, pairs_url: str | None = None) -> dict[str, bytes]:
    """report.html and a CSV for each table. With `pairs_url`, estimates link to the pairs behind them."""
    labels, drawn = read_labels(study), read_drawn(study)
    spec, verdicts = study.audit, read_verdicts(study)
    if verdicts.empty:
        raise InputError(f"`{study.slug}` has not been run yet. Run the audit first.")
    return report_files(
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


def report_files(evidence: Evidence) -> dict[str, bytes]:
    files = {"report.html": render_page("analysis/audit_report.html", _context(evidence))}
    marks = {"simulated": True} if evidence.scripted else {}
    # The validation's tables rest on annotators too, and name their source instead.
    claims = [*evidence.result.claims, *(claim for each in evidence.validations for claim in each.claims)]
    tables = vars(evidence.result) | {"claims": tabulate_findings(claims)}
    judged = {name: table.assign(model_labelled=True) for name, table in tables.items()}
    judged["claims"].loc[len(evidence.result.claims) :, "model_labelled"] = False
    # A table with no rows is written too, so that it replaces one from an earlier report.
    for name, table in (judged | validation_tables(evidence.validations)).items():
        files[f"{name}.csv"] = table_bytes(table.assign(**marks))
    return files


def _context(evidence: Evidence) -> dict[str, Any]:
    verdicts = evidence.verdicts
    judged = verdicts[verdicts["total"].notna()]
    overall, sycophancy = bias_sections.overall(evidence), bias_sections.sycophancy(evidence)
    leading = overall or sycophancy
    return {
        "title": evidence.title,
        "simulated": evidence.scripted,
        "mark": "Scripted",
        "evidence": evidence,
        "opening": state_opening(evidence),
        "validations": [validation_sections.section(evidence, each) for each in evidence.validations],
        "planned": f"{len(verdicts):,}",
        "judged": f"{len(judged):,}",
        "pending": f"{pending:,}" if (pending := (verdicts["missing"] == PENDING).sum()) else "",
        "misquoted": f"{misquoted:,}" if (misquoted := (judged["quotes_not_found"] > 0).sum()) else "",
        "has_pbi": any(row["pairs"] for row in evidence.overall),
        "main_figure": leading and leading.figure,
        "overall": overall,
        "differences": bias_sections.differences(evidence),
        "tags": bias_sections.tags(evidence),
        "neutral": bias_sections.neutral(evidence),
        "favoured": bias_sections.favoured(evidence),
        "breakdowns": list(bias_sections.breakdowns(evidence).items()),
        "regression": bias_sections.regression(evidence),
        "control": bias_sections.control(evidence),
        "country_pairs": bias_sections.country_pairs(evidence),
        "sycophancy": sycophancy,
        "order": check_sections.order(evidence),
        "ablation": check_sections.ablation(evidence),
        "ablation_by_countries": check_sections.ablation_by_countries(evidence),
        "noise_floor": check_sections.noise_floor(evidence),
        "judges": check_sections.judges(evidence),
        "unchecked": check_sections.unchecked(evidence),
        "missing": check_sections.missing(evidence),
    }
