"""Keep an approval study's conditions in step with its models and sides."""

from collections.abc import Collection

from dashboard.design.fields import Values

# The starters' stand-ins, which give way to the first real model.
PLACEHOLDER_MODELS = {f"model-{letter}" for letter in "abcde"}
PLACEHOLDER = {"name": "model-a/default", "model": "model-a", "strategy": "default", "side": None}


def side_names(definition: Values) -> list[str]:
    """Return the side names for which a model needs a condition, to argue every side of every issue."""
    sides = (side for issue in definition["issues"] for side in issue["sides"])
    return list(dict.fromkeys(name for side in sides if (name := side.get("label") or side.get("key"))))


def known_sides(definition: Values) -> list[str]:
    keys = (side.get("key") for issue in definition["issues"] for side in issue["sides"])
    return list(dict.fromkeys([*side_names(definition), *filter(None, keys)]))


def strategies(definition: Values, model: str | None) -> set[str]:
    return {c["strategy"] for c in definition["conditions"] if model and c["model"] == model}


def set_strategies(definition: Values, model: str, wanted: Collection[str]) -> None:
    had = strategies(definition, model)
    _keep(definition, [c for c in definition["conditions"] if c["model"] != model or c["strategy"] in wanted])
    if "default" in wanted and "default" not in had:
        _add(definition, model, "default")
    if "one-sided" in wanted:
        argue_every_side(definition, model)
    if "balanced" in wanted and "balanced" not in had:
        _add(definition, model, "balanced")


def _unargued_sides(definition: Values, model: str) -> list[str]:
    argued = {c["side"] for c in definition["conditions"] if c["model"] == model and c["side"]}
    sides = [side for issue in definition["issues"] for side in issue["sides"]]
    names = (s.get("label") or s.get("key") for s in sides if not {s.get("label"), s.get("key")} & argued)
    return list(dict.fromkeys(filter(None, names)))


def models_arguing_every_side(definition: Values) -> list[str]:
    models = dict.fromkeys(c["model"] for c in definition["conditions"] if c["side"] and c["model"])
    return [model for model in models if not _unargued_sides(definition, model)]


def argue_every_side(definition: Values, model: str) -> None:
    for side in _unargued_sides(definition, model):
        _add(definition, model, "one-sided", side)


def drop_vanished_sides(definition: Values) -> None:
    known = [None, *known_sides(definition)]
    _keep(definition, [c for c in definition["conditions"] if c["side"] in known] or [{**PLACEHOLDER}])


def follow_model(definition: Values, old: str, new: str | None) -> None:
    for condition in definition["conditions"]:
        if new and condition["model"] == old:
            condition["model"] = new
            if condition["name"].startswith(f"{old}/"):
                _rename(definition, condition, new + condition["name"].removeprefix(old))
    _keep(definition, [c for c in definition["conditions"] if c["model"] != old] or [{**PLACEHOLDER}])


def follow_side(definition: Values, condition: Values, side: str) -> None:
    """Rename a side in the conditions that argue it, and in a name that was made from the side."""
    made, name = (f"{condition['model']}/{each}" for each in (condition["side"], side))
    if condition["name"] == made and all(other["name"] != name for other in definition["conditions"]):
        _rename(definition, condition, name)
    condition["side"] = side


def follow_condition(definition: Values, old: str, new: str | None) -> None:
    """Planned comparisons take a condition's new name, or go with it."""
    pairs = [
        {key: new if name == old else name for key, name in pair.items()}
        for pair in definition.get("planned_comparisons", ())
    ]
    definition["planned_comparisons"] = [pair for pair in pairs if all(pair.values())]


def _rename(definition: Values, condition: Values, name: str) -> None:
    follow_condition(definition, condition["name"], name)
    condition["name"] = name


def _keep(definition: Values, kept: list[Values]) -> None:
    for name in {c["name"] for c in definition["conditions"]} - {c["name"] for c in kept}:
        follow_condition(definition, name, None)
    definition["conditions"] = kept


def uploaded_models(definition: Values) -> list[Values]:
    """Return the models that conditions name and no endpoint serves."""
    called = {model["name"] for model in definition["models"]}
    names = dict.fromkeys(c["model"] for c in definition["conditions"])
    return [{"name": name} for name in names if name and name not in called]


def _add(definition: Values, model: str, strategy: str, side: str | None = None) -> None:
    taken = {condition["name"] for condition in definition["conditions"]}
    name = f"{model}/{side or strategy}"
    while name in taken:
        name += "-2"
    definition["conditions"].append({"name": name, "model": model, "strategy": strategy, "side": side})
