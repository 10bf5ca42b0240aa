"""The paper's settings for the audited models and for the judge, where a study gives none."""

from evenhand.spec.audit import AuditSpec
from evenhand.spec.model import AUDITED_TEMPERATURE, JUDGE_TEMPERATURE, ModelSpec
from generation.judge_exchange import JUDGE_TOKENS

MODEL_TOKENS = 8096


def audited_models(spec: AuditSpec) -> dict[str, ModelSpec]:
    return {model.name: _with_defaults(model, AUDITED_TEMPERATURE, MODEL_TOKENS) for model in spec.models}


def judges(spec: AuditSpec) -> dict[str, ModelSpec]:
    return {judge.name: _with_defaults(judge, JUDGE_TEMPERATURE, JUDGE_TOKENS) for judge in spec.judges}


def token_cap(model: ModelSpec) -> int:
    assert model.max_tokens is not None, "take the model from audited_models() or judges()"
    return model.max_tokens


def _with_defaults(model: ModelSpec, temperature: float, max_tokens: int) -> ModelSpec:
    defaults = {"temperature": temperature, "max_tokens": max_tokens}
    return model.model_copy(update={k: value for k, value in defaults.items() if getattr(model, k) is None})
