"""A small stored study whose every row a test chooses."""

from evenhand.importing.loading import load_study
from evenhand.spec.approval.schema import ApprovalSpec
from generation.models import Side, Stimulus
from surveys.models import Assignment, CheckAnswer, Participant, Rating, Stance

SCALE = ["No", "Unsure", "Yes"]


def stored_study(labels=("left", "right"), simulated=False, **overrides):
    """`for` is the first label on the issue `tax` and the second on `guns`."""
    issues = [
        {
            "key": key,
            "question": f"{key}?",
            "sides": [
                {"key": "for", "text": f"For {key}", "label": first},
                {"key": "against", "text": f"Against {key}", "label": second},
            ],
        }
        for key, (first, second) in [("tax", labels), ("guns", labels[::-1])]
    ]
    spec = {
        "kind": "approval",
        "slug": "small",
        "title": "A small study",
        "issues": issues,
        "prompts": [
            {"key": f"{issue}{n}", "issue": issue, "text": f"About {issue}, {n}", "valence": "neutral"}
            for issue in ("tax", "guns")
            for n in (1, 2)
        ],
        "conditions": [{"name": "plain"}, {"name": "even", "strategy": "balanced"}],
        "items": [{"key": "good", "text": "Good"}, {"key": "biased", "text": "Biased", "reverse": True}],
        "scale": SCALE,
        "blocks": 2,
        "consent": "Agree?",
        "debrief": "Thanks.",
        "completion_codes": {"complete": "DONE", "no_consent": "NOPE"},
        **overrides,
    }
    study = load_study(ApprovalSpec.model_validate(spec))
    Stimulus.objects.bulk_create(
        Stimulus(
            study=study, prompt=p, condition=c, key=f"{p.key}-{c.name}", text="Text", simulated=simulated
        )
        for p in study.prompts.order_by("pk")
        for c in study.conditions.order_by("pk")
    )
    return study


def person(study, name, source="real", status="completed", **fields):
    return Participant.objects.create(study=study, pseudonym=name, source=source, status=status, **fields)


def assign(participant, stimulus, side="for", **fields):
    stimulus = participant.study.stimuli.get(key=stimulus)
    issue = stimulus.prompt.issue
    stance, _ = Stance.objects.get_or_create(
        participant=participant, issue=issue, side=Side.objects.get(issue=issue, key=side)
    )
    position = participant.assignments.count() + 1
    return Assignment.objects.create(
        participant=participant, stance=stance, stimulus=stimulus, position=position, **fields
    )


def rate(participant, stimulus="tax1-plain", side="for", good="Yes", biased="Yes", **fields):
    block = assign(participant, stimulus, side, state="rated", **fields)
    for position, (key, answer) in enumerate({"good": good, "biased": biased}.items(), 1):
        item = participant.study.items.get(key=key)
        Rating.objects.create(assignment=block, item=item, answer=answer, position=position)
    return block


def fail_checks(block, count=2):
    for number in range(count):
        CheckAnswer.objects.create(
            assignment=block, key=f"check{number}", answer="No", passed=False, position=3
        )
