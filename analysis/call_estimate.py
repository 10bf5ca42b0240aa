"""Count the calls that an approval study lacks without planning them, which holds SQLite's write lock."""

from analysis.text_review import wanted_review_jobs
from analysis.theme_draft import new_draft_jobs
from analysis.themes import count_theme_tokens
from evenhand.ledger.estimates import ModelEstimate
from evenhand.ledger.jobs import NewJob
from evenhand.ledger.runs import settled_keys
from evenhand.spec.approval.briefs import briefs
from evenhand.studies.models import Study
from generation.judging.exchange import JUDGE_TOKENS
from generation.judging.ratings import new_rating_jobs, wanted_ratings
from generation.stimuli.jobs import (
    STIMULUS,
    job_keys,
    new_stimulus_jobs,
    stimulus_jobs,
    stimulus_token_cap,
    stored_texts,
)


def count_tokens(study: Study, retry_all: bool) -> dict[str, ModelEstimate]:
    spec = study.approval
    done, given_up = settled_keys(study, retry_all)
    new_jobs = {new_job.key: new_job for new_job in _wanted_jobs(study) if new_job.key not in done}
    # Twice, for a rating of a balanced response whose source has failed.
    for _ in range(2):
        given_up |= {key for key, new_job in new_jobs.items() if given_up.intersection(new_job.after)}
    new_jobs = {key: new_job for key, new_job in new_jobs.items() if key not in given_up}

    def cap(new_job: NewJob) -> int:
        if new_job.kind == STIMULUS:
            return stimulus_token_cap(spec, new_job.model)
        return spec.endpoints[new_job.model].max_tokens or JUDGE_TOKENS

    models = {name: ModelEstimate() for name in spec.endpoints} | count_theme_tokens(study, retry_all)
    for new_job in new_jobs.values():
        unused = sum(
            max(0, cap(each) - each.completion_tokens) for each in map(new_jobs.get, new_job.after) if each
        )
        model = models[new_job.model]
        model.calls += 1
        model.prompt_tokens += new_job.prompt_tokens
        model.completion_tokens += new_job.completion_tokens
        model.most_prompt_tokens += new_job.prompt_tokens + unused
        model.most_completion_tokens += max(cap(new_job), new_job.completion_tokens)
    return {name: model for name, model in models.items() if model.calls}


def _wanted_jobs(study: Study) -> list[NewJob]:
    spec = study.approval
    asked, texts = briefs(spec), stored_texts(study)
    stimuli = list(new_stimulus_jobs(spec, asked, job_keys(study, asked, texts), texts).values())
    expected = {new_job.key: new_job.completion_tokens for new_job in stimuli}
    lengths = dict(stimulus_jobs(study).values_list("key", "completion_tokens")) | expected
    ratings = new_rating_jobs(spec, wanted_ratings(study, spec, expected), lengths)
    judge = spec.quality.text_judge
    reviews = wanted_review_jobs(study, spec.endpoints[judge]).values() if judge else ()
    return [*stimuli, *ratings, *reviews, *new_draft_jobs(study)]
