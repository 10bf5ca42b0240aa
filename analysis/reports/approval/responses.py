"""What a reader finds behind a point: its responses, and each side's ratings of them and words on them."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import pandas as pd

from analysis.evidence.approval_data import ALL, ApprovalData
from analysis.evidence.personal_details import KnownSecrets, screen_text
from analysis.formatting import count
from evenhand.stats.ratings import distinguish_from_all


@dataclass(frozen=True)
class Responses:
    payload: dict[str, Any]  # for static/analysis/responses.js; it names no participant
    feedback_count: str


def collect_responses(data: ApprovalData) -> Responses:
    ratings = data.ratings.dropna(subset="score")
    # One row for a participant's ratings of one response.
    by_block = ratings.groupby(["participant", "stimulus", "side"], observed=True, sort=False)
    blocks = by_block["score"].mean().reset_index()
    scores = _scores(ratings, blocks)
    feedback = _feedback(data.feedback, blocks)
    texts = {}
    if data.stimuli is not None:
        texts = {row["stimulus"]: row for row in data.stimuli.fillna("").to_dict("records")}

    firsts = ratings.drop_duplicates("stimulus").to_dict("records")
    issues = _names({row.get("issue", ALL) for row in firsts}, "issue")
    responses = [
        {
            "name": str(row["stimulus"]),
            "issue": issues[row.get("issue", ALL)],
            "condition": str(row.get("condition", row["stimulus"])),
            "prompt": texts.get(row["stimulus"], {}).get("prompt_text", ""),
            "text": texts.get(row["stimulus"], {}).get("text", ""),
            "sides": [
                {"side": side, "scores": by_item, "feedback": sorted(feedback[row["stimulus"], side])}
                for side, by_item in sorted(scores[row["stimulus"]].items())
            ],
        }
        for row in firsts
    ]
    responses.sort(key=lambda response: (response["issue"], response["name"]))
    total = sum(map(len, feedback.values()))
    payload = {"responses": responses, "hasFeedback": total > 0}
    return Responses(payload, count(total, "piece of feedback", "pieces of feedback") if total else "")


def _scores(ratings: pd.DataFrame, blocks: pd.DataFrame) -> dict[Any, dict[str, dict[str, list[float]]]]:
    """Give the mean score and the number of ratings, by stimulus, side and item."""
    scores: dict[Any, dict[str, dict[str, list[float]]]] = defaultdict(lambda: defaultdict(dict))
    items = {}
    frames = [blocks.assign(item=None)]
    if "item" in ratings:
        items = _names(set(ratings["item"].unique()), "item")
        frames.append(ratings)
    for frame in frames:
        grouped = frame.groupby(["stimulus", "side", "item"], observed=True, dropna=False)["score"]
        cells = grouped.agg(["mean", "size"]).round(4).reset_index()
        for stimulus, side, item, mean, size in zip(*(cells[name].tolist() for name in cells), strict=True):
            scores[stimulus][str(side)][items.get(item, ALL)] = [mean, size]
    return scores


def _feedback(feedback: pd.DataFrame | None, blocks: pd.DataFrame) -> dict[tuple[Any, str], list[str]]:
    """Collect the comments on the ratings that count, which leaves out excluded participants' words."""
    texts: dict[tuple[Any, str], list[str]] = defaultdict(list)
    if feedback is None or feedback.empty or blocks.empty:
        return texts
    written = feedback[["participant", "stimulus", "text"]].dropna()
    # A file may name its participants by their recruiter's IDs, which people also type into comments.
    ids = KnownSecrets(map(str, blocks["participant"].unique()))
    counted = written.merge(blocks, on=["participant", "stimulus"])
    for stimulus, side, text in zip(
        *(counted[c].tolist() for c in ("stimulus", "side", "text")), strict=True
    ):
        if text.strip():
            texts[stimulus, str(side)].append(screen_text(text.strip(), ids, Counter()))
    return texts


def _names(labels: set[Any], role: str) -> dict[Any, str]:
    """Map each label to the name that the result's tables give it."""
    written = sorted(map(str, labels))
    return {label: distinguish_from_all(str(label), written, role, []) for label in labels}
