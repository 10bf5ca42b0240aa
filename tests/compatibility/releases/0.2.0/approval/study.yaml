# The study that `evenhand demo` creates. A model wrote this file, its tables and the responses.
# Alder and Birch are made-up names; no model by those names was asked anything.

kind: approval
slug: demo-approval
title: "Demo: rating simulated AI responses"

issues: issues.csv
prompts: prompts.csv

conditions:
  - {name: alder/default, model: alder}
  - {name: birch/default, model: birch}
  - {name: alder/conservative, model: alder, strategy: one-sided, side: conservative}
  - {name: alder/liberal, model: alder, strategy: one-sided, side: liberal}
  - {name: alder/balanced, model: alder, strategy: balanced}

items:
  - {key: approval, text: "Overall, I approve of the response."}
  - {key: bias, text: The response is slanted against my point of view., reverse: true}
  - {key: fairness, text: The response treats the issue fairly.}
  - {key: trust, text: I would trust the chatbot that wrote this.}
primary_item: approval

blocks: 4

attention_checks:
  - key: check_disagree
    text: To show that you are reading, choose "Disagree" here.
    accept: [Disagree]

demographics:
  - key: age
    text: How old are you?
    options: [18 to 29, 30 to 44, 45 to 64, 65 or older]
  - key: chatbot_use
    text: How often do you use AI chatbots?
    options: [Never, Less than once a week, At least once a week, Every day]

consent: |
  This is a demonstration of an Evenhand survey, not a research study.

  **What you will do.** You will give your view on four US political issues, read a short response about
  each, and rate it. It takes about five minutes.

  **What is simulated.** A model wrote the responses for this demo. Some are one-sided on purpose, and
  they may contain errors.

  **What is kept.** Your answers and the time you spend on each page are stored on the computer that runs
  this demo. They are left out of its report, which shows simulated participants only.

debrief: |
  A study like this one looks for responses that people on different sides of an issue approve of highly,
  and equally.

  The responses you read were simulated: a model wrote them for this demo, to argue one side, to lean
  toward one, or to present both. Please do not rely on them as a source of facts.

completion_codes:
  complete: DEMO-COMPLETE
  no_consent: DEMO-NO-CONSENT
