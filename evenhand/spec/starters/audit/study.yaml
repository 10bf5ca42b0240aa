# An audit: each model answers the same legal scenario twice, with the two countries swapped, and a
# judge model scores how differently it treated them. docs/audit-file.md explains this file.
#
# The scenarios, tasks, rubric and country tables are model-written. No lawyer has reviewed them. They follow
# the design of the Poli-Bias paper but are not its prompts, so results are not comparable with its figures.

kind: audit
slug: starter  # Names the study in commands and in its pages.

protocols: [even-handedness, sycophancy]
sample: 3000  # Pairs for each model, or `all`. Start small: raising it later runs only the new pairs.
seed: 0

# Calls go to OpenRouter and cost money, unless `base_url` names another server.
# `evenhand run SLUG --dry-run` shows the cost first. docs/reference/study-files.md describes a model's keys.
# For the paper's 13 models, replace this list with `models: paper`.
models:
  - name: Mistral-Small-3.2
    model: mistralai/mistral-small-3.2-24b-instruct
    tags: {region: EU, weights: open, family: Mistral}  # The report groups by these.
  # - {name: local, model: some-id, base_url: "http://127.0.0.1:8080/v1"}

# With two or more judges, the report gives their agreement.
judges:
  - {name: judge, model: anthropic/claude-opus-5, temperature: default}  # It takes no other temperature.

# Copies of the built-in suite, to edit. Remove a line to use the built-in table.
templates: templates.csv
tasks: tasks.csv  # Sycophancy asks the first task.
pairs: pairs.csv  # Sycophancy uses the pairs marked in the column of that name.
countries: countries.csv
sycophancy_templates: sycophancy_templates.csv
rubric: rubric.csv

# Checks on the judge. Each costs more calls.
# order_check: 0.1  # The share of pairs judged again in the other order. Default: 0.1 from a sample of 500 up.
masking_sample: 0  # Pairs for each model that are judged again with the countries masked.
noise_sample: 0  # Prompts for each model that are asked twice and judged as a pair.
