"""Keeps studies that are edited in the browser to the addresses and keys that an administrator chose."""

from evenhand.errors import raise_problems
from evenhand.spec.model import ModelSpec
from evenhand.spec.study_file import StudySpec
from evenhand.spec.withheld import REMOVED_ADDRESS
from evenhand.studies.models import AllowedEndpoint


def destination(model: ModelSpec) -> tuple[str, str]:
    """Return the address that is called, and the variable whose key is sent there."""
    endpoint = model.endpoint()
    return endpoint.base_url, endpoint.api_key_env or ""


def require_allowed(spec: StudySpec, *, before: StudySpec | None = None) -> None:
    """Refuse a definition that names an endpoint which is not on the list.

    An edit may keep what `before` had, which only an administrator can have put there.
    """
    allowed = set(AllowedEndpoint.objects.values_list("base_url", "api_key_env"))
    allowed.add((REMOVED_ADDRESS, ""))  # An exported study file has it. It leads nowhere.
    allowed.update(destination(model) for model in (before.endpoints.values() if before else ()))
    problems = []
    for name, model in spec.endpoints.items():
        address, variable = destination(model)
        if (address, variable) not in allowed:
            key = f"the key in {variable}" if variable else "no key"
            problems.append(
                f"`{name}` would call {address} with {key}, which this server does not allow. "
                "Choose another endpoint, or ask an administrator to add this one under Endpoints."
            )
    raise_problems(problems)
