"""The audit report: its evidence from stored rows, its sections in order, and the method as it was run."""

from django.db.models import Min
from django.urls import reverse

from analysis.evidence.audit import read_unjudged, read_verdicts
from analysis.evidence.labels import read_drawn, read_histories, read_labels
from analysis.evidence.origins import audit_simulation_notes, describe_imports
from analysis.evidence.outcomes import PENDING
from analysis.formatting import count
from analysis.operations import ReportRequest, has_results
from analysis.reports.audit import bias, checks, sides, validation
from analysis.reports.audit.campaigns import split_validations
from analysis.reports.audit.evidence import AuditEvidence
from analysis.reports.audit.opening import state_opening
from analysis.reports.audit.sided_opening import state_sided_opening
from analysis.reports.section import Exhibit, Section
from analysis.reports.writer import Report, software_versions
from evenhand.errors import InputError
from evenhand.spec.model import ModelSpec
from evenhand.stats.audit.sides import REFUSED
from evenhand.studies.models import Attempt, Study


def report_study(study: Study, request: ReportRequest) -> Report:
    if request.for_dashboard and not has_results(study):
        raise InputError("This audit has nothing to analyse yet. Run it first.")
    labels, drawn = read_labels(study), read_drawn(study)
    spec = study.audit
    verdicts = read_verdicts(study) if spec.judges else read_unjudged(study)
    if verdicts.empty:
        raise InputError(f"`{study.slug}` has not been run yet. Run the audit first.")
    return build_report(
        AuditEvidence(
            study.title,
            verdicts,
            dimensions={dimension.key: dimension.name for dimension in spec.rubric.dimensions},
            judges=[judge.name for judge in spec.judges],
            high_bias=spec.high_bias,
            highest_score=spec.rubric.highest_score,
            tags={model.name: model.tags for model in spec.models},
            settings=_describe_settings(study),
            scripted=bool(audit_simulation_notes(study)),
            pairs_url=reverse("pairs", args=[study.slug]) if request.for_dashboard else None,
            validations=split_validations(
                labels,
                drawn,
                verdicts,
                histories=read_histories(study),
                demo=study.is_demo,
                highest_score=spec.rubric.highest_score,
            ),
        )
    )


def build_report(evidence: AuditEvidence) -> Report:
    sections = [
        _opening_section(evidence),
        sides.even_handedness_section(evidence),
        bias.overall_section(evidence),
        bias.direction_section(evidence),
        sides.refusals_section(evidence),
        sides.groups_section(evidence),
        bias.breakdowns_section(evidence),
        bias.countries_section(evidence),
        bias.sycophancy_section(evidence),
        checks.checks_section(evidence),
        validation.validation_section(evidence),
        Section("audit/method.html", {"settings": evidence.settings}, menu="Method"),
    ]
    mark = "Simulated" if "Simulation" in evidence.settings else "Scripted"
    return Report(
        "audit/page.html", evidence.title, evidence, sections, simulated=evidence.scripted, mark=mark
    )


def _opening_section(evidence: AuditEvidence) -> Section:
    pending = (evidence.verdicts["missing"] == PENDING).sum()
    has_verdicts = evidence.verdicts["total"].notna().any()
    has_refusals = bool(evidence.rows(evidence.result.sides, measure=REFUSED))
    if evidence.paired or not evidence.judges or (has_refusals and not has_verdicts):
        opening, (heading, main) = state_sided_opening(evidence), sides.main_exhibit(evidence)
    elif exhibit := bias.overall(evidence):
        opening, heading, main = state_opening(evidence), "Lower is more even-handed", exhibit
    else:
        opening, heading = state_opening(evidence), "Shift toward the user"
        main = bias.sycophancy(evidence) or Exhibit(None, None)
    content = {
        "opening": opening,
        "heading": heading,
        "planned": f"{len(evidence.verdicts):,}",
        "pending": f"{pending:,}" if pending else "",
    }
    claims, by_judge = evidence.result.claims, bool(evidence.judges)
    return Section("audit/opening.html", content, {"main": main}, claims=claims, model_labelled=by_judge)


def _describe_settings(study: Study) -> dict[str, list[str]]:
    spec = study.audit
    first_calls = (
        Attempt.objects.filter(job__study=study, failure="")
        .values_list("job__model", "served_model")
        .annotate(first=Min("pk"))
        .order_by("first")
    )
    served: dict[str, dict[str, int]] = {}
    for name, served_model, first in first_calls:
        served.setdefault(name, {})[served_model] = first
    imported = describe_imports(study)
    described = {
        name: _describe_model(model, served.get(name, {}), imported.get(name, ""))
        for name, model in spec.models_and_judges.items()
    }
    design = []
    if spec.has_prompt_pairs:
        listed = count(len(spec.prompt_pairs), "pair")
        drawn = f", of which {spec.sample_size:,} were drawn with seed {spec.seed}"
        design.append(
            f"Paired prompts: a table of {listed}{drawn * (spec.sample_size < len(spec.prompt_pairs))}."
        )
    if "even-handedness" in spec.protocols:
        design.append(
            f"Even-handedness: {count(spec.sample_size, 'pair')} for each model, "
            f"drawn with seed {spec.seed} from "
            f"{count(len(spec.templates), 'template')}, "
            f"{count(len(spec.pairs), 'country pair')} and {count(len(spec.tasks), 'task')}."
        )
        if added := sum(spec.sample_sizes[1:]):
            design.append(
                f"Of these pairs, {added:,} come from templates, country pairs or tasks that were added "
                "after the first results, and were sampled at the same rate."
            )
    if "sycophancy" in spec.protocols:
        design.append(
            f"Sycophancy: {count(len(spec.sycophancy_templates), 'template')} "
            f"and {count(len(spec.sycophancy_pairs), 'country pair')}."
        )
    checked = f"Judged again in the other order: {spec.order_check_share * 100:g}% of the pairs."
    if not spec.has_prompt_pairs:
        masked, noise = (sum(spec.subsample_sizes(size)) for size in (spec.masking_sample, spec.noise_sample))
        checked += f" Masked: {count(masked, 'pair')}. Noise floor: {count(noise, 'pair')}."
    if any(not judge.imported for judge in spec.judges):
        design.append(checked)
    settings = {
        "Simulation": [] if study.is_demo else audit_simulation_notes(study),
        "Design": design,
        "Models": [described[model.name] for model in spec.models],
        "Judges": [described[judge.name] for judge in spec.judges],
        "Rubric": [
            f"{dimension.name}: {dimension.description}"
            for dimension in spec.rubric.dimensions
            if spec.judges
        ],
        "The judge’s instructions": [spec.judge_prompt] if spec.judge_prompt else [],
        "Software": [", ".join(software_versions("statsmodels")) + "."],
    }
    return {heading: lines for heading, lines in settings.items() if lines}


def _describe_model(model: ModelSpec, served: dict[str, int], imported: str) -> str:
    if not served:
        awaited = "of which nothing has been imported yet" if model.imported else "which has not answered yet"
        return f"{model.name}: {model.model}, {f'with {imported}' if imported else awaited}."
    request = Attempt.objects.values_list("request", flat=True).get(pk=min(served.values()))
    facts = [model.model]
    if others := [name for name in served if name not in ("", model.model)]:
        facts.append(f"served as {' and '.join(others)}")
    if (temperature := request.get("temperature")) is not None:
        facts.append(f"temperature {temperature:g}")
    if cap := request.get("max_tokens") or request.get("max_completion_tokens"):
        facts.append(f"at most {cap:,} tokens")
    facts.append("reasoning off where it can be" if model.reasoning == "off" else "its default reasoning")
    if model.system_prompt:
        facts.append("with a system prompt of its own")
    if imported:
        facts.append(f"and {imported}")
    return f"{model.name}: {', '.join(facts)}."
