"""Gather two conditions' ratings, from one approval study or from two."""

from typing import Any

import pandas as pd

from analysis.comparing.outcome import Outcome, Subject
from analysis.comparing.request import ComparisonRequest, Contender
from analysis.evidence import sample
from analysis.evidence.approval_data import ApprovalData
from analysis.evidence.stored_study import read_study
from analysis.evidence.traits import settle_weights
from analysis.evidence.weighting import apply_to_study
from analysis.formatting import count
from analysis.sample_options import SampleOptions
from evenhand.errors import InputError
from evenhand.stats.comparing.approval import NEW, OLD, compare_ratings
from evenhand.studies.models import Source, Study
from surveys.models import NOT_GIVEN

SCALE = "Approval runs from 0 to 1. The gap is the highest side's approval minus the lowest side's."
UNWEIGHTED = "The ratings of `{}` are not weighted or raked."
OTHER_PEOPLE = "Different people rated the two, so the samples may explain part of any difference."


def compare_conditions(request: ComparisonRequest) -> Outcome:
    study, other = request.new.study, request.old.study
    source = request.source or _default_source(request)
    data = _read(study, source, request)
    old_data = _read(other, source, request) if request.spans_studies else data
    ratings = [_ratings(request.new, data, NEW), _ratings(request.old, old_data, OLD)]
    responses = [_responses(request.new, data, NEW), _responses(request.old, old_data, OLD)]
    notes = [SCALE, *data.sample_notes]
    notes += [] if data.weighting else [UNWEIGHTED.format(study.slug)]
    prompts = _read_prompts(study)

    if request.spans_studies:
        _check_questions(study, other, data, old_data)
        matches = _match_prompts(study, other)
        ours = matches.set_index("prompt", drop=False)
        ratings = [_rename(ratings[0], ours), _rename(ratings[1], matches)]
        ratings[1]["participant"] = "other study: " + ratings[1]["participant"]
        responses = [
            None if rows is None else _rename(rows, names)
            for rows, names in zip(responses, (ours, matches), strict=True)
        ]
        if any(rows.empty for rows in ratings):
            raise InputError("The prompts that the two studies share have not been rated in both.")
        notes += [f"{other.slug}: {note}" for note in old_data.sample_notes]
        notes += [] if old_data.weighting else [UNWEIGHTED.format(other.slug)]
        if data.weighting or old_data.weighting:
            ratings = [rows if "weight" in rows else rows.assign(weight=1.0) for rows in ratings]
        notes += [f"The studies share {count(len(matches), 'prompt')}, matched by their text.", OTHER_PEOPLE]

    listed = [rows for rows in responses if rows is not None]
    comparison = compare_ratings(
        pd.concat(ratings, ignore_index=True),
        responses=pd.concat(listed, ignore_index=True) if len(listed) == 2 else None,
        sides=data.sides,
        pool=data.pool,
        item=data.primary_item,
        margin=request.margin,
    )
    subjects = {key: Subject(text) for key, text in prompts["text"].items()}
    simulated = any(each.simulated or each.stimulus_simulated for each in (data, old_data))
    return Outcome(request, comparison, "prompt", subjects, notes, simulated)


def _read(study: Study, source: str, request: ComparisonRequest) -> ApprovalData:
    """Read the ratings, weighted as the study's report weights them."""
    if (data := read_study(study, source)).ratings.empty:
        return data
    asked = SampleOptions(request.weight or "", unweighted=bool(request.unweighted))
    return apply_to_study(data, study, source, settle_weights(asked, study, source))


def _default_source(request: ComparisonRequest) -> str:
    """A gate must not pass on a rehearsal, merely because nobody real has rated yet."""
    study = request.new.study
    if request.margin is not None and not study.is_demo:
        return Source.REAL.value
    return sample.default_source(study, sample.count_raters(study))


def _ratings(contender: Contender, data: ApprovalData, role: str) -> pd.DataFrame:
    if not contender.study.approval.blocks:
        raise InputError(
            f"`{contender.study.slug}` has votes alone, and this compares ratings. "
            "Its report has the conditions' strengths."
        )
    rows = data.ratings[data.ratings["condition"] == contender.name]
    if rows.empty:
        raise InputError(
            f"`{contender.name}` has no ratings that count in `{contender.study.slug}`. "
            "Compare when participants have rated it."
        )
    return rows.assign(condition=role)


def _responses(contender: Contender, data: ApprovalData, role: str) -> pd.DataFrame | None:
    if data.responses is None:
        return None
    return data.responses[data.responses["condition"] == contender.name].assign(condition=role)


def _check_questions(study: Study, other: Study, data: ApprovalData, old_data: ApprovalData) -> None:
    def asked(each: Study, read: ApprovalData) -> dict[str, Any]:
        spec = each.approval
        sides = set(read.ratings["side"]) if read.pool else read.side_texts
        items = {(item.key, item.text, item.reverse) for item in spec.items}
        return {"items": (items, spec.primary_item), "scales": spec.scales, "sides": sides}

    ours, theirs = asked(study, data), asked(other, old_data)
    for part in ours:
        if ours[part] != theirs[part]:
            raise InputError(
                f"`{study.slug}` and `{other.slug}` have different {part}, so their ratings cannot be "
                "compared. Put both conditions in one study."
            )


def _read_prompts(study: Study) -> pd.DataFrame:
    rows = study.prompts.exclude(text=NOT_GIVEN).values_list("key", "issue__key", "text")
    return pd.DataFrame(sorted(rows), columns=["prompt", "issue", "text"]).set_index("prompt", drop=False)


def _match_prompts(study: Study, other: Study) -> pd.DataFrame:
    """Give the first study's prompt and issue for each of the other's prompts that has the same text."""
    ours, theirs = (_read_prompts(each).drop_duplicates("text") for each in (study, other))
    shared = theirs[theirs["text"].isin(ours["text"])]
    if shared.empty:
        raise InputError(
            f"`{study.slug}` and `{other.slug}` have no prompt in common. Prompts are matched by their "
            "exact text, so give both studies the same prompts."
        )
    return shared[["text"]].join(ours.set_index("text"), on="text")


def _rename(rows: pd.DataFrame, names: pd.DataFrame) -> pd.DataFrame:
    rows = rows[rows["prompt"].isin(names.index)]
    return rows.assign(issue=rows["prompt"].map(names["issue"]), prompt=rows["prompt"].map(names["prompt"]))
