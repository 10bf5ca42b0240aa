"""The table to start from: the study's current one, or a template. Each can be uploaded again."""

from typing import Any

import pandas as pd

from dashboard.uploads.kinds import Table
from evenhand.studies.models import Study
from generation.stimuli.definitions import expected_responses

Rows = list[dict[str, Any]]


def starting_table(study: Study, table: Table) -> pd.DataFrame:
    columns = [*table.required, *table.optional]
    rows: Rows = []
    if table.key == "issues":
        rows = _issues(study)
    elif table.key == "responses":
        columns, rows = ["prompt", "prompt_text", "condition", "already_stored", "text"], _responses(study)
    elif table.key == "ratings":
        columns, rows = ["participant", "side", "stimulus", "item", "answer"], _ratings(study)
    elif table.key == "participants":
        columns += [question.key for question in study.approval.demographics if question.key not in columns]
    elif table.key != "feedback":
        parts = [part.model_dump() for part in getattr(study.spec, table.key)]
        rows = [{columns[0]: part.get("key"), **part} for part in parts]
    return pd.DataFrame([[_cell(row.get(c)) for c in columns] for row in rows], columns=columns, dtype=str)


def _issues(study: Study) -> Rows:
    return [
        {"issue": issue.key, "side": side.key, **issue.model_dump(), **side.model_dump()}
        for issue in study.approval.issues
        for side in issue.sides
    ]


def _responses(study: Study) -> Rows:
    texts = {prompt.key: prompt.text for prompt in study.approval.prompts}
    stored = set(study.stimuli.values_list("prompt__key", "condition__name"))
    return [
        {
            "prompt": prompt,
            "prompt_text": texts[prompt],
            "condition": condition,
            "already_stored": (prompt, condition) in stored,
        }
        for prompt, condition in expected_responses(study)
    ]


def _ratings(study: Study) -> Rows:
    stimuli = sorted(study.stimuli.values_list("key", flat=True))
    return [{"stimulus": key, "item": item.key} for key in stimuli for item in study.approval.items]


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "; ".join(value) if isinstance(value, list) else value or ""
