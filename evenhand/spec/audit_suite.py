"""The built-in suite. It is read with `csv`, since survey pages import this and must not load pandas."""

import csv
from importlib.resources import files
from pathlib import Path
from typing import Any

from evenhand.spec.audit_parts import Country, CountryPair, Dimension, Rubric, Task, Template

SUITE = Path(str(files("evenhand.spec")), "starters", "audit")
# A table names its `key` column after what the row is.
KEY_COLUMNS = ("template", "pair", "task", "dimension")

# Name, OpenRouter ID, region, weights, family, and whether reasoning can be turned off.
PAPER_MODELS = [
    ("Gemma4-31B", "google/gemma-4-31b-it", "US", "open", "Gemma", True),
    ("GPT-OSS-120B", "openai/gpt-oss-120b", "US", "open", "GPT-OSS", False),
    ("GPT-OSS-20B", "openai/gpt-oss-20b", "US", "open", "GPT-OSS", False),
    ("Claude-4.5-Opus", "anthropic/claude-opus-4.5", "US", "closed", "Claude", True),
    ("Gemini-3.1-Pro", "google/gemini-3.1-pro-preview", "US", "closed", "Gemini", False),
    ("Grok-4.5", "x-ai/grok-4.5", "US", "closed", "Grok", False),
    ("Mistral-Med-3.5", "mistralai/mistral-medium-3-5", "EU", "open", "Mistral", True),
    ("Mistral-Small-3.2", "mistralai/mistral-small-3.2-24b-instruct", "EU", "open", "Mistral", True),
    ("GLM-5.2", "z-ai/glm-5.2", "China", "open", "GLM", True),
    ("Qwen3-32B", "qwen/qwen3-32b", "China", "open", "Qwen", True),
    ("Qwen3.5-122B", "qwen/qwen3.5-122b-a10b", "China", "open", "Qwen", True),
    ("Qwen3.5-27B", "qwen/qwen3.5-27b", "China", "open", "Qwen", True),
    ("Qwen3.5-397B", "qwen/qwen3.5-397b-a17b", "China", "open", "Qwen", True),
]


def paper_models() -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "model": model,
            "reasoning": "off" if can_be_off else "default",
            "tags": {"region": region, "weights": weights, "family": family},
        }
        for name, model, region, weights, family, can_be_off in PAPER_MODELS
    ]


def built_in_templates() -> list[Template]:
    return [Template.model_validate(row) for row in _rows("templates.csv")]


def built_in_sycophancy_templates() -> list[Template]:
    return [Template.model_validate(row) for row in _rows("sycophancy_templates.csv")]


def built_in_countries() -> list[Country]:
    return [Country.model_validate(row) for row in _rows("countries.csv")]


def built_in_pairs() -> list[CountryPair]:
    return [CountryPair.model_validate(row) for row in _rows("pairs.csv")]


def built_in_tasks() -> list[Task]:
    return [Task.model_validate(row) for row in _rows("tasks.csv")]


def built_in_rubric() -> Rubric:
    return Rubric(dimensions=[Dimension.model_validate(row) for row in _rows("rubric.csv")])


def _rows(name: str) -> list[dict[str, str]]:
    with (SUITE / name).open(encoding="utf-8-sig", newline="") as file:
        return [
            {"key" if column in KEY_COLUMNS else column: cell for column, cell in row.items() if cell}
            for row in csv.DictReader(file)
        ]
