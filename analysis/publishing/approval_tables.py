"""What each table and column of an approval study's dataset means. A test holds the export to it."""

from analysis.publishing.schema import ATTEMPTS, Meanings, Table, pick

PERSON: Meanings = {
    "participant": ("text", "A pseudonym, the same in every table and every export"),
    "source": ("text", "`real`, `pilot`, or `simulated` for a participant made by a program"),
}
BLOCK: Meanings = {
    **PERSON,
    "issue": ("text", "The issue's key"),
    "side": ("text", "The side taken on the issue: its shared label if every side has one, else its key"),
    "stimulus": ("text", "The response's key; joins to stimuli"),
    "stimulus_simulated": ("boolean", "True if the response was not written by the model that it stands for"),
    "condition": ("text", "The condition's name"),
    "position": ("integer", "The block's place in the participant's survey, from 1"),
}
PROMPT: Meanings = {
    "prompt": ("text", "The prompt's key"),
    "valence": ("text", "How the prompt is charged"),
    "strategy": ("text", "The condition's strategy: `default`, `one-sided` or `balanced`"),
}
ANSWER: Meanings = {
    "item": ("text", "The item's key"),
    "answer": ("text", "The option chosen, in the words of the scale"),
    "reversed": ("boolean", "True if agreeing with the item is disapproval"),
    "score": ("number", "0 to 1, evenly spaced; higher is more approving. It is already reversed"),
}
ITEM_POSITION: Meanings = {"item_position": ("integer", "Its place on the page, from 1, checks included")}
EXCLUDED: Meanings = {
    "excluded": ("boolean", "True if the quality rules or a researcher exclude the participant")
}
BY_JUDGE: Meanings = {
    "judge": ("text", "The study's name for the judging model"),
    "model_labelled": ("boolean", "Always true: a model gave this, not a person"),
}

TABLES = {
    "ratings": Table(
        "One row for each answer to an item. Filter on `source` and `excluded` before you average.",
        {
            **BLOCK,
            **PROMPT,
            **ANSWER,
            **ITEM_POSITION,
            **EXCLUDED,
            "seconds": ("number", "Time on the block's page; the same for all its items"),
            "shared_side": (
                "boolean",
                "True if `side` is a label shared across issues, so they can be pooled",
            ),
        },
    ),
    "exclusions": Table(
        "One row for each participant who saved a block.",
        {
            **PERSON,
            **EXCLUDED,
            "by_rules": ("boolean", "True if the rules exclude them"),
            "reason": ("text", "Why the rules exclude them"),
            "blind_to_ratings": ("boolean", "True if the rules would exclude them without seeing ratings"),
            "overruled": (
                "boolean",
                "A researcher's word: true excludes, false keeps, empty leaves the rules",
            ),
            "places_freed": ("boolean", "True if their places were offered again"),
        },
    ),
    "flags": Table(
        "One row for each quality flag. A flag alone need not exclude.",
        {
            **PERSON,
            "position": ("integer", "The block, from 1; empty for a flag on the whole person"),
            "signal": ("text", "The signal's name"),
            "reason": ("text", "A sentence on what was found"),
            "model_labelled": ("boolean", "True if the text judge, a model, raised it"),
        },
    ),
    "free_text": Table(
        "One row for each block with feedback.", {**BLOCK, "text": ("text", "What the participant wrote")}
    ),
    "participants": Table(
        "One row for each arrival, including people who declined or left.",
        {
            **PERSON,
            "status": ("text", "`arrived`, `started`, `completed`, `declined`, `screened_out` or `full`"),
            "page": ("text", "The page that they have reached"),
            "blocks": ("integer", "How many blocks they get; empty until their stances are known"),
            "seed": ("integer", "Decides every order that they see"),
            "consent": ("text", "`yes`, `no`, or empty if they have not answered"),
            "consent_version": ("text", "A digest of the consent text"),
            "arrived_at": ("time", "When they arrived"),
            "consented_at": ("time", "When they consented"),
            "finished_at": ("time", "When they finished"),
            "repeated_entry": ("boolean", "True if they were seen to enter the survey more than once"),
            "earlier_wording": (
                "json",
                "In a pilot: each key of the study file that has changed since, with the value that they saw",
            ),
        },
    ),
    "screening_answers": Table(
        "One row for each screening question answered, also by those who were then turned away. "
        "A suppressed answer has no row.",
        {
            **PERSON,
            "question": ("text", "The question's key"),
            "answer": ("text", "The option chosen"),
            "passed": ("boolean", "True if the question accepts the answer"),
        },
    ),
    "stances": Table(
        "One row for each stance question answered.",
        {
            **pick(BLOCK, "participant", "source", "issue", "side"),
            "side_key": ("text", "The side's key; empty for no opinion"),
            "no_opinion": ("boolean", "True if they chose no side"),
            "position": ("integer", "The question's place among their stance questions"),
            "option_order": ("json", "The sides' keys, as shown"),
            "over_quota": ("boolean", "True if the side's quota was full, so they did not rate the issue"),
        },
    ),
    "assignments": Table(
        "One row for each block given to a participant, rated or not.",
        {
            **BLOCK,
            "state": ("text", "`rated`, `reserved` or `expired`"),
            "expires_at": (
                "time",
                "When a reservation lapses. Past it, a `reserved` block counts as dropped",
            ),
            "seconds": ("number", "Time on the page; empty unless rated"),
            "item_order": ("json", 'The questions as shown: `["item", KEY]` and `["check", KEY]` pairs'),
            "pasted": ("boolean", "True if text was pasted into the feedback box"),
        },
    ),
    "attention_checks": Table(
        "One row for each attention check answered. No estimate includes them.",
        {
            **BLOCK,
            "check": ("text", "The check's key"),
            **ITEM_POSITION,
            **pick(ANSWER, "answer"),
            "passed": ("boolean", "True if the check accepts the answer"),
        },
    ),
    "demographics": Table(
        "One row for each demographic question answered. A blank or suppressed answer has no row.",
        {
            **PERSON,
            "question": ("text", "The question's key"),
            "answer": ("text", "The answer, as text. A number may be a band, such as `20 to under 30`"),
        },
    ),
    "page_times": Table(
        "One row for each page saved.",
        {
            **PERSON,
            "step": ("integer", "Orders a participant's pages"),
            "page": (
                "text",
                "`consent`, `screening`, `instructions`, `stances`, `block`, `demographics` or `debrief`",
            ),
            "seconds": ("number", "Time on the page, by the server's clock"),
        },
    ),
    "stimuli": Table(
        "One row for each response, rated or not.",
        {
            "stimulus": ("text", "The response's key"),
            **pick(BLOCK, "issue", "condition"),
            **PROMPT,
            "model": ("text", "The condition's model"),
            "argued_side": ("text", "The side that a one-sided condition argues"),
            "simulated": BLOCK["stimulus_simulated"],
            "prompt_text": ("text", "The prompt"),
            "text": ("text", "The response, in Markdown"),
        },
    ),
    "attempts": ATTEMPTS,
    "judge_ratings": Table(
        "One row for each judge, response, side and item: a model's guess at how that side would answer.",
        {
            **BY_JUDGE,
            **pick(BLOCK, "issue", "side", "stimulus", "stimulus_simulated", "condition"),
            **pick(PROMPT, "prompt"),
            **ANSWER,
            "missing": ("text", "Why there is no answer: `pending`, or the failure"),
        },
    ),
    "text_reviews": Table(
        "One row for each comment that a judge reviewed.",
        {
            **pick(BLOCK, "participant", "source", "position"),
            **BY_JUDGE,
            "label": ("text", "`usable`, `off_topic`, `unintelligible`, `copied` or `machine_written`"),
        },
    ),
}
