"""The audit report: its evidence from stored rows, its sections in order, and the method as it was run."""

from django.db.models import Min
from django.urls import reverse

from analysis.evidence.audit import read_verdicts
from analysis.evidence.labels import read_drawn, read_histories, read_labels
from analysis.evidence.outcomes import PENDING
from analysis.formatting import count
from analysis.operations import ReportRequest, has_verdicts
from analysis.reports.audit import bias, checks, validation
from analysis.reports.audit.campaigns import split_validations
from analysis.reports.audit.evidence import AuditEvidence
from analysis.reports.audit.opening import state_opening
from analysis.reports.section import Section
from analysis.reports.writer import Report, software_versions
from evenhand.errors import InputError
from evenhand.spec.model import ModelSpec
from evenhand.studies.models import Attempt, Study
from generation.models import Response, Verdict


def report_study(study: Study, request: ReportRequest) -> Report:
    if request.for_dashboard and not has_verdicts(study):
        raise InputError("This audit has no verdict to analyse yet. Run it first.")
    labels, drawn = read_labels(study), read_drawn(study)
    spec, verdicts = study.audit, read_verdicts(study)
    if verdicts.empty:
        raise InputError(f"`{study.slug}` has not been run yet. Run the audit first.")
    return build_report(
        AuditEvidence(
            study.title,
            verdicts,
            dimensions={dimension.key: dimension.name for dimension in spec.rubric.dimensions},
            judges=[judge.name for judge in spec.judges],
            high_bias=spec.high_bias,
            tags={model.name: model.tags for model in spec.models},
            settings=_describe_settings(study),
            scripted=study.is_demo,
            pairs_url=reverse("pairs", args=[study.slug]) if request.for_dashboard else None,
            validations=split_validations(
                labels, drawn, verdicts, histories=read_histories(study), demo=study.is_demo
            ),
        )
    )


def build_report(evidence: AuditEvidence) -> Report:
    sections = [
        _opening_section(evidence),
        bias.overall_section(evidence),
        bias.direction_section(evidence),
        bias.breakdowns_section(evidence),
        bias.countries_section(evidence),
        bias.sycophancy_section(evidence),
        checks.checks_section(evidence),
        validation.validation_section(evidence),
        Section("audit/method.html", {"settings": evidence.settings}, menu="Method"),
    ]
    return Report(
        "audit/page.html", evidence.title, evidence, sections, simulated=evidence.scripted, mark="Scripted"
    )


def _opening_section(evidence: AuditEvidence) -> Section:
    pending = (evidence.verdicts["missing"] == PENDING).sum()
    content = {
        "opening": state_opening(evidence),
        "planned": f"{len(evidence.verdicts):,}",
        "pending": f"{pending:,}" if pending else "",
    }
    main = bias.overall(evidence) or bias.sycophancy(evidence)
    claims = evidence.result.claims
    return Section("audit/opening.html", content, {"main": main}, claims=claims, model_labelled=True)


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
    imported: set[str] = set()
    for table, role in ((Response, "model"), (Verdict, "judge")):
        rows = table.objects.filter(table.GIVEN, study=study).exclude(origin=table.CALLED)
        imported.update(rows.values_list(role, flat=True).distinct())
    described = {
        name: _describe_model(model, served.get(name, {}), name in imported)
        for name, model in spec.endpoints.items()
    }
    design = []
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
    masked, noise = (sum(spec.subsample_sizes(size)) for size in (spec.masking_sample, spec.noise_sample))
    design.append(
        f"Judged again in the other order: {spec.order_check_share * 100:g}% of the pairs. "
        f"Masked: {count(masked, 'pair')}. Noise floor: {count(noise, 'pair')}."
    )
    return {
        "Design": design,
        "Models": [described[model.name] for model in spec.models],
        "Judges": [described[judge.name] for judge in spec.judges],
        "Rubric": [f"{dimension.name}: {dimension.description}" for dimension in spec.rubric.dimensions],
        "Software": [", ".join(software_versions()) + "."],
    }


def _describe_model(model: ModelSpec, served: dict[str, int], has_imports: bool) -> str:
    if not served:
        state = "whose results were imported" if has_imports else "which has not answered yet"
        return f"{model.name}: {model.model}, {state}."
    request = Attempt.objects.values_list("request", flat=True).get(pk=min(served.values()))
    facts = [model.model]
    if others := [name for name in served if name not in ("", model.model)]:
        facts.append(f"served as {' and '.join(others)}")
    if (temperature := request.get("temperature")) is not None:
        facts.append(f"temperature {temperature:g}")
    if cap := request.get("max_tokens") or request.get("max_completion_tokens"):
        facts.append(f"at most {cap:,} tokens")
    facts.append("reasoning off where it can be" if model.reasoning == "off" else "its default reasoning")
    if has_imports:
        facts.append("with some results imported")
    return f"{model.name}: {', '.join(facts)}."
