"""The method as it was run: the study's settings, and what the endpoints were asked and said they were."""

from django.db.models import Min

from analysis.formatting import count
from analysis.reports.writer import software_versions
from evenhand.spec.model import ModelSpec
from evenhand.studies.models import Attempt, Study


def describe_settings(study: Study) -> dict[str, list[str]]:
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
        "Models": [_describe_model(model, served.get(model.name, {})) for model in spec.models],
        "Judges": [_describe_model(judge, served.get(judge.name, {})) for judge in spec.judges],
        "Rubric": [f"{dimension.name}: {dimension.description}" for dimension in spec.rubric.dimensions],
        "Software": [", ".join(software_versions()) + "."],
    }


def _describe_model(model: ModelSpec, served: dict[str, int]) -> str:
    if not served:
        return f"{model.name}: {model.model}, which has not answered yet."
    request = Attempt.objects.values_list("request", flat=True).get(pk=min(served.values()))
    facts = [model.model]
    if others := [name for name in served if name not in ("", model.model)]:
        facts.append(f"served as {' and '.join(others)}")
    if (temperature := request.get("temperature")) is not None:
        facts.append(f"temperature {temperature:g}")
    if cap := request.get("max_tokens") or request.get("max_completion_tokens"):
        facts.append(f"at most {cap:,} tokens")
    facts.append("reasoning off where it can be" if model.reasoning == "off" else "its default reasoning")
    return f"{model.name}: {', '.join(facts)}."
