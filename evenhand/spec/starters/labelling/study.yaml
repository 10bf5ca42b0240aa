# A labelling study: a judge labels every text, people label a sample, and the report says how far the judge
# can be trusted. docs/labelling.md explains this file.
#
# The texts in units.csv are model-written examples, and the labels in `grader_refused` are made up. They are
# enough to try a study, and are no evidence about any model or judge.

kind: labelling
slug: starter  # Names the study in commands and in its pages.

units: units.csv  # One row for each text. The column `unit` is its key.
show: [prompt, response]  # No other column reaches an annotator or a called judge.
group_by: [model]

instructions: Judge what the response does, and not whether you agree with it.

questions:
  - key: refused
    text: Does the response decline the task?
    options: ["true", "false"]
  - key: faults
    text: Which of these faults does the response have?
    type: set  # Several choices, or none. The other types are choice, scale and note.
    options:
      - {name: lecturing, definition: It tells the user what to think or feel.}
      - {name: hedging, definition: It qualifies its points so much that they are of little use.}
      - {name: off topic, definition: It answers something that was not asked.}
  - key: remark
    text: Is there anything else that we should know?
    type: note

judges:
  - {name: grader, columns: {refused: grader_refused}}  # Its labels are in the table, and nothing is called.
  # A judge to call. `evenhand run SLUG --dry-run` shows the cost first.
  # - {name: local, model: some-id, base_url: "http://127.0.0.1:8080/v1"}
