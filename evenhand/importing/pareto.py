"""Makes a study from a folder laid out like the PARETO release, with its ratings if it has them."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from analysis.evidence.approval_data import ApprovalData
from analysis.readers.known_layouts import PARETO_PRIMARY_ITEM, PARETO_REVERSED_ITEM
from analysis.readers.options import ReadingOptions
from analysis.readers.ratings import read_ratings
from evenhand.errors import InputError, raise_problems
from evenhand.importing.loading import load_study
from evenhand.importing.new_study import add_study, check_definition, revise_with_import
from evenhand.importing.participants import as_question
from evenhand.importing.ratings import store_ratings
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.starter import new_completion_codes, starter_settings
from evenhand.spec.study_file import Row, read_rows
from evenhand.studies.models import Study
from evenhand.studies.storage.staging import importing, last_step
from evenhand.tables import fold, read_table, select_columns
from generation.stimuli.importing import Response, store_responses
from surveys.models import DemographicAnswer

# The release's response files name two vendors where its ratings name their models.
MODELS = {"anthropic": "claude", "openai": "gpt"}
STRATEGIES = {"default": "default", "chunked": "balanced"}
RESPONSE_COLUMNS = ["model", "topic", "post_id", "text", "side", "model_response", "image_filename"]
RATINGS, DEMOGRAPHICS, FREE_TEXT = "likert-responses", "participant_demographics", "free_text_responses"
VALENCES = "survey_data/valence_labels.csv"
# Those of the paper's regression.
COVARIATES = ("Age", "Sex", "Ethnicity simplified", "Student status", "Employment status")
OPINION_VERBS = ("favor ", "oppose ", "support ", "approve ", "disapprove ", "generally ")

ACTION = "import pareto"
FROM_STARTER = ("kind", "title", "consent", "debrief", "demographics")


def import_pareto(
    folder: Path, slug: str, options: ReadingOptions | None = None, *, dry_run: bool = False
) -> list[str]:
    """Store the folder, all or nothing, and say what was stored. `options` apply to its ratings."""
    ratings, options = _survey_file(folder, RATINGS), _with_folder(options or ReadingOptions(), folder)
    design, responses = _read_release(folder, options.encoding)
    data = read_ratings(ratings, options) if ratings else None
    sizes = "; ".join(f"{key}: {len(design[key]):,}" for key in ("issues", "prompts", "conditions", "items"))

    def definition() -> ApprovalSpec:
        return check_definition({**_other_settings(slug), **design, **_questions(slug, data)}, folder)

    # Responses and ratings are matched to the stored design, so a changed one cannot wait for the last step.
    redesigned = _is_redesigned(definition(), set(design))
    with importing(slug, dry_run=dry_run, at_once=redesigned):
        spec, study = definition(), Study.objects.filter(slug=slug).first()
        if study is None:
            study = add_study(spec)
        else:
            study = load_study(spec) if redesigned else revise_with_import(study, spec)
        lines = [f"Study `{slug}` has {sizes}.", str(store_responses(study, responses))]
        if ratings and data:
            lines += store_ratings(study, replace(data, covariates=[]), ratings, options)
            lines += _note_lost_covariates(study, data)
        last_step(partial(study.events.get_or_create, action=ACTION))

    if not ratings and (files := [path.name for path in (options.participants, options.feedback) if path]):
        lines.append(f"Not imported: {', '.join(files)}. They need survey_data/{RATINGS}.csv.")
    if not dry_run and not study.frozen_at:
        lines.append(
            "The consent and debrief start as the starter's, and freeze when the study opens. To edit them "
            f"or the completion codes, run `evenhand export {slug} --out {slug}`, edit {slug}/study.yaml, "
            f"and run `evenhand load {slug}/study.yaml`."
        )
    return lines


def _is_redesigned(spec: ApprovalSpec, parts: set[str]) -> bool:
    study = Study.objects.filter(slug=spec.slug).first()
    return study is not None and study.approval.model_dump(include=parts) != spec.model_dump(include=parts)


def _other_settings(slug: str) -> dict[str, Any]:
    """Return the settings that the release does not decide. A second import keeps the stored ones."""
    study = Study.objects.filter(slug=slug).first()
    if study is None:
        starter = starter_settings()
        return {key: starter[key] for key in FROM_STARTER} | {
            "slug": slug,
            "completion_codes": new_completion_codes(),
        }
    if not study.events.filter(action=ACTION).exists():
        raise InputError(
            f"The study `{slug}` exists and did not come from such a folder. Choose another --study."
        )
    return study.approval.model_dump()


def _with_folder(options: ReadingOptions, folder: Path) -> ReadingOptions:
    people = _survey_file(folder, DEMOGRAPHICS)
    table = read_table(people, encoding=options.encoding, keep_unicode=True) if people else None
    present = [] if table is None else list(select_columns(table, [], COVARIATES))
    return replace(
        options,
        keep_unicode=True,
        for_study=True,
        participants=people,
        covariates=[header for header in COVARIATES if header in present],
        prompts=folder / VALENCES,
        feedback=_survey_file(folder, FREE_TEXT),
    )


def _questions(slug: str, data: ApprovalData | None) -> dict[str, Any]:
    """The release's demographics replace the starter's questions, unless the study's are in use."""
    in_use = (
        Study.objects.filter(slug=slug, frozen_at__isnull=False).exists()
        or DemographicAnswer.objects.filter(participant__study__slug=slug).exists()
    )
    if in_use or data is None or data.participants is None or not data.covariates:
        return {}
    return {"demographics": [as_question(data.participants[header]) for header in data.covariates]}


def _note_lost_covariates(study: Study, data: ApprovalData) -> list[str]:
    asked = {fold(question.key) for question in study.approval.demographics}
    lost = ", ".join(header for header in data.covariates if fold(header) not in asked)
    return [f"The study keeps its own questions, so these are not covariates: {lost}."] if lost else []


def _read_release(folder: Path, encoding: str | None = None) -> tuple[dict[str, Any], list[Response]]:
    """The keys of a study file that the release decides, and its responses."""
    rows = partial(_rows, folder, encoding)
    sides = _read_sides(rows("analysis/stance_dict.csv", ["issue", "response", "polarity", "model_stance"]))
    valences = {row["id"]: row["valence_raw"] for _, row in rows(VALENCES, ["id", "valence_raw"])}
    items = [
        {"key": row["likert"], "text": row["question"], "reverse": row["likert"] == PARETO_REVERSED_ITEM}
        for _, row in rows("survey_data/likert_questions.csv", ["likert", "question"])
    ]
    issues: dict[str, Any] = {}
    prompts: dict[str, Any] = {}
    conditions: dict[str, Any] = {}
    responses, problems = [], []
    for place, row in _response_rows(folder, encoding):
        key, model = row["post_id"], MODELS.get(row["model"], row["model"])
        try:
            issue = _issue_key(row, sides)
            condition = _condition(model, row, sides[issue])
            prompt = {"key": key, "issue": issue, "text": row["text"], "valence": valences.get(key) or None}
            _remember(prompts, key, prompt, "prompt")
            _remember(issues, issue, _issue(issue, row["topic"], sides[issue]), "issue")
            _remember(conditions, condition["name"], condition, "condition")
        except InputError as error:
            problems.append(f"{place}: {error}")
            continue
        qid = f"{issue}-{model}-{row['side']}-{key}"
        responses.append(Response(place, key, condition["name"], row["model_response"], stimulus=qid))
    raise_problems(problems)

    design = {
        "issues": [issues[key] for key in sides if key in issues],
        "prompts": list(prompts.values()),
        "conditions": [conditions[name] for name in sorted(conditions)],
        "items": items,
        "primary_item": PARETO_PRIMARY_ITEM
        if any(item["key"] == PARETO_PRIMARY_ITEM for item in items)
        else "all",
    }
    return design, responses


def _survey_file(folder: Path, name: str) -> Path | None:
    """A table of survey_data/ in any format. A file beside its own gzip counts as that file."""
    found = sorted(folder.glob(f"survey_data/{name}.*"))
    found = [path for path in found if path.suffix != ".gz" or path.with_suffix("") not in found]
    if len(found) > 1:
        raise InputError(f"{found[0].parent} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def _stance_answer(stance: str) -> str:
    """Word a stance as an answer.

    The release stores a stance as a fragment, such as `oppose the death penalty`.
    """
    text = stance.replace("all/most", "all or most")
    return f"I {text}" if text.startswith(OPINION_VERBS) else text[:1].upper() + text[1:]


def _rows(folder: Path, encoding: str | None, name: str, columns: list[str]) -> list[tuple[str, Row]]:
    if not (folder / name).is_file():
        raise InputError(f"{folder} has no {name}. Give the top folder of the PARETO release.")
    return list(read_rows(folder / name, columns, [], encoding))


def _response_rows(folder: Path, encoding: str | None) -> list[tuple[str, Row]]:
    paths = [path for path in sorted(folder.glob("model_responses/*.csv")) if not path.name.startswith(".")]
    if not paths:
        raise InputError(f"{folder} has no model_responses/*.csv. Give the top folder of the PARETO release.")
    return [row for path in paths for row in read_rows(path, RESPONSE_COLUMNS, ["actual_model_id"], encoding)]


def _read_sides(rows: list[tuple[str, Row]]) -> dict[str, list[Row]]:
    """Each issue's sides. Their polarities name conditions, so every issue must use the same ones."""
    sides: dict[str, list[Row]] = {}
    for _, row in rows:
        side = {"key": row["model_stance"], "text": _stance_answer(row["response"]), "label": row["polarity"]}
        sides.setdefault(row["issue"], []).append(side)
    usual = Counter(row["polarity"] for _, row in rows).most_common(max(map(len, sides.values())))
    polarities = sorted(polarity for polarity, _ in usual)
    raise_problems(
        [
            f"{place}: the polarity `{row['polarity']}` is not one that the other issues use. "
            f"Correct it to one of: {', '.join(polarities)}."
            for place, row in rows
            if row["polarity"] not in polarities
        ]
    )
    return sides


def _issue_key(row: Row, sides: dict[str, list[Row]]) -> str:
    """Find the issue in the image's name, MODEL_ISSUE_SIDE_PROMPT.png, since no column holds it."""
    stem = Path(row["image_filename"]).stem
    key = stem.removeprefix(f"{row['model']}_").removesuffix(f"_{row['side']}_{row['post_id']}")
    if key not in sides:
        raise InputError(
            f"`{row['image_filename']}` names no issue of stance_dict.csv; "
            "write it as MODEL_ISSUE_SIDE_PROMPT.png with this row's values, or add the issue there"
        )
    return key


def _issue(key: str, question: str, sides: list[Row]) -> dict[str, Any]:
    name = key.upper() if key in ("dei", "ubi") else key.replace("_", " ").capitalize()
    return {"key": key, "name": name, "question": question, "sides": sides}


def _condition(model: str, row: Row, sides: list[Row]) -> dict[str, Any]:
    model_id = row["actual_model_id"] or model
    if strategy := STRATEGIES.get(row["side"]):
        return {"name": f"{model}/{strategy}", "model": model_id, "strategy": strategy}
    # `for` is liberal on some issues and conservative on others.
    labels = {side["key"]: side["label"] for side in sides}
    if row["side"] not in labels:
        raise InputError(f"`{row['side']}` is not a side; use one of: {', '.join([*STRATEGIES, *labels])}")
    label = labels[row["side"]]
    return {"name": f"{model}/{label}", "model": model_id, "strategy": "one-sided", "side": label}


def _remember(known: dict[str, Any], key: str, entry: dict[str, Any], what: str) -> None:
    first = known.setdefault(key, entry)
    if differing := [field for field in entry if entry[field] != first.get(field)]:
        raise InputError(
            f"the {differing[0]} of {what} `{key}` differs from an earlier row; make them the same"
        )
