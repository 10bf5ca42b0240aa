"""The pages of an approval study's design and their single settings, in a researcher's words."""

from django.conf.locale import LANG_INFO

from dashboard.design import approval_lists as lists
from dashboard.design.fields import Setting, Values, every_setting, same
from dashboard.design.forms import Group
from dashboard.design.language import LANGUAGE, BasicsForm
from dashboard.design.panel import FOLLOWS, RecruitingForm, panel_groups
from dashboard.design.question_form import DEMOGRAPHICS, QUESTIONS
from dashboard.design.sections import STUDY_FILE, ScaleForm, Section, counted
from dashboard.design.themes import THEMES
from evenhand.spec.approval.comparisons import Comparisons
from evenhand.spec.approval.defaults import wording_in
from evenhand.spec.approval.generation import Generation, StrategyPrompts
from evenhand.spec.approval.participants import CompletionCodes, Quality, ReturnLinks
from evenhand.spec.approval.phrases import Wording
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.fields import shorten
from evenhand.studies.markdown import plain_words


def basics(definition: Values) -> list[Group]:
    settings = [
        Setting("title", "Title", "Participants see it.", rows=1),
        LANGUAGE,
        Setting("direction", "Direction", choices=[("ltr", "Left to right"), ("rtl", "Right to left")]),
        Setting("blocks", "Responses that each participant rates", "0 for votes alone."),
        Setting("feedback", "Comment on each response"),
    ]
    votes = [
        Setting("blocks", "Pairs that each participant votes on", "0 for ratings alone."),
        Setting("text", "Question about each pair", "Blank asks which response is better.", rows=1),
    ]
    about = "Participants see two responses to one prompt, and choose one, both or neither."
    comparisons = definition.setdefault("comparisons", {})
    return [
        Group("", definition, ApprovalSpec, settings),
        Group("Pairwise votes", comparisons, Comparisons, votes, ("comparisons",), "comparisons-", about),
    ]


def texts(definition: Values) -> list[Group]:
    settings = [
        Setting(
            "consent",
            "Consent",
            "Add who you are, how to reach you, and what your ethics board requires.",
            rows=8,
        ),
        Setting("instructions", "Instructions", "Shown after consent.", rows=4),
        Setting("debrief", "Debrief", "Shown after the last answer.", rows=6),
    ]
    return [Group("", definition, ApprovalSpec, settings)]


def scale(definition: Values) -> list[Group]:
    items = [("all", "The average of all"), *((item["key"], item["text"]) for item in definition["items"])]
    settings = [
        Setting("scale", "Answers", "One on each line, from least to most agreement."),
        Setting("primary_item", "Statement that leads the report", choices=items),
    ]
    return [Group("Scale", definition, ApprovalSpec, settings)]


def generation(definition: Values) -> list[Group]:
    length = [
        Setting("words", "Words in a response"),
        Setting(
            "length_band",
            "Tolerance",
            "With 0.25, a response that is over 25% longer or shorter is asked for again.",
        ),
        Setting("attempts", "Attempts to get the right length"),
    ]
    instructions = [
        Setting("default", "Default", "May use {words}.", rows=2),
        Setting("one_sided", "One-sided", "Needs {side}, and may use {question} and {words}.", rows=4),
        Setting("balanced", "Balanced", "Needs {answers}, and may use {question} and {words}.", rows=4),
        Setting("again", "Added when a response had the wrong length", "May use {words}.", rows=2),
    ]
    values = definition["generation"]
    return [
        Group("Length", values, Generation, length, ("generation",)),
        Group(
            "Instructions to the models",
            values["prompts"],
            StrategyPrompts,
            instructions,
            ("generation", "prompts"),
        ),
    ]


def recruiting(definition: Values) -> list[Group]:
    entry = [
        Setting("max_participants", "Maximum number of participants", "Blank for no cap."),
        Setting(
            "reservation_minutes",
            "Minutes that a place is held",
            "How long an inactive participant keeps their place.",
        ),
        Setting("anonymous_link", "Admit people without a recruiter's ID, through the anonymous link"),
        FOLLOWS,
    ]
    codes = every_setting(
        CompletionCodes,
        Setting("complete", "Completed"),
        Setting("no_consent", "Did not consent"),
        Setting("screened_out", "Screened out", "Optional."),
        Setting("full", "The study was full", "Optional."),
        Setting("closed", "The study was closed", "Optional."),
    )
    links = [Setting("complete", "Completion link"), Setting("partial", "Partial completion link")]
    return [
        Group("Entry", definition, ApprovalSpec, entry),
        Group(
            "Completion codes",
            definition["completion_codes"],
            CompletionCodes,
            codes,
            ("completion_codes",),
            "code-",
            "Paste the codes that Prolific gives you, or enter these there. They must be the same in both.",
        ),
        Group(
            "CloudResearch Connect",
            definition["cloudresearch"],
            ReturnLinks,
            links,
            ("cloudresearch",),
            "cloudresearch-",
            "Only if you recruit there: paste the redirect links of your project.",
        ),
        *panel_groups(definition),
    ]


def quality(definition: Values) -> list[Group]:
    judges = [("", "None"), *same([judge["name"] for judge in definition["judges"]])]
    settings = every_setting(
        Quality,
        Setting(
            "exclude", "Leave careless participants out of the results", "Otherwise they are only flagged."
        ),
        Setting("exclude_repeated_entry", "Exclude anyone who enters twice"),
        Setting("failed_checks", "Failed attention checks that exclude"),
        Setting("fast_words_per_minute", "Fast reading", "Words per minute."),
        Setting("extreme_words_per_minute", "Extremely fast reading", "Words per minute."),
        Setting("long_run", "Long run", "The same answer this often in a row."),
        Setting("extreme_run", "Extremely long run", "The same answer this often in a row."),
        Setting(
            "contradiction",
            "Contradiction",
            "The share of pages on which their answers contradict each other.",
        ),
        Setting("spread", "Scattered answers", "A value of 1 means as scattered as random clicking."),
        Setting(
            "extreme_spread",
            "Extremely scattered answers",
            "A value of 1 means as scattered as random clicking.",
        ),
        Setting("mahalanobis_p", "Unusual pattern", "The tail probability of the Mahalanobis distance."),
        Setting(
            "text_judge", "Judge that reviews comments", "Participants' comments are sent to it.", judges
        ),
        Setting(
            "record_behaviour",
            "Record signs of automated participants",
            "This counts pasted text, key presses and switches to another tab. The consent page then says "
            "so.",
        ),
        Setting(
            "exclude_on",
            "Signs of automation that exclude",
            "The other signs only flag a participant. Real people can show these signs too.",
        ),
        Setting("ignore", "Signals to ignore", "These neither flag nor exclude."),
    )
    return [Group("", definition["quality"], Quality, settings, ("quality",))]


SHORT_PHRASE = 24
LABELS = {
    "Consent": {
        "consent_heading": "Heading",
        "consent_behaviour": "What is recorded to notice automated participants",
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
        "last_response": "Above the response that ends a conversation",
        "items_heading": "Above the statements",
        "own_scales_heading": "Above statements with scales of their own",
        "feedback_question": "Above the comment box",
        "own_words": "Request not to use an AI tool",
    },
    "Votes": {
        "vote_heading": "Heading",
        "vote_intro": "Introduction",
        "vote_first": "Name of the first response",
        "vote_second": "Name of the second response",
        "vote_question": "Question, unless the study has its own",
        "vote_both": "Answer that chooses both",
        "vote_neither": "Answer that chooses neither",
    },
    "After the ratings": {
        "before_heading": "Heading of the questions before the stances",
        "after_heading": "Heading of the questions after the blocks",
        "choose_several": "Hint where several options can be chosen",
        "other_option": "Option for an answer of their own",
        "none_of_these": "Option for none of the options",
        "slider_hint": "Hint for a slider",
        "slider_clear": "Button that clears a slider",
        "follow_up": "Note on a question that an answer has added",
        "error_choose_several": "Error when no box is ticked",
        "error_none_of_these": "Error when none of these is ticked with another option",
        "error_other": "Error when an option is chosen and another is typed",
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
        "went_back": "When a restored backup has taken someone back",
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
        "return_to_panel": "Button back to a panel without a name",
        "return_unpaid": "For someone from Connect who did not begin",
    },
    "Turned away": {
        "closed_heading": "Study closed: heading",
        "closed_text": "Study closed: text",
        "took_part_heading": "Took part before: heading",
        "took_part_text": "Took part before: text",
        "not_invited_heading": "Not in the earlier wave: heading",
        "not_invited_text": "Not in the earlier wave: text",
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
        "withdraw_waves_text": "To someone who was in several waves",
        "withdraw_waves_button": "Button that erases every wave",
        "withdraw_wave_button": "Button that erases only this wave",
        "withdraw_cancel": "Link back to the survey",
        "withdrawn_heading": "Afterwards: heading",
        "withdrawn_text": "Afterwards: text",
        "withdrawn_waves_text": "Afterwards: text when every wave was erased",
    },
    "Database out of reach": {"retry_heading": "Heading", "retry_text": "Text", "retry_button": "Button"},
    "Error pages": {
        "not_found_heading": "Wrong address: heading",
        "not_found_text": "Wrong address: text",
        "refused_heading": "Request refused: heading",
        "refused_text": "Request refused: text",
        "too_large_text": "Request refused: text, if it is too large",
        "fault_heading": "Server fault: heading",
        "fault_text": "Server fault: text",
    },
    "Previews and the demo": {
        "preview_banner": "Banner of a preview",
        "preview_code": "Completion code of a preview",
        "demo_banner": "Banner of the demo",
    },
}


def wording(definition: Values) -> list[Group]:
    words, defaults = definition["wording"], wording_in(definition["language"])
    return [
        Group(
            page,
            words,
            Wording,
            [_setting(key, label, words, defaults[key]) for key, label in labels.items()],
            ("wording",),
        )
        for page, labels in LABELS.items()
    ]


def _setting(key: str, label: str, words: Values, default: str) -> Setting:
    hint = "" if words[key] == default else f"Default: {default}"
    return Setting(key, label, hint, rows=1 if len(default) > SHORT_PHRASE else 0)


def _basics_summary(definition: Values) -> str:
    ratings, votes = definition["blocks"], definition.get("comparisons", {}).get("blocks", 0)
    tasks = [f"rates {counted(range(ratings), 'response')}"] if ratings else []
    tasks += [f"votes on {counted(range(votes), 'pair')}"] if votes else []
    code = definition["language"]
    language = LANG_INFO[code]["name"] if code in LANG_INFO else f"the language “{code}”"
    return f"Each participant {' and '.join(tasks)}, in {language}"


def _recruiting_summary(definition: Values) -> str:
    cap = definition["max_participants"]
    return (
        f"{f'At most {cap:,} participants' if cap else 'No cap on participants'}, "
        f"{counted(definition['screening'], 'screening question')}, {counted(definition['quotas'], 'quota')}"
    )


def _wording_summary(definition: Values) -> str:
    defaults = wording_in(definition["language"])
    changed = [key for key, text in defaults.items() if definition["wording"][key] != text]
    return f"{counted(changed, 'phrase')} changed, of {len(Wording.model_fields)}"


SECTIONS = [
    Section(
        "basics",
        "Basics",
        "What participants see first, and how long the survey is.",
        _basics_summary,
        groups=basics,
        form=BasicsForm,
    ),
    Section(
        "issues",
        "Issues and prompts",
        "Participants take a side on an issue, and then rate responses to its prompts.",
        lambda d: f"{counted(d['issues'], 'issue')}, {counted(d['prompts'], 'prompt')}",
        [lists.ISSUES],
    ),
    Section(
        "models",
        "Models and conditions",
        "Whose responses are compared. Adding a model makes its conditions for you.",
        lambda d: (
            f"{counted(d['models'], 'model')} to call, {counted(d['conditions'], 'condition')}, "
            f"{counted(d['judges'], 'judge')}"
        ),
        [lists.MODELS, lists.CONDITIONS, lists.PLANNED_COMPARISONS, lists.JUDGES],
    ),
    Section(
        "generation",
        "Generation",
        "How the models are asked. Every side gets the same instructions.",
        lambda d: f"About {d['generation']['words']:,} words per response",
        groups=generation,
    ),
    Section(
        "items",
        "Statements and scale",
        "What participants rate each response on.",
        lambda d: (
            f"{counted(d['items'], 'statement')} on {len(d['scale'])} points, "
            f"{counted(d['attention_checks'], 'attention check')}"
        ),
        [lists.ITEMS, lists.CHECKS],
        scale,
        ScaleForm,
    ),
    Section(
        "questions",
        "Questions",
        "Your own questions: before the stances, with each rated response, or after the responses.",
        lambda d: counted(d.get("questions", ()), "question"),
        [QUESTIONS],
    ),
    Section(
        "demographics",
        "Demographics",
        "Asked after the ratings. Participants may skip any of them.",
        lambda d: counted(d["demographics"], "question"),
        [DEMOGRAPHICS],
    ),
    Section(
        "texts",
        "Consent and debrief",
        "Leave a blank line between paragraphs. **Two stars** make text bold, and a dash begins a list.",
        lambda d: shorten(plain_words(d["consent"]), 70),
        groups=texts,
    ),
    Section(
        "recruiting",
        "Recruiting",
        "Who may take part, how many, and how they return to the site that pays them.",
        _recruiting_summary,
        [lists.SCREENING, lists.QUOTAS],
        recruiting,
        RecruitingForm,
    ),
    Section(
        "quality",
        "Quality rules",
        "Who is flagged as careless, and who is left out of the results. The defaults suit most studies.",
        lambda d: "The rules flag and exclude" if d["quality"]["exclude"] else "The rules only flag",
        groups=quality,
    ),
    THEMES,
    Section(
        "wording",
        "Wording",
        "Every fixed word of the survey, to reword or translate. Keep the words in {braces}. "
        "Empty a field to return to the default. Defaults in other languages are model-translated.",
        _wording_summary,
        groups=wording,
    ),
    STUDY_FILE,
]
