"""Count the calls that an approval study lacks without planning them, which holds SQLite's write lock."""

from analysis.approval.text_review import text_review_plans
from evenhand.spec.briefs import briefs
from evenhand.studies.ledger import JobPlan
from evenhand.studies.ledger.estimates import ModelEstimate
from evenhand.studies.ledger.runs import settled_keys
from evenhand.studies.models import Study
from generation.judge_exchange import JUDGE_TOKENS
from generation.rating_jobs import rating_plans
from generation.rating_plan import wanted_ratings
from generation.stimulus_jobs import stimulus_plans, stimulus_token_cap
from generation.stimulus_plan import KIND, job_keys, stimulus_jobs, stored_texts


def count_tokens(study: Study, retry_all: bool) -> dict[str, ModelEstimate]:
    spec = study.approval
    done, given_up = settled_keys(study, retry_all)
    plans = {plan.key: plan for plan in _wanted_jobs(study) if plan.key not in done}
    # Twice, for a rating of a balanced response whose source has failed.
    for _ in range(2):
        given_up |= {key for key, plan in plans.items() if given_up.intersection(plan.after)}
    plans = {key: plan for key, plan in plans.items() if key not in given_up}

    def cap(plan: JobPlan) -> int:
        if plan.kind == KIND:
            return stimulus_token_cap(spec, plan.model)
        return spec.endpoints[plan.model].max_tokens or JUDGE_TOKENS

    models = {name: ModelEstimate() for name in spec.endpoints}
    for plan in plans.values():
        unused = sum(
            max(0, cap(each) - each.completion_tokens) for each in map(plans.get, plan.after) if each
        )
        model = models[plan.model]
        model.calls += 1
        model.prompt_tokens += plan.prompt_tokens
        model.completion_tokens += plan.completion_tokens
        model.most_prompt_tokens += plan.prompt_tokens + unused
        model.most_completion_tokens += max(cap(plan), plan.completion_tokens)
    return {name: model for name, model in models.items() if model.calls}


def _wanted_jobs(study: Study) -> list[JobPlan]:
    spec = study.approval
    asked, texts = briefs(spec), stored_texts(study)
    stimuli = list(stimulus_plans(spec, asked, job_keys(study, asked, texts), texts).values())
    expected = {plan.key: plan.completion_tokens for plan in stimuli}
    lengths = dict(stimulus_jobs(study).values_list("key", "completion_tokens")) | expected
    ratings = rating_plans(spec, wanted_ratings(study, spec, expected), lengths)
    judge = spec.quality.text_judge
    return [*stimuli, *ratings, *(text_review_plans(study, spec.endpoints[judge]).values() if judge else ())]
