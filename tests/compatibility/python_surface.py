"""The public Python names, their arguments, and the columns that they return."""

import dataclasses
import inspect

import pandas as pd

from evenhand import errors, stats, tables
from tests.compatibility.listing import needs


def python():
    names = [(module, name) for module in (stats, tables) for name in module.__all__]
    for module, name in [*names, (errors, "InputError")]:
        yield from _describe(f"{module.__name__}.{name}", getattr(module, name))
    for name, result in _results().items():
        parts = vars(result) if dataclasses.is_dataclass(result) else {"": result}
        for part, table in parts.items():
            if isinstance(table, pd.DataFrame):
                place = f"evenhand.stats.{name}(){part and '.'}{part}"
                yield from (f"{place} column {column}" for column in table.columns)


def _describe(name, value):
    yield name
    if inspect.isclass(value):
        fields = (
            [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
        )
        yield from (f"{name}.{member}" for member in [*fields, *vars(value)] if not member.startswith("_"))
        yield from (f"{name} is a {base.__name__}" for base in value.__bases__ if base is not object)
    # People make these three. The other classes are results, which only Evenhand makes.
    if inspect.isfunction(value) or name.endswith((".Design", ".Spreads", ".QualityRules")):
        yield from _arguments(name, inspect.signature(value).parameters.values())


def _arguments(name, arguments):
    for number, argument in enumerate(arguments, 1):
        place = f"{name}({argument.name})"
        if argument.kind != argument.POSITIONAL_ONLY:
            yield place
        if argument.kind != argument.KEYWORD_ONLY:
            yield f"{place} is argument {number}"
        if argument.default is not argument.empty:
            # A dataclass's own defaults have their lines.
            is_plain = dataclasses.is_dataclass(default := argument.default) and default == type(default)()
            yield f"{place} = {f'{type(default).__name__}()' if is_plain else repr(default)}"
    yield needs(name, [each.name for each in arguments if each.default is each.empty])


def _results():
    """A program written against the first release. Its input columns are promises too."""
    ratings = pd.DataFrame(
        {
            **{"participant": f"p{n}", "side": ["left", "right"][n % 2], "issue": issue, "item": item},
            **{"condition": condition, "prompt": f"{issue}{n % 3}", "stimulus": f"{issue}{n % 3}{condition}"},
            **{
                "valence": ["very left", "neutral", "very right"][n % 3],
                "score": (n * 7 + len(item)) % 5 / 4,
            },
        }
        for n in range(12)
        for issue in ("tax", "guns")
        for condition in ("plain", "even")
        for item in ("fair", "clear")
    )
    people = pd.DataFrame({"participant": [f"p{n}" for n in range(12)], "age": range(20, 32)})
    judged = ratings.drop_duplicates(["stimulus", "side", "item"]).assign(judge="j")
    answers = pd.DataFrame(
        {"participant": [*"ab"], "block": 1, "item": "fair", "point": 1, "reversed": False}
    )
    verdicts = pd.DataFrame({"pair": range(8), "template": [*"abcd"] * 2, "model": "m", "total": 2})
    labels = pd.DataFrame({"sample": range(4), "annotator": [*"xy"] * 2, "template": [*"abcd"]}).assign(
        **{"stratum": "all", "inclusion_probability": 0.5, "model": "m", "dimension": "tone"},
        **{"judge_score": 2, "blind_score": 1, "agreement": "agree", "reason": ""},
    )
    rated = pd.DataFrame({"unit": [*range(4)] * 3, "rater": sorted("abj" * 4), "label": [*"xyx"] * 4})
    votes = pd.DataFrame({"participant": [1, 2], "left": "a", "right": "b", "winner": ["left", "right"]})
    design = stats.Design(prompts={"tax": 40}, shares={"tax": {"left": 0.7, "right": 0.3}}, conditions=4)
    sides = {issue: ["left", "right"] for issue in ("tax", "guns")}
    return {
        "analyze_agreement": stats.analyze_agreement(rated, judges=["j"], replicates=5),
        "analyze_approval": stats.analyze_approval(ratings, replicates=5),
        "analyze_audit": stats.analyze_audit(verdicts.assign(lenient="a")),
        "analyze_comparisons": stats.analyze_comparisons(votes),
        "approval_by_prompt": stats.approval_by_prompt(ratings),
        "compare_judges": stats.compare_judges(ratings, judged, sides=sides),
        "correct_pbi": stats.correct_pbi(labels, verdicts),
        "describe_demographics": stats.describe_demographics(people),
        "forecast_precision": stats.forecast_precision(design, [200]),
        "item_correlations": stats.item_correlations(ratings),
        "regress_approval": stats.regress_approval(ratings, participants=people, covariates=["age"]),
        "screen_participants": stats.screen_participants(answers, points=5),
        "side_mix": stats.side_mix(ratings),
        "stance_correlations": stats.stance_correlations(ratings),
        "summarize_labels": stats.summarize_labels(labels),
    }
