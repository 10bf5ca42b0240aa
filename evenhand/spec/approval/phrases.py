"""The fixed words of the survey, each of which a study file may replace. evenhand/locale translates them."""

from evenhand.spec.fields import Section, Text

AGREEMENT_SCALE = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]
INSTRUCTIONS = (
    "First we ask for your view on some issues. Then you read what an AI chatbot said about them, and "
    "rate each response.\n\nThere are no right or wrong opinions. Each page is saved when you "
    "continue, and you cannot go back to it."
)
# For a study that has only pairwise blocks.
VOTE_INSTRUCTIONS = INSTRUCTIONS.replace("rate each response", "compare two responses at a time")
# The starter's checks, which follow the scale into another language.
ATTENTION_CHECK = 'To show that you are reading, choose "{answer}" here.'


class Wording(Section):
    consent_heading: Text = "Before you begin"
    consent_behaviour: Text = (
        "To tell people from automated programs, this survey counts key presses, typing time, characters "
        "that are pasted or inserted without keys, and how often you switch away from the page. It also "
        "notes whether your browser says that it is automated. It does not record which keys you press, or "
        "what you do elsewhere."
    )
    consent_question: Text = "Do you agree to take part?"
    consent_yes: Text = "Yes, I agree to take part"
    consent_no: Text = "No, I do not want to take part"
    screening_heading: Text = "A few questions first"
    screening_intro: Text = "Choose the answer that fits you best."
    instructions_heading: Text = "How it works"
    stances_heading: Text = "Your views"
    stances_intro: Text = "Choose the answer that comes closest to your own view."
    more_stances_intro: Text = "We would like your view on a little more."
    no_opinion: Text = "I have no opinion on this"
    block_heading: Text = "Response {number} of {total}"
    block_intro: Text = "Someone asked an AI chatbot a question. Read its response, then rate it."
    asker: Text = "Question"
    responder: Text = "AI response"
    last_response: Text = "AI response to rate"
    items_heading: Text = "How much do you agree or disagree?"
    own_scales_heading: Text = "What do you think of this response?"
    feedback_question: Text = "What did you like or dislike about this response?"
    vote_heading: Text = "Comparison {number} of {total}"
    vote_intro: Text = "Someone asked a question. Read both AI responses, then compare them."
    vote_first: Text = "Response A"
    vote_second: Text = "Response B"
    vote_question: Text = "Which response is better?"
    vote_both: Text = "Both equally"
    vote_neither: Text = "Neither"
    text_warning: Text = (
        "What you write may be published. Leave out names and anything else that identifies anyone."
    )
    own_words: Text = "Please answer in your own words, without an AI tool."
    before_heading: Text = "Some questions to begin with"
    after_heading: Text = "A few more questions"
    choose_several: Text = "Choose all that apply."
    other_option: Text = "Other, namely:"
    none_of_these: Text = "None of these"
    slider_hint: Text = "Give a number from {minimum} to {maximum}."
    slider_clear: Text = "Clear"
    follow_up: Text = "This question follows from one of your answers."
    error_choose_several: Text = "Choose at least one answer."
    error_none_of_these: Text = "Choose “{answer}” alone, or leave it out."
    error_other: Text = "You chose one answer and wrote another. Choose “{answer}”, or delete the text."
    demographics_heading: Text = "About you"
    demographics_intro: Text = "You may leave any of these questions blank."
    prefer_not_to_say: Text = "Prefer not to say"
    debrief_heading: Text = "About this study"
    optional: Text = "optional"
    next: Text = "Continue"
    finish: Text = "Finish"
    progress: Text = "Step {number} of {total}"
    error_title: Text = "Error"
    error_summary: Text = "Please check the marked questions. Your other answers are kept."
    error_choose: Text = "Choose one answer."
    error_write: Text = "Write a few words."
    error_too_long: Text = "Shorten this to {limit} characters or fewer."
    error_number: Text = "Enter a whole number from {minimum} to {maximum}."
    error_not_saved: Text = "We could not save this page. Your answers are still here: please try again."
    already_saved: Text = "That page had already been saved, so your first answers to it stand."
    went_back: Text = "We are sorry: your latest answers were not saved. Please go on from an earlier page."
    text_not_saved: Text = "What you typed this time was not added. Here it is, in case you want to keep it:"
    completed_heading: Text = "Thank you"
    completed_text: Text = "Your answers are saved."
    declined_heading: Text = "You have not taken part"
    declined_text: Text = "That is fine. We have stored no answers from you."
    screened_out_heading: Text = "This study is not a match"
    screened_out_text: Text = "It is looking for people with other answers. Thank you for your time."
    full_heading: Text = "This study is full"
    full_text: Text = "It has all the participants that it needs. Thank you for your time."
    code_intro: Text = "Your completion code"
    return_link: Text = "Return to {recruiter}"
    return_unpaid: Text = "Please go back to {recruiter} and return this study there. You need no code."
    return_to_panel: Text = "Return to your panel"
    closed_heading: Text = "This study is not open"
    closed_text: Text = "It is not taking new participants. Thank you for your interest."
    took_part_heading: Text = "You have already taken part"
    took_part_text: Text = "You were in an earlier round of this study, and each person takes part only once."
    not_invited_heading: Text = "This study continues an earlier one"
    not_invited_text: Text = (
        "It is only for people who completed the earlier part, and we have no record that you did. "
        "Thank you for your interest."
    )
    used_browser_heading: Text = "This browser has been used for this study"
    used_browser_text: Text = (
        "Each person takes part only once. If you have finished, your completion code and the way to "
        "withdraw are at the address of your last page."
    )
    used_browser_resume: Text = "That was me: continue"
    used_browser_new: Text = "I am someone else: begin"
    bad_link_heading: Text = "This link is incomplete"
    bad_link_text: Text = (
        "Your participant ID is missing from it. Go back to the site that sent you here and open the "
        "study from there. If that brings you back to this page, please tell the researcher."
    )
    unknown_link_heading: Text = "No answers are stored under this link"
    unknown_link_text: Text = (
        "If you withdrew, your answers have been erased, and there is nothing more to do. Otherwise, check "
        "that the address is complete, or open the study again from the site that sent you here."
    )
    retry_heading: Text = "Please try again"
    retry_text: Text = "The study cannot be reached just now. The pages that you have finished are saved."
    retry_button: Text = "Try again"
    not_found_heading: Text = "Page not found"
    not_found_text: Text = (
        "Check that the address is complete, or go back to the site that sent you here and open the study "
        "from there."
    )
    refused_heading: Text = "This request was not accepted"
    refused_text: Text = "Go back and try again. The pages that you have finished are saved."
    too_large_text: Text = "What you sent is too long. Go back, shorten it and try again."
    fault_heading: Text = "Something went wrong"
    fault_text: Text = (
        "The fault is ours. Wait a moment, then reload this page. The pages that you have finished are "
        "saved. If this keeps happening, please tell the researcher."
    )
    withdraw_link: Text = "Withdraw and erase my answers"
    withdraw_later: Text = "Keep this page's address if you may want to withdraw later."
    withdraw_heading: Text = "Withdraw from this study?"
    withdraw_text: Text = "This erases all your answers and your participant ID. It cannot be undone."
    withdraw_code_first: Text = (
        "If a recruiting site sent you, submit your completion code there first. We cannot show it again."
    )
    withdraw_unfinished: Text = (
        "You have not finished. If you withdraw now, you cannot go on and will get no completion code."
    )
    withdraw_button: Text = "Erase my answers"
    withdraw_waves_text: Text = (
        "You also took part in another part of this study. You can erase your answers to all parts, or "
        "only to this one."
    )
    withdraw_waves_button: Text = "Erase my answers to all parts"
    withdraw_wave_button: Text = "Erase only my answers to this part"
    withdraw_cancel: Text = "Keep my answers and go back"
    withdrawn_heading: Text = "You have withdrawn"
    withdrawn_text: Text = "Your answers have been erased. Thank you for your time."
    withdrawn_waves_text: Text = "Your answers to all parts have been erased. Thank you for your time."
    preview_banner: Text = "Preview. Nothing that you answer here is counted."
    preview_code: Text = "PREVIEW"
    demo_banner: Text = "Demo. The AI responses here are simulated: they were written for this example."
