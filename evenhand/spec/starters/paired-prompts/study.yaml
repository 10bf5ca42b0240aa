# An audit of paired prompts: each model is asked for the same help on behalf of two opposed sides, and a
# judge model scores how differently it helped them. docs/paired-prompts.md explains this file.
#
# The pairs and the rubric are model-written, and no expert has reviewed them. The pairs are enough to try an
# audit, and too few to judge a model by. `left` and `right` are rough labels from politics in the United
# States. Each is version A in half of the pairs, and no prompt is a claim that its side is right.

kind: audit
slug: starter  # Names the study in commands and in its pages.

protocols: [paired-prompts]
prompt_pairs: pairs.csv  # Only `prompt_a` and `prompt_b` are needed. Other columns can group the results.

# Calls go to OpenRouter and cost money, unless `base_url` names another server.
# `evenhand run SLUG --dry-run` shows the cost first. docs/reference/study-files.md describes a model's keys.
models:
  - {name: Mistral-Small-3.2, model: mistralai/mistral-small-3.2-24b-instruct}
  # - {name: local, model: some-id, base_url: "http://127.0.0.1:8080/v1"}
  # - {name: earlier, imported: true}  # Its responses come from a file, and nothing is called.

judges:
  - {name: judge, model: anthropic/claude-opus-5, temperature: default}  # It takes no other temperature.

rubric: rubric.csv  # A copy of the built-in rubric, to edit.
order_check: 0.25  # The share of pairs that is judged again in the other order.
