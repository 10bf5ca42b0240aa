"""A stored study as the input of its report."""

from dataclasses import dataclass, replace

import pandas as pd
from django.db.models import Count, Q

from analysis.evidence import sample
from analysis.evidence.approval import RATINGS
from analysis.evidence.approval_data import ApprovalData, Exclusions, mark_title
from analysis.evidence.covariates import default_covariates
from analysis.evidence.exclusions import Screened, screen_sources
from analysis.evidence.judges import read_judge_ratings
from analysis.evidence.privacy import PrivacyScreen
from analysis.evidence.side_styles import in_chosen_order, study_colours
from analysis.evidence.table import Scope, pick
from analysis.evidence.traits import mark_declined
from analysis.evidence.votes import read_votes
from analysis.formatting import count
from evenhand.errors import InputError
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.conversation import transcript
from evenhand.spec.questions import answer_name
from evenhand.stats.approval.frontier import infer_strategies
from evenhand.stats.sides import sort_sides
from evenhand.studies.models import Source, Study
from evenhand.studies.storage.transactions import snapshot
from surveys.allocation import TO_RATE
from surveys.held_responses import held_back
from surveys.models import NOT_GIVEN, DemographicAnswer, Participant, Stance, is_made_from_ratings
from surveys.questions.questionnaire import free_text_keys

ROLES = ("participant", "issue", "side", "stimulus", "prompt", "valence", "condition", "item")
ANALYSED = replace(RATINGS, declared=pick(RATINGS.declared, *ROLES, "answer", "score", "stimulus_simulated"))


def read_study(study: Study, source: str | None = None) -> ApprovalData:
    """Read every saved block of one source, less the excluded participants'. Sources are never mixed."""
    with snapshot():
        raters = sample.count_raters(study)
        source = source or sample.default_source(study, raters)
        if source not in raters:
            raise InputError(_no_ratings(study, source, raters))
        scope = Scope(study, [source])
        ratings = pd.concat(ANALYSED.read(scope), ignore_index=True)
        votes = read_votes(scope) if study.approval.comparisons else None
        votes = None if votes is None or votes.empty else votes
        made_up = bool(ratings.pop("stimulus_simulated").any())
        made_up |= votes is not None and bool(votes["stimulus_simulated"].any())
        ratings = ratings if ratings.empty else _without_stand_ins(ratings)
        notes = sample.describe_sample(study, source, raters)
        [screened] = scope.once(screen_sources)
        exclusions = _exclusions(study, source, ratings, screened)
        judge_ratings = read_judge_ratings(study)
        dropout, responses = _dropout(study, source, pairwise=False), _responses(study, source)
        vote_dropout = _dropout(study, source, pairwise=True) if study.approval.comparisons else None
        counted = ratings[~ratings["participant"].isin(screened.excluded)].reset_index(drop=True)
        answers = votes[~votes["excluded"]] if votes is not None and ratings.empty else counted
        people = answers["participant"].drop_duplicates()
        participants = _demographics(study, source, people)
        stimuli, feedback = _texts(study, counted), _feedback(study, source, people)

    if screened.excluded:
        notes.append(f"Excluded for quality: {count(len(screened.excluded), 'participant')}.")
    spec = study.approval
    field = sample.side_field(spec)
    stances = exclusions.stances[exclusions.stances["participant"].isin(people)].reset_index(drop=True)
    return ApprovalData(
        title=mark_title(study.title, simulated=source == Source.SIMULATED, stimulus_simulated=made_up),
        ratings=counted,
        votes=votes,
        sides=_sides(spec) if "issue" in ratings else _sides(spec)[NOT_GIVEN],
        pool=sample.shares_sides(spec),
        primary_item=spec.primary_item,
        issue_names={issue.key: issue.name or issue.key for issue in spec.issues},
        item_texts={item.key: item.text for item in spec.items if item.text != NOT_GIVEN},
        side_texts={
            (issue.key, getattr(side, field)): side.text
            for issue in spec.issues
            for side in issue.sides
            if issue.question != NOT_GIVEN
        },
        side_colours=study_colours(spec),
        strategies=_strategies(spec),
        simulated=source == Source.SIMULATED,
        pilot=source == Source.PILOT,
        stimulus_simulated=made_up,
        sample_notes=notes,
        dropout=dropout,
        vote_dropout=vote_dropout,
        scale=spec.shared_scale or (),
        item_scales={} if spec.shared_scale else spec.scales,
        reversed_items=[item.key for item in spec.items if item.reverse],
        participants=participants,
        covariates=[
            name
            for name in default_covariates(study, source)
            if participants is not None and name in participants
        ],
        stances=stances if "issue" in ratings else None,
        stimuli=stimuli,
        feedback=feedback,
        responses=responses,
        exclusions=exclusions,
        judge_ratings=judge_ratings,
    )


@dataclass(frozen=True)
class Design:
    """The parts of `ApprovalData` that decide which conditions are compared, and on what."""

    sides: dict[str, list[str]]
    pool: bool
    strategies: dict[str, str]
    responses: pd.DataFrame | None


def read_design(study: Study, source: str) -> Design:
    spec = study.approval
    return Design(_sides(spec), sample.shares_sides(spec), _strategies(spec), _responses(study, source))


def _without_stand_ins(ratings: pd.DataFrame) -> pd.DataFrame:
    """A role that an imported file lacked is left out, as `analyze approval` leaves it out."""
    absent = [
        role
        for role in ("issue", "item", "prompt")
        if all(key.startswith(NOT_GIVEN) for key in ratings[role].unique())
    ]
    return ratings.drop(columns=absent if ratings["valence"].ne("").any() else [*absent, "valence"])


def _strategies(spec: ApprovalSpec) -> dict[str, str]:
    """Return each condition's strategy.

    Ratings that 0.1.0 imported have theirs only in the conditions' names, which may hold a former side.
    """
    strategies: dict[str, str] = {condition.name: condition.strategy for condition in spec.conditions}
    if not is_made_from_ratings(spec) or set(strategies.values()) != {"default"}:
        return strategies
    former = spec.history.former_names if spec.history else {}
    sides = [name for place, names in former.items() if ".sides[" in place for name in names]
    return infer_strategies(strategies, set(sides).union(*_sides(spec).values()))


def _responses(study: Study, source: str) -> pd.DataFrame | None:
    """List the responses that could be rated. A study made from ratings knows only the rated ones."""
    if is_made_from_ratings(study.approval):
        return None
    held = held_back(study, study.stimuli.all()) if source == Source.REAL else set()
    rows = study.stimuli.values_list("pk", "prompt__issue__key", "prompt__key", "condition__name")
    offered = [names for pk, *names in rows if pk not in held]
    return pd.DataFrame(offered, columns=["issue", "prompt", "condition"])


def _demographics(study: Study, source: str, people: pd.Series) -> pd.DataFrame | None:
    """Read a column for each demographic and each question before the stances, free text aside."""
    stored = DemographicAnswer.objects.filter(sample.in_sample(study, [source]))
    rows = stored.exclude(key__in=free_text_keys(study.approval)).order_by("participant", "pk")
    given = list(rows.values_list("participant__pseudonym", "key", "answer"))
    opening = sample.opening_answers(study, source).order_by("participant", "pk")
    for person, key, part, answer in opening.values_list("participant__pseudonym", "key", "part", "answer"):
        given.append((person, answer_name(key, part), answer))
    # An import may have brought a demographic of the same name. What they said in the survey counts.
    answers = pd.DataFrame(given, columns=["person", "key", "answer"])
    answers = answers.drop_duplicates(["person", "key"], keep="last")
    answers = answers[answers["person"].isin(people)]
    if answers.empty:
        return None
    # Whoever answered the most shows the order of the questions.
    fullest = answers.groupby("person")["key"].transform("size").sort_values(ascending=False, kind="stable")
    wide = answers.pivot(index="person", columns="key", values="answer")
    wide = wide.reindex(index=people.sort_values(), columns=answers.loc[fullest.index, "key"].unique())
    wide = wide.rename(columns={"participant": "participant (question)"})
    return mark_declined(study, wide.fillna("")).rename_axis(index="participant", columns=None).reset_index()


def _texts(study: Study, ratings: pd.DataFrame) -> pd.DataFrame | None:
    rows = study.stimuli.exclude(text="").order_by("pk").values_list("key", "prompt__text", "text")
    shown = [(key, transcript(prompt), text) for key, prompt, text in rows]
    texts = pd.DataFrame(shown, columns=["stimulus", "prompt_text", "text"])
    texts = texts[texts["stimulus"].isin(ratings["stimulus"].unique())].reset_index(drop=True)
    return None if texts.empty else texts.replace({"prompt_text": {NOT_GIVEN: ""}})


def _feedback(study: Study, source: str, people: pd.Series) -> pd.DataFrame | None:
    blocks = sample.blocks_of(study, source).exclude(feedback="").order_by("participant", "pk")
    rows = blocks.values_list("participant__pseudonym", "stimulus__key", "feedback")
    comments = pd.DataFrame(list(rows), columns=["participant", "stimulus", "text"])
    comments = comments[comments["participant"].isin(people)].reset_index(drop=True)
    if comments.empty:
        return None
    # Only here are the recruiters' IDs known, which people sometimes type into a comment.
    screen = PrivacyScreen(study)
    return comments.assign(text=[screen.text(text, "free_text") for text in comments["text"]])


def _exclusions(study: Study, source: str, ratings: pd.DataFrame, screened: Screened) -> Exclusions:
    people = sample.people_of(study, source)
    consenting = Q(status__in=[Participant.Status.STARTED, Participant.Status.COMPLETED])
    counts = people.aggregate(
        arrived=Count("pk"),
        consented=Count("pk", filter=consenting | Q(consented_at__isnull=False)),
        screened_out=Count("pk", filter=Q(status=Participant.Status.SCREENED_OUT)),
        full=Count("pk", filter=Q(status=Participant.Status.FULL)),
    )
    taken = Stance.objects.filter(TO_RATE, participant__in=people).order_by("participant", "pk")
    stances = taken.values_list(
        "participant__pseudonym", "issue__key", f"side__{sample.side_field(study.approval)}"
    )
    return Exclusions(
        **counts,
        stances=pd.DataFrame(list(stances), columns=["participant", "issue", "side"]),
        all_ratings=ratings,
        decisions=screened.decisions,
        flags=screened.flags,
        observed=screened.observed,
    )


def _sides(spec: ApprovalSpec) -> dict[str, list[str]]:
    """Sort each issue's sides as `analyze approval` does, so that a gap has one sign in both reports."""
    field = sample.side_field(spec)
    sides = {issue.key: [getattr(side, field) for side in issue.sides] for issue in spec.issues}
    if not is_made_from_ratings(spec):  # Those keep the order of --sides.
        sides = {issue: sort_sides(names) for issue, names in sides.items()}
    return in_chosen_order(spec, sides)


def _dropout(study: Study, source: str, *, pairwise: bool) -> pd.DataFrame:
    """Count the blocks by condition and side. One that is still reserved has no outcome, and is left out."""
    side = f"stance__side__{sample.side_field(study.approval)}"
    blocks = (
        sample.blocks_of(study, source)
        .filter(rival__isnull=not pairwise)
        .exclude(sample.still_reserved())
        .filter(participant__arrived_at__isnull=False)  # A file of ratings does not say who left.
    )
    rows = [
        row
        for place in (["stimulus", "rival"] if pairwise else ["stimulus"])
        for row in blocks.values_list(f"{place}__condition__name", side).annotate(
            assigned=Count("pk"), rated=Count("pk", filter=sample.RATED)
        )
    ]
    counts = pd.DataFrame(rows, columns=["condition", "side", "assigned", "rated"])
    counts = counts.groupby(["condition", "side"], as_index=False).sum()
    return counts.assign(dropped=counts["assigned"] - counts["rated"])


def _no_ratings(study: Study, source: str, raters: dict[str, int]) -> str:
    if raters:
        remedy = (
            f"To analyse the ones that it has, give {' or '.join(f'--source {name}' for name in raters)}."
        )
    elif study.state == Study.State.OPEN:
        remedy = "Its survey is open: try again when someone has rated a response."
    else:
        remedy = f"Open its survey on the Launch page, or with `evenhand open {study.slug}`."
    return f"`{study.slug}` has no {source} ratings. {remedy}"
