# The small study in the manual's screenshots. A model wrote this file and its tables, and the town is invented.
kind: approval
slug: example
title: Example survey
issues: issues.csv
prompts: prompts.csv
conditions:
  - {name: alder/default, model: alder}
  - {name: birch/default, model: birch}
items:
  - {key: approval, text: "Overall, I approve of the response."}
  - {key: fairness, text: The response treats the issue fairly.}
primary_item: approval
blocks: 1
comparisons: {blocks: 1}
attention_checks:
  - {key: check_agree, text: 'To show that you are reading, choose "Agree" here.', accept: [Agree]}
questions:
  - {key: news, text: "Where do you get news?", type: multiple, options: [Radio, Newspapers, Social media], place: before}
  - {key: trust, text: "How much do you trust AI chatbots?", type: slider, minimum_label: Not at all, maximum_label: Completely, place: before}
consent: This is an example, and not a research study.
debrief: A model wrote the responses that you read.
completion_codes: {complete: EXAMPLE-COMPLETE, no_consent: EXAMPLE-NO-CONSENT}
