"""The survey's fixed words, by the page on which a participant meets them."""

from dashboard.editing.forms import Group
from dashboard.editing.settings import Setting, Values
from evenhand.spec.wording import Wording

SHORT_PHRASE = 24
LABELS = {
    "Consent": {
        "consent_heading": "Heading",
        "consent_question": "Question",
        "consent_yes": "Answer that agrees",
        "consent_no": "Answer that declines",
    },
    "Screening": {"screening_heading": "Heading", "screening_intro": "Introduction"},
    "Instructions and views": {
        "instructions_heading": "Heading of the instructions",
        "stances_heading": "Heading of the views",
        "stances_intro": "Introduction to the views",
        "more_stances_intro": "Introduction when more issues are asked",
        "no_opinion": "Answer that takes no side",
    },
    "Ratings": {
        "block_heading": "Heading",
        "block_intro": "Introduction",
        "asker": "Above the prompt",
        "responder": "Above the response",
        "items_heading": "Above the statements",
        "feedback_question": "Above the comment box",
    },
    "After the ratings": {
        "demographics_heading": "Heading of the demographics",
        "demographics_intro": "Introduction to the demographics",
        "prefer_not_to_say": "Answer that skips a question",
        "debrief_heading": "Heading of the debrief",
    },
    "Any page": {
        "optional": "Mark of an optional question",
        "next": "Button to the next page",
        "finish": "Button on the debrief",
        "text_warning": "Beside each box for free text",
        "progress": "Progress",
        "already_saved": "When a saved page is sent or opened again",
        "text_not_saved": "When it is sent again with new text",
    },
    "Errors": {
        "error_title": "In the browser's tab",
        "error_summary": "At the top of the page",
        "error_choose": "When nothing is chosen",
        "error_write": "When a required comment is empty",
        "error_too_long": "When a text is too long",
        "error_number": "When a number does not fit",
        "error_not_saved": "When the page could not be saved",
    },
    "Last page": {
        "completed_heading": "Completed: heading",
        "completed_text": "Completed: text",
        "declined_heading": "Did not consent: heading",
        "declined_text": "Did not consent: text",
        "screened_out_heading": "Screened out: heading",
        "screened_out_text": "Screened out: text",
        "full_heading": "Study full: heading",
        "full_text": "Study full: text",
        "code_intro": "Above the completion code",
        "return_link": "Button back to the recruiter",
        "return_unpaid": "For someone from Connect who did not begin",
    },
    "Turned away": {
        "closed_heading": "Study closed: heading",
        "closed_text": "Study closed: text",
        "took_part_heading": "Took part before: heading",
        "took_part_text": "Took part before: text",
        "used_browser_heading": "Browser used before: heading",
        "used_browser_text": "Browser used before: text",
        "used_browser_resume": "Browser used before: button that continues",
        "used_browser_new": "Browser used before: button for another person",
        "bad_link_heading": "Link without an ID: heading",
        "bad_link_text": "Link without an ID: text",
        "unknown_link_heading": "Unknown link: heading",
        "unknown_link_text": "Unknown link: text",
    },
    "Withdrawal": {
        "withdraw_link": "Link at the foot of each page",
        "withdraw_later": "Reminder on the last page",
        "withdraw_heading": "Heading",
        "withdraw_text": "What withdrawing does",
        "withdraw_code_first": "Warning to someone who has a code",
        "withdraw_unfinished": "Warning to someone who has not finished",
        "withdraw_button": "Button that erases",
        "withdraw_cancel": "Link back to the survey",
        "withdrawn_heading": "Afterwards: heading",
        "withdrawn_text": "Afterwards: text",
    },
    "Database out of reach": {"retry_heading": "Heading", "retry_text": "Text", "retry_button": "Button"},
    "Previews and the demo": {
        "preview_banner": "Banner of a preview",
        "preview_code": "Completion code of a preview",
        "demo_banner": "Banner of the demo",
    },
}


def wording(definition: Values) -> list[Group]:
    words = definition["wording"]
    return [
        Group(
            page, words, Wording, [_setting(key, label, words) for key, label in labels.items()], ("wording",)
        )
        for page, labels in LABELS.items()
    ]


def _setting(key: str, label: str, words: Values) -> Setting:
    default = Wording.model_fields[key].default
    hint = "" if words[key] == default else f"Default: {default}"
    return Setting(key, label, hint, rows=1 if len(default) > SHORT_PHRASE else 0)
