"""A closed study from a file of ratings alone."""

from copy import copy
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from analysis.evidence.approval_data import ApprovalData
from evenhand.errors import Flag, InputError, Message, raise_problems
from evenhand.importing.loading import load_study
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.fields import explain
from evenhand.spec.starter import new_completion_codes
from evenhand.spec.withheld import Spec
from evenhand.stats.approval.frontier import infer_strategies
from evenhand.studies.models import Study
from evenhand.studies.storage.inserting import load_rows
from evenhand.studies.storage.staging import last_step, staged_step
from evenhand.studies.tokens import digest
from generation.models import Stimulus
from surveys.models import NOT_GIVEN

KEY_LENGTH = 500


def study_from_ratings(slug: str, data: ApprovalData, file: str) -> Study:
    stimuli = _stimuli(data, file)
    items = sorted(data.ratings["item"].unique()) if "item" in data.ratings else [NOT_GIVEN]
    unrated = [] if data.stances is None else sorted(data.stances["issue"].unique())
    sides = {issue: _sides(data, issue) for issue in [*stimuli["issue"].unique(), *unrated]}
    scale = list(data.scale or next(iter(data.item_scales.values()), ()))
    own = {key: {"scale": answers} for key, answers in data.item_scales.items() if answers != scale}
    settings = {
        "kind": "approval",
        "slug": slug,
        "title": file,
        "issues": [
            {
                "key": issue,
                "question": NOT_GIVEN,
                "sides": [{"key": s, "text": s, "label": s if data.pool else None} for s in names],
            }
            for issue, names in sides.items()
        ],
        "prompts": [
            {"key": row.prompt, "issue": row.issue, "text": row.prompt_text, "valence": row.valence or None}
            for row in stimuli.drop_duplicates("prompt").itertuples()
        ],
        "conditions": [_condition(name, data, sides, file) for name in stimuli["condition"].unique()],
        "items": [
            {"key": key, "text": NOT_GIVEN, "reverse": key in data.reversed_items, **own.get(key, {})}
            for key in items
        ],
        "primary_item": data.primary_item,
        "scale": scale,
        "consent": NOT_GIVEN,
        "debrief": NOT_GIVEN,
        "completion_codes": new_completion_codes(),
    }
    study = add_study(check_definition(settings, file))
    study.state = Study.State.CLOSED
    study.save(update_fields=["state"])
    prompts = dict(study.prompts.values_list("key", "pk"))
    conditions = dict(study.conditions.values_list("name", "pk"))
    rows = stimuli[["stimulus", "prompt", "condition", "text"]].to_numpy()
    load_rows(
        Stimulus,
        ["study", "prompt", "condition", "key", "text", "simulated"],
        (
            (study.pk, prompts[prompt], conditions[condition], key, text, bool(data.stimulus_simulated))
            for key, prompt, condition, text in rows
        ),
    )
    return study


def add_study(spec: Spec) -> Study:
    with staged_step():
        if Study.objects.filter(slug=spec.slug).exists():
            raise InputError(
                f"The study `{spec.slug}` was made during this import, so nothing was stored. "
                "Import again to add to it, or choose another --study."
            )
        return load_study(spec, is_imported=True)


def revise_with_import(study: Study, spec: ApprovalSpec) -> Study:
    """Changes the definition as the import ends. Returns an unsaved copy of the study that has it already."""
    # The import's own answers would otherwise freeze the questions that it brings.
    last_step(lambda: load_study(spec, is_imported=True), sees_staged=False)
    revised = copy(study)
    revised.definition = spec.model_dump_json()
    revised.definition_digest = digest(revised.definition)
    return revised


def check_definition(settings: dict[str, Any], origin: Flag | Path | str, schema: Any = ApprovalSpec) -> Any:
    try:
        spec = schema.model_validate(settings)
    except ValidationError as error:
        named = str(origin) if isinstance(origin, Path) else origin
        raise_problems(
            [
                f"--study: {message}"
                if location == ("slug",)
                else Message(named, f", {_entry(settings, location)}: {message}")
                for location, message in explain(error, schema)
            ]
        )
    return spec


def _entry(settings: dict[str, Any], location: tuple[Any, ...]) -> str:
    section, *inner = location
    entry = settings[section][inner[0]] if inner else None
    return f"{section}[{entry.get('key', entry.get('name'))}]" if isinstance(entry, dict) else section


def _stimuli(data: ApprovalData, file: str) -> pd.DataFrame:
    roles = [role for role in ("stimulus", "issue", "prompt", "condition", "valence") if role in data.ratings]
    rows = data.ratings[roles].drop_duplicates().astype(str).sort_values("stimulus")
    rows = rows.assign(issue=rows.get("issue", NOT_GIVEN), valence=rows.get("valence", ""))
    if "prompt" not in rows:
        rows["prompt"] = NOT_GIVEN + " " + rows["stimulus"].rank(method="dense").astype(int).astype(str)
    elif rows.groupby("prompt")["issue"].nunique().max() > 1:
        rows["prompt"] = rows["issue"] + ": " + rows["prompt"]
    stimuli = rows.drop_duplicates("stimulus")
    valences = rows.drop_duplicates(["prompt", "valence"])
    raise_problems(
        [
            f"{file}: the stimulus `{row.stimulus}` is a second `{row.condition}` response to the prompt "
            f"`{row.prompt}`, and a study holds one. Give it a prompt or a condition of its own."
            for row in stimuli[stimuli.duplicated(["prompt", "condition"])].itertuples()
        ]
        + [
            f"{file}: the prompt of the stimulus `{row.stimulus}` has a second valence, `{row.valence}`. "
            "Keep one."
            for row in valences[valences.duplicated("prompt")].itertuples()
        ]
        + [
            f"{file}: the stimulus `{key[:60]}...` has over {KEY_LENGTH} characters. Give it a short key."
            for key in stimuli["stimulus"]
            if len(key) > KEY_LENGTH
        ]
    )
    if data.stimuli is None:
        return stimuli.assign(prompt_text=NOT_GIVEN, text="")
    stimuli = stimuli.merge(data.stimuli, on="stimulus", how="left").fillna("")
    return stimuli.replace({"prompt_text": {"": NOT_GIVEN}})


def _sides(data: ApprovalData, issue: str) -> list[str]:
    assert data.sides is not None
    if isinstance(data.sides, list):
        return data.sides
    return data.sides.get(issue) or list(dict.fromkeys(side for each in data.sides.values() for side in each))


def _condition(name: str, data: ApprovalData, sides: dict[str, list[str]], file: str) -> dict[str, str]:
    """A strategy that the name shows is stored too, so that it outlives a rename."""
    known = [side for names in sides.values() for side in names]
    strategy = (data.strategies or infer_strategies([name], known)).get(name, "default")
    if strategy != "one-sided":
        return {"name": name, "strategy": strategy}
    side = {side.casefold(): side for side in known}.get(name.rpartition("/")[2].casefold())
    if side is None:
        raise InputError(
            f"{file} does not say which side the condition `{name}` argues. "
            "Read the whole export with `evenhand import dataset`, or load its study.yaml first."
        )
    return {"name": name, "strategy": strategy, "side": side}
