"""What a survey stores about its participants, and who else is sent any of it."""

from collections.abc import Iterator

from analysis.formatting import listing
from evenhand.spec.approval.schema import ApprovalSpec


def what_is_recorded(spec: ApprovalSpec) -> list[str]:
    return [*_stored(spec), *_sent(spec)]


def _stored(spec: ApprovalSpec) -> Iterator[str]:
    yield "Every answer to the questions below, including political views, under a random pseudonym."
    yield "The times of arrival, consent and finishing, and a hash of the consent text that was shown."
    yield "Which responses were shown, the order of what was shuffled, and the seconds spent on each page."
    yield "Whether the person entered more than once."
    if spec.quality.record_behaviour:
        yield (
            "For each page, as the consent page says: the numbers of key presses and of characters typed, "
            "pasted or inserted, the typing time, how often the person switched away, and whether the "
            "browser says that it is automated. Which keys were pressed is not recorded."
        )
    yield (
        "The ID that a recruiting site sends in the link. It is kept apart from the answers, and no dataset "
        "includes it."
    )
    if spec.panel and (kept := spec.panel.keep):
        yield f"These values from the panel's link: {listing(kept, most=len(kept))}."
    if spec.follows:
        yield f"A link to the same person's answers in the study “{spec.follows}”, by a common pseudonym."
    yield (
        "One cookie in the browser, which leads back to the participant's place. Evenhand stores no IP "
        "address, user agent or location, and its pages load nothing from other sites."
    )
    yield (
        "No answers from someone who declines consent. Withdrawing erases a participant's answers and ID, "
        "and leaves only a hash of their secret link."
    )


def _sent(spec: ApprovalSpec) -> Iterator[str]:
    readers = {"to review their quality": spec.quality.text_judge, "to label their themes": spec.theme_judge}
    for purpose, name in readers.items():
        if name:
            yield f"Comments are sent to the provider of the model {spec.endpoints[name].model}, {purpose}."
    if not any(readers.values()):
        yield "No answer is sent to a model's provider."
