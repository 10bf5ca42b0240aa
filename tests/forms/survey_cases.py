"""How to reach and fill each of a participant's forms."""

from django.test import Client

from surveys.models import Page, Participant
from surveys.taking.pages import PAGES
from tests.factories import QUESTIONNAIRE, make_study
from tests.forms.cases import case
from tests.forms.walking import during_an_outage
from tests.visitor import Visitor

SCREENING = [{"key": "home", "text": "Where do you live?", "options": ["Here", "There"]}]


def answer(option, text):
    def fill(page):
        for options in page.locator(".options").all():
            options.locator("label input").nth(option).check()
        # Without JavaScript, a follow-up appears once its page has been sent.
        if page.locator(".follow-up[hidden]").count():
            with page.expect_navigation():
                page.locator("[type=submit]").click()
        for box in page.locator("textarea, .other input").all():
            box.fill(text)
        for box in page.locator("[inputmode=numeric]").all():
            box.fill(str(30 + option))

    return fill


def reach(page):
    make_study(screening=SCREENING, **QUESTIONNAIRE)
    visitor = Visitor(Client()).open("/s/town/")
    while Participant.objects.get().page != page:
        visitor.advance()
    return visitor


MINE, OTHER = answer(0, "What I think"), answer(1, "A second thought")

for page in PAGES:

    @case("surveys/page_content:1", name=f"survey-{page}", signed_in=False, fill=MINE, stale=OTHER)
    def survey_page(page=page):
        return reach(page).url


@case("surveys/withdraw:1", signed_in=False)
def withdraw():
    return f"{reach(Page.BLOCK).own_url}withdraw/"


@case("surveys/withdraw:all", signed_in=False)
def withdraw_from_all_waves():
    make_study(slug="first")
    make_study(follows="first")
    Visitor(Client()).open("/s/first/?PROLIFIC_PID=ann").finish()
    return f"{Visitor(Client()).open('/s/town/?PROLIFIC_PID=ann').advance().own_url}withdraw/"


@case(
    "surveys/retry:1",
    signed_in=False,
    fill=during_an_outage("surveys.taking.views._participant", MINE, "surveys/page_content:1"),
    stale=during_an_outage("surveys.taking.views._participant", OTHER, "surveys/page_content:1"),
)
def retry_a_survey_page():
    return reach(Page.BLOCK).url
