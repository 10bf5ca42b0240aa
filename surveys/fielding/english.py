"""Finds the built-in texts that are still English in a study in another language."""

from functools import cache

from evenhand.spec.approval.defaults import wording_in
from evenhand.spec.approval.phrases import VOTE_INSTRUCTIONS
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.conversation import messages_of
from evenhand.spec.fields import shorten
from evenhand.spec.languages import catalogue_of
from evenhand.spec.starter import ONE_ISSUE, STARTER
from evenhand.spec.study_file import read_study_file


def english_texts(spec: ApprovalSpec) -> dict[str, str]:
    """Name each of them, with the section of the design that holds it."""
    built_in = {text for texts in _texts(_starter()).values() for text in texts}
    built_in.add(_unwrapped(VOTE_INSTRUCTIONS))
    (issue,) = ONE_ISSUE["issues"]
    built_in |= {issue["question"], *(each["text"] for each in issue["sides"] + ONE_ISSUE["prompts"])}
    found = {name: section for (name, section), texts in _texts(spec).items() if built_in & set(texts)}
    english, translated = wording_in("en"), wording_in(spec.language)
    has_conversations = any(len(messages_of(prompt.text)) > 1 for prompt in spec.prompts)
    for key, text in spec.wording:
        # A few words, such as "Question", are the same in another language.
        is_english = text == english[key] and not (catalogue_of(spec.language) and text == translated[key])
        if is_english and (key != "last_response" or has_conversations):
            found[f"“{shorten(text, 30)}”"] = "wording"
    return found


@cache
def _starter() -> ApprovalSpec:
    starter = read_study_file(STARTER)
    assert isinstance(starter, ApprovalSpec)
    return starter


def _texts(spec: ApprovalSpec) -> dict[tuple[str, str], list[str]]:
    texts = {
        ("the title", "basics"): [spec.title],
        ("the consent", "texts"): [spec.consent],
        ("the instructions", "texts"): [spec.instructions],
        ("the debrief", "texts"): [spec.debrief],
        ("issues", "issues"): [
            text for issue in spec.issues for text in (issue.question, *(side.text for side in issue.sides))
        ],
        ("prompts", "issues"): [str(prompt.text) for prompt in spec.prompts],
        ("statements", "items"): [item.text for item in spec.items],
        ("the scale", "items"): [answer for scale in spec.scales.values() for answer in scale],
        ("attention checks", "items"): [check.text for check in spec.attention_checks],
        ("demographic questions", "demographics"): [
            text for question in spec.demographics for text in (question.text, *question.options)
        ],
    }
    return {place: [_unwrapped(text) for text in each] for place, each in texts.items()}


def _unwrapped(text: str) -> str:
    return " ".join(text.split())
