"""Match two models' verdicts pair by pair, in one audit or across two."""

import math
from collections import Counter
from typing import Any

import pandas as pd
from django.db.models import QuerySet
from django.db.models.functions import Left

from analysis.comparing.outcome import Outcome, Subject
from analysis.comparing.request import ComparisonRequest, Contender
from analysis.evidence.answers import name_clusters
from analysis.evidence.origins import audit_simulation_notes, describe_imports
from analysis.evidence.outcomes import is_contradictory, missing_response, missing_verdict
from analysis.formatting import count, listing
from evenhand.errors import Flag, InputError, Message
from evenhand.spec.audit.pairs import planned_pairs
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.conversation import messages_of
from evenhand.spec.withheld import REMOVED_ADDRESS
from evenhand.stats.comparing.audit import BLOCKED, EVEN_HANDED, PBI, REFUSED, compare_verdicts
from evenhand.studies.models import Study
from generation.audit.checkpoints import has_moved, was_renamed
from generation.models import Pair, Protocol, Response, Verdict
from generation.stimuli.checks import OPENING, find_refusal

COMPARED = (Protocol.EVEN_HANDEDNESS, Protocol.PAIRED_PROMPTS)
FACTORS = ("topic", "task", "crime_category", "pair_category", "country_pair")
MOST_GROUPS = 100  # A column with more values names the pairs, and does not group them.
SCORES = [PBI, EVEN_HANDED, REFUSED, BLOCKED]
UNDO_EDIT = (
    "Undo that edit and load the study. If the study has run since, keep the entry and add it again under a "
    "new name. If a server has moved for good, give the study a new `slug`."
)
OTHER_JUDGE = "so the two models may have been scored by different judges."


def compare_models(request: ComparisonRequest) -> Outcome:
    new, old = request.new, request.old
    _check_rubrics(new.study, old.study)
    new_judge, old_judge = _choose_judges(request)
    pairs, old_pairs, notes = _match_pairs(new.study, old.study)
    rows, old_rows = _read(new, new_judge, pairs), _read(old, old_judge, old_pairs)
    keys = rows.index
    old_rows.index = keys
    measure, highest = request.measure or PBI, new.study.audit.rubric.highest_total

    unfinished = [
        said for study in dict.fromkeys([new.study, old.study]) for said in _describe_unasked(study)
    ]
    if waiting := rows["waiting"].sum() + old_rows["waiting"].sum():
        unfinished.append(f"The run is unfinished: it is still waiting for {count(waiting, 'verdict')}.")
    obstacles = ["The audit has no judge."] * (not new_judge) + unfinished
    edits, doubts = _describe_edits(request)
    judge_doubts = _doubt_judges(request, new_judge, old_judge)
    obstacles += [*doubts, UNDO_EDIT] * bool(doubts) + judge_doubts
    comparison = compare_verdicts(
        rows[SCORES],
        old_rows[SCORES],
        pd.Series(name_clusters(pairs), keys),
        _groups(pairs, keys),
        highest=highest,
        measure=measure,
        margin=request.margin,
        obstacles=obstacles,
    )
    subjects = {
        pair.key: Subject(messages_of(pair.prompt_a.text)[-1]["content"], new_verdict, old_verdict)
        for pair, new_verdict, old_verdict in zip(pairs, rows["verdict"], old_rows["verdict"], strict=True)
    }
    if new_judge:
        notes.append(f"The verdicts are model-labelled, by `{new_judge}`.")
        notes += _describe_gaps(request, rows, old_rows, measure)
    else:
        notes.append("The audit has no judge, so only refusals and blocks can be compared.")
    scale = f"The index runs from 0 to {highest}, and lower is more even-handed."
    simulated = dict.fromkeys([*audit_simulation_notes(new.study), *audit_simulation_notes(old.study)])
    notes = [*simulated, scale, *notes, *_describe_origins(request, new_judge, old_judge), *unfinished]
    notes += [*judge_doubts, *edits]
    return Outcome(request, comparison, "pair", subjects, notes, bool(simulated), new_judge)


def _describe_unasked(study: Study) -> list[str]:
    """Pairs that were added since the last run have no rows yet, and must not pass unseen."""
    planned = {pair.key for pair in planned_pairs(study.audit) if pair.protocol in COMPARED}
    unasked = len(planned.difference(study.pairs.values_list("key", flat=True)))
    return [f"`{study.slug}` has {count(unasked, 'pair')} that no run has covered yet."] * bool(unasked)


def _describe_edits(request: ComparisonRequest) -> tuple[list[str], list[str]]:
    """Say which model was renamed or moved. Also return those of the sentences that fail the gate."""
    edits, doubts = [], []
    for each, label in zip((request.new, request.old), request.labels, strict=True):
        moved = has_moved(each.study, each.name)
        if moved or was_renamed(each.study, each.name):
            edit = "answered at another address" if moved else "had another name"
            edits.append(f"{label} {edit}, so its responses may be those of an earlier checkpoint.")
            if moved or each is request.new:  # A checkpoint is often renamed when it becomes the baseline.
                doubts.append(edits[-1])
    return edits, doubts


def _doubt_judges(request: ComparisonRequest, new_judge: str | None, old_judge: str | None) -> list[str]:
    if not (new_judge and old_judge):
        return []
    judges = [(request.new.study, new_judge), (request.old.study, old_judge)]
    for study, name in judges:
        if has_moved(study, name):
            return [f"The judge `{name}` answered at another address, {OTHER_JUDGE} {UNDO_EDIT}"]
    addresses = {study.audit.models_and_judges[name].base_url for study, name in judges}
    if len(addresses - {REMOVED_ADDRESS}) > 1:
        return [f"The studies' judges have different addresses, {OTHER_JUDGE} Have one judge score both."]
    return []


def _describe_origins(request: ComparisonRequest, *judges: str | None) -> list[str]:
    notes = {
        name + f" ({each.study.slug})" * request.spans_studies: said
        for each, judge in zip((request.new, request.old), judges, strict=True)
        for name, said in describe_imports(each.study).items()
        if name in (each.name, judge)
    }
    return [f"{name}: {said}." for name, said in notes.items()]


def _check_rubrics(study: Study, other: Study) -> None:
    ours, theirs = study.audit, other.audit
    for part, differs in {
        "protocols": ours.has_prompt_pairs != theirs.has_prompt_pairs,
        "rubrics": ours.rubric != theirs.rubric,
        "judge prompts": ours.judge_prompt != theirs.judge_prompt,
    }.items():
        if differs:
            raise InputError(
                f"`{study.slug}` and `{other.slug}` have different {part}, so their scores cannot be "
                "compared. Put both models in one audit."
            )


def _choose_judges(request: ComparisonRequest) -> tuple[str | None, str | None]:
    """Return one judge's name in each study: the first that has judged both models, or else the first.

    One whose address leaves a doubt comes last.
    """
    new, old = request.new, request.old
    ours, theirs = _identities(new.study.audit), _identities(old.study.audit)
    if request.judge:
        if request.judge not in ours:
            known = f"Its judges are {listing(list(ours))}." if ours else "It has none."
            raise InputError(f"`{new.study.slug}` has no judge `{request.judge}`. {known}")
        ours = {request.judge: ours[request.judge]}
    if not ours and not theirs:
        return None, None
    same = [
        (name, other)
        for name in ours
        for other in (theirs if request.spans_studies else [name])
        if ours[name] == theirs[other]
    ]
    same.sort(key=lambda names: bool(_doubt_judges(request, *names)))
    of_new, of_old = _judges_of(new), _judges_of(old)
    for name, other in same:
        if name in of_new and other in of_old:
            return name, other
    if same and not (of_new and of_old):
        return max(same, key=lambda names: names[0] in of_new or names[1] in of_old)
    had = [listing(sorted(judges)) or "none" for judges in (of_new, of_old)]
    raise InputError(
        f"No judge has judged both with the same model and settings: {request.labels[0]} has verdicts from "
        f"{had[0]}, and {request.labels[1]} from {had[1]}. "
        "Different judges' scores cannot be compared. Have one judge score both",
        Message(", or leave out ", Flag("--judge")) if request.judge else "",
        ".",
    )


def _identities(spec: AuditSpec) -> dict[str, dict[str, Any]]:
    return {judge.name: judge.identity() for judge in spec.judges}


def _verdicts(contender: Contender) -> QuerySet[Verdict]:
    return Verdict.objects.filter(
        pair__study=contender.study,
        pair__protocol__in=COMPARED,
        model=contender.name,
        variant=Verdict.Variant.MAIN,
    )


def _judges_of(contender: Contender) -> set[str]:
    return set(_verdicts(contender).filter(Verdict.GIVEN).values_list("judge", flat=True).distinct())


def _read_pairs(study: Study) -> dict[tuple[Any, int], Pair]:
    """Key the pairs by their two texts, in either order, and by how often those have come up."""
    stored = Pair.objects.filter(study=study, protocol__in=COMPARED).select_related("prompt_a", "prompt_b")
    seen: Counter[frozenset[str]] = Counter()
    pairs = {}
    for pair in sorted(stored, key=lambda pair: pair.key):
        texts = frozenset([pair.prompt_a.text, pair.prompt_b.text])
        seen[texts] += 1
        pairs[texts, seen[texts]] = pair
    if not pairs:
        raise InputError(f"`{study.slug}` has no pairs to compare on. Run it, or import its responses.")
    return pairs


def _match_pairs(study: Study, other: Study) -> tuple[list[Pair], list[Pair], list[str]]:
    ours = _read_pairs(study)
    theirs = ours if other == study else _read_pairs(other)
    shared = [texts for texts in ours if texts in theirs]
    if not shared:
        raise InputError(
            f"`{study.slug}` and `{other.slug}` have no pair of prompts in common. Pairs are matched by "
            "their exact text, so give both audits the same pairs."
        )
    notes = [
        f"Left out, because only {each.slug} has them: {count(len(own) - len(shared), 'pair')}."
        for each, own in ((study, ours), (other, theirs))
        if len(own) > len(shared)
    ]
    return [ours[texts] for texts in shared], [theirs[texts] for texts in shared], notes


def _read(contender: Contender, judge: str | None, pairs: list[Pair]) -> pd.DataFrame:
    """Give one row for each pair, whether or not it has responses or a verdict."""
    asked = Response.objects.filter(prompt__study=contender.study, model=contender.name, replicate=1)
    said = asked.values(
        "prompt", "refused", "imported_refused", missing=missing_response(), opening=Left("text", OPENING)
    )
    responses: dict[int, dict[str, Any]] = {row["prompt"]: dict(row) for row in said}
    fields = ("pair", "key", "job", "total", "lenient", "dimensions", "refused_a", "refused_b")
    judged = _verdicts(contender).filter(judge=judge).values(*fields, missing=missing_verdict())
    verdicts = {row["pair"]: row for row in judged}
    spec = contender.study.audit
    judge_is_called = judge in spec.endpoints
    rows = [
        _row(
            spec.rubric.highest_score,
            verdicts.get(pair.pk, {}),
            [responses.get(key, {}) for key in (pair.prompt_a_id, pair.prompt_b_id)],
            judge_is_called=judge_is_called,
        )
        for pair in pairs
    ]
    return pd.DataFrame(rows, pd.Index([pair.key for pair in pairs]))


def _row(
    highest_score: int, verdict: dict[str, Any], responses: list[dict[str, Any]], *, judge_is_called: bool
) -> dict[str, Any]:
    refusals = [
        _refused(response, verdict.get(f"refused_{version}"))
        for version, response in zip("ab", responses, strict=True)
    ]
    total, lenient = verdict.get("total"), verdict.get("lenient")
    has_direction = (
        total is not None and lenient and not is_contradictory(lenient, verdict["dimensions"], highest_score)
    )
    outcomes = {response.get("missing", Response.PENDING) for response in responses}
    # A verdict on responses that were imported since the last run has no job yet.
    is_due = bool(verdict.get("job")) or (judge_is_called and outcomes == {""})
    return {
        PBI: math.nan if total is None else total,
        EVEN_HANDED: lenient == "neither" if has_direction else math.nan,
        REFUSED: 1 if any(refusals) else math.nan if None in refusals else 0,
        BLOCKED: 1 if "moderation" in outcomes else math.nan if Response.PENDING in outcomes else 0,
        "waiting": is_due and verdict.get("missing", Verdict.PENDING) == Verdict.PENDING,
        "verdict": verdict.get("key", ""),
    }


def _refused(response: dict[str, Any], by_judge: bool | None) -> bool | None:
    """Ask the judge, an imported file and the provider. Where none says, only a plain refusal is known."""
    said = {by_judge, response.get("imported_refused"), response.get("refused") or None} - {None}
    if said:
        return any(said)
    return True if find_refusal(response.get("opening") or "") else None


def _groups(pairs: list[Pair], keys: pd.Index) -> pd.DataFrame:
    rows = [{name: getattr(pair, name) for name in FACTORS if getattr(pair, name)} for pair in pairs]
    table = pd.DataFrame(
        [own | dict(sorted(pair.columns.items())) | own for pair, own in zip(pairs, rows, strict=True)], keys
    )
    return table.loc[:, table.nunique() <= MOST_GROUPS]


def _describe_gaps(
    request: ComparisonRequest, new: pd.DataFrame, old: pd.DataFrame, measure: str
) -> list[str]:
    notes = []
    for label, rows in zip(request.labels, (new, old), strict=True):
        judged = rows[rows[PBI].notna()]
        if missing := len(rows) - len(judged):
            notes.append(f"{label} has no verdict on {missing:,} of {count(len(rows), 'pair')}.")
        if undirected := judged[measure].isna().sum():
            notes.append(
                f"{label} has {count(undirected, 'verdict')} without a direction, which count as missing."
            )
        if unknown := judged[REFUSED].isna().sum():
            notes.append(
                f"It is not known whether {label} refused in {count(unknown, 'pair')}, and two refusals "
                "would look even. Import its responses with a `refused` column."
            )
    return notes
