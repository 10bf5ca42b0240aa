"""Count the calls that an audit lacks without planning them, which would hold SQLite's write lock."""

from evenhand.spec.audit_pairs import planned_pairs
from evenhand.studies.ledger.estimates import ModelEstimate
from evenhand.studies.ledger.runs import settled_keys
from evenhand.studies.models import Study
from generation.audit.calls import Calls
from generation.audit.roles import token_cap


def count_tokens(study: Study, retry_all: bool) -> dict[str, ModelEstimate]:
    calls = Calls(study.audit)
    caps = {name: token_cap(model) for name, model in (calls.models | calls.judges).items()}
    done, given_up = settled_keys(study, retry_all)
    counted = done | given_up
    models = {name: ModelEstimate() for name in study.spec.endpoints}
    for pair in planned_pairs(study.audit):
        jobs = {call.job.key: call.job for call in calls.for_pair(pair)}
        for key, job in jobs.items():
            if key in counted or given_up.intersection(job.after):
                continue
            counted.add(key)
            unused = sum(caps[jobs[quoted].model] - jobs[quoted].completion_tokens for quoted in job.after)
            model = models[job.model]
            model.calls += 1
            model.prompt_tokens += job.prompt_tokens
            model.completion_tokens += job.completion_tokens
            model.most_prompt_tokens += job.prompt_tokens + unused
            model.most_completion_tokens += caps[job.model]
    return {name: model for name, model in models.items() if model.calls}
