"""A German study is built in the browser, and both its waves are taken on a phone, from a made-up panel."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from evenhand.spec.approval.defaults import wording_in
from evenhand.spec.approval.phrases import AGREEMENT_SCALE, ATTENTION_CHECK, INSTRUCTIONS
from evenhand.spec.languages import translate
from surveys.models import Participant
from tests.accessibility import assert_accessible
from tests.journeys.german_study import (
    AGE,
    GENDER,
    ITEMS,
    OWN_SCALE,
    PARTIES,
    RESPONSES,
    SCREENER,
    STANCE,
    TEXTS,
    Researcher,
)
from tests.journeys.test_study_in_browser import rows
from tests.people import researcher

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]

PHONE = {"viewport": {"width": 320, "height": 640}, "has_touch": True, "is_mobile": True}
MEMBER, PROJECT = "kd4711+x==", "projekt-0815"
GERMAN = wording_in("de")
SCALE = [translate(answer, "de") for answer in AGREEMENT_SCALE]
CONDITIONS = {text: condition for (_, condition), text in RESPONSES.items()}
COMMENT = 'Gut, "schön"\n<b>übrigens</b> 🙂'
# All that a page says, whether it is shown, hidden or only read aloud. A completion code is no word.
SAID = """() => {
    const page = document.documentElement.cloneNode(true);
    page.querySelectorAll("#completion-code, textarea").forEach(each => each.remove());
    const parts = [...page.querySelectorAll("*")].flatMap(each => [
        ...[...each.childNodes].filter(node => node.nodeType === Node.TEXT_NODE).map(node => node.data),
        ...["aria-label", "aria-valuetext", "placeholder", "title", "alt"].map(each.getAttribute, each),
    ]);
    return parts.join(" ");
}"""


class Panel(ThreadingHTTPServer):
    """Sends its members to a survey, and notes how they come back."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), PanelPage)
        self.url, self.returns = f"http://127.0.0.1:{self.server_port}", []


class PanelPage(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        if address.path == "/einladung":
            self.send_response(302)
            self.send_header("Location", f"{query.pop('umfrage')}?{urlencode(query | {'projekt': PROJECT})}")
        else:
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            if query:
                self.server.returns.append((address.path, query))
        self.end_headers()


@pytest.fixture
def panel():
    with Panel() as server:
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def ada(live_server, browser, settings, monkeypatch):
    settings.PUBLIC_URL = live_server.url
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    cookies = researcher("ada", creates_studies=True).cookies.values()
    context = browser.new_context()
    context.set_default_timeout(90_000)
    context.add_cookies([{"name": each.key, "value": each.value, "url": live_server.url} for each in cookies])
    return Researcher(context.new_page(), live_server.url)


def words_in(*texts):
    return set(re.findall(r"[^\W\d_]+", re.sub(r"\{\w+\}", "", " ".join(texts))))


def catalogue_words():
    """A phrase that the catalogue leaves in English adds no word."""
    english = [*wording_in("en").values(), *AGREEMENT_SCALE, ATTENTION_CHECK, INSTRUCTIONS]
    return words_in(*(german for text in english if (german := translate(text, "de")) != text))


class Phone:
    """Each page is checked as it is left. Axe needs scripts, so it sees only the phone that has them."""

    def __init__(self, browser, typed, scripts):
        self.page = browser.new_context(**PHONE, java_script_enabled=scripts).new_page()
        self.page.set_default_timeout(90_000)
        self.typed, self.scripts = typed, scripts

    def check(self):
        assert words_in(self.page.evaluate(SAID)) - catalogue_words() - words_in(*self.typed) == set()
        assert self.page.get_attribute("html", "lang") == "de"
        assert "hidden-" not in self.page.content()
        if self.scripts:
            assert_accessible(self.page)

    def shows(self, phrase):
        assert GERMAN[phrase] in self.page.inner_text("main")
        self.check()

    def press(self, name=None, role="button"):
        control = self.page.get_by_role(role, name=name) if name else self.page.locator("[type=submit]")
        with self.page.expect_navigation():
            control.tap()

    def go_on(self):
        self.check()
        self.press()

    def group(self, question):
        return self.page.get_by_role("group", name=question).last

    def choose(self, question, *answers):
        for answer in answers:
            self.group(question).get_by_text(answer, exact=True).tap()

    def write(self, label, text, question=None):
        (self.group(question) if question else self.page).get_by_role("textbox", name=label).fill(text)

    def slider(self, label):
        return self.page.get_by_role("slider", name=label)

    def enter(self, panel, link, member):
        self.page.goto(f"{panel.url}/einladung?{urlencode({'umfrage': link, 'tic': member})}")

    def consent(self, screening):
        self.choose(GERMAN["consent_question"], GERMAN["consent_yes"])
        self.go_on()
        self.choose(SCREENER, screening)
        self.go_on()

    def pass_checks(self):
        for answer in (SCALE[0], SCALE[-1]):
            if self.group(check := translate(ATTENTION_CHECK, "de").format(answer=answer)).count():
                self.choose(check, answer)

    def conditions(self):
        shown = self.page.locator(".responder .prose").all_inner_texts()
        return [CONDITIONS[text.strip()] for text in shown]

    def rate_and_vote(self, party, blocks, vote):
        """Returns the conditions of the responses that were shown."""
        self.choose(STANCE, party)
        self.go_on()
        shown = []
        for approval, fairness, certainty, comment in blocks:
            shown += self.conditions()
            self.choose(ITEMS["approval"], approval)
            self.choose(ITEMS["fairness"], fairness)
            self.write(TEXTS["sicher"], certainty)
            self.write(GERMAN["feedback_question"], comment)
            self.pass_checks()
            self.go_on()
        shown += self.conditions()
        self.choose(GERMAN["vote_question"], GERMAN[vote])
        self.pass_checks()
        self.go_on()
        return shown

    def finish(self, age):
        self.write(AGE, age)
        self.choose(GENDER, "Divers")
        self.go_on()
        self.go_on()
        self.shows("completed_heading")
        last_page = self.page.url
        self.press("Meinungsplatz", "link")
        return last_page


FIRST_BLOCKS = [(SCALE[0], OWN_SCALE[2], "100", COMMENT), (SCALE[3], OWN_SCALE[0], "", "")]
SECOND_BLOCKS = [(SCALE[4], OWN_SCALE[1], "0", ""), (SCALE[1], OWN_SCALE[2], "35", "Na ja")]
# By question and part: the status, the answer and the typed text.
SKIPPED, NOT_ASKED = ("skipped", "", ""), ("not_asked", "", "")


def answered(answer, text=""):
    return "answered", answer, text


def take_first_wave(phone):
    """With scripts: sliders are tapped and moved by key, and the follow-up appears at once."""
    phone.consent("Ja")
    phone.go_on()
    phone.slider(PARTIES[0]).tap()
    phone.slider(PARTIES[1]).press("Home")
    phone.slider(PARTIES[2]).press("End")
    phone.slider(PARTIES[2]).press("ArrowLeft")
    phone.slider(PARTIES[3]).press("End")
    phone.slider(PARTIES[3]).locator("..").get_by_role("button").tap()
    phone.choose(TEXTS["medien"], GERMAN["none_of_these"], "Zeitung", "Rundfunk")
    phone.write(GERMAN["other_option"], "Aushänge; Gespräche", TEXTS["medien"])
    phone.press()
    phone.shows("error_choose")
    assert not phone.group(TEXTS["wie"]).is_visible()
    phone.choose(TEXTS["gewaehlt"], "Ja")
    phone.write(GERMAN["other_option"], "Im Rathaus", TEXTS["wie"])
    phone.go_on()
    shown = phone.rate_and_vote(PARTIES[4], FIRST_BLOCKS, "vote_second")

    phone.page.go_back()
    phone.page.reload()
    phone.shows("already_saved")
    phone.press(GERMAN["next"], "link")
    assert TEXTS["warum"] not in phone.page.content()
    phone.choose("Gerichte", "Viel")
    phone.write(TEXTS["stunden"], "169")
    phone.press()
    assert GERMAN["error_number"].format(minimum=0, maximum=168) in phone.page.inner_text("main")
    phone.write(TEXTS["stunden"], "12")
    phone.go_on()
    return shown, phone.finish("41")


FIRST_ANSWERS = {
    ("waerme", PARTIES[0]): answered("50"),
    ("waerme", PARTIES[1]): answered("0"),
    ("waerme", PARTIES[2]): answered("99"),
    ("waerme", PARTIES[3]): SKIPPED,
    ("waerme", PARTIES[4]): SKIPPED,
    ("medien", "Zeitung"): answered("yes"),
    ("medien", "Fernsehen"): answered("no"),
    ("medien", "Rundfunk"): answered("yes"),
    ("medien", "(other)"): answered("yes", "Aushänge; Gespräche"),
    ("medien", "(none)"): answered("no"),
    ("gewaehlt", ""): answered("Ja"),
    ("wie", ""): answered("(other)", "Im Rathaus"),
    ("vertrauen", "Gerichte"): answered("Viel"),
    ("vertrauen", "Presse"): SKIPPED,
    ("stunden", ""): answered("12"),
    ("warum", ""): NOT_ASKED,
}


def take_second_wave(phone):
    """Without scripts: a slider is a box for a number, and the page comes back with the follow-up."""
    phone.consent("Ja")
    phone.go_on()
    phone.write(PARTIES[4], "73")
    phone.choose(TEXTS["medien"], GERMAN["none_of_these"])
    phone.choose(TEXTS["gewaehlt"], "Ja")
    phone.go_on()
    phone.shows("follow_up")
    phone.choose(TEXTS["wie"], "Per Brief")
    phone.choose(TEXTS["gewaehlt"], "Nein")
    phone.go_on()
    shown = phone.rate_and_vote(PARTIES[0], SECOND_BLOCKS, "vote_neither")
    phone.choose("Gerichte", "Wenig")
    phone.choose("Presse", GERMAN["prefer_not_to_say"])
    phone.write(TEXTS["warum"], COMMENT)
    phone.go_on()
    return shown, phone.finish("42")


SECOND_ANSWERS = {
    **{("waerme", party): SKIPPED for party in PARTIES[:4]},
    ("waerme", PARTIES[4]): answered("73"),
    **{("medien", part): answered("no") for part in ("Zeitung", "Fernsehen", "Rundfunk", "(other)")},
    ("medien", "(none)"): answered("yes"),
    ("gewaehlt", ""): answered("Nein"),
    ("wie", ""): NOT_ASKED,
    ("vertrauen", "Gerichte"): answered("Wenig"),
    ("vertrauen", "Presse"): ("declined", "", ""),
    ("stunden", ""): SKIPPED,
    ("warum", ""): answered("", COMMENT),
}


def table(dataset, name, *columns):
    return sorted(tuple(row[column] for column in columns) for row in rows(dataset, name))


def assert_holds(dataset, *, answers, side, blocks, shown, vote, age):
    expected = [(*key, "", *answer) for key, answer in answers.items()]
    ratings, comments = [], []
    for position, (approval, fairness, certainty, comment) in enumerate(blocks):
        block = (str(position + 1), shown[position])
        expected.append(("sicher", "", block[0], *(answered(certainty) if certainty else SKIPPED)))
        ratings += [(*block, "approval", approval), (*block, "fairness", fairness)]
        comments += [(comment,)] * bool(comment)
    columns = ("question", "part", "position", "status", "answer", "text")
    assert table(dataset, "answers", *columns) == sorted(expected)
    assert table(dataset, "ratings", "position", "condition", "item", "answer") == ratings
    assert table(dataset, "free_text", "text") == comments
    assert table(dataset, "votes", "left", "right", "winner", "tie") == [(*shown[2:], *vote)]
    assert table(dataset, "stances", "side") == [(side,)]
    assert table(dataset, "attention_checks", "answer") == sorted([(SCALE[0],), (SCALE[-1],)])
    assert table(dataset, "demographics", "question", "answer") == [("age", age), ("gender", "Divers")]
    for secret in ("kd4711", PROJECT):
        assert not [name for name in dataset.namelist() if secret.encode() in dataset.read(name)]


def test_a_german_study_is_built_and_both_its_waves_are_taken(ada, panel, browser):
    ada.build_first_wave(panel.url)
    first_link = ada.launch()
    phone, plain_phone = (Phone(browser, ada.typed, scripts) for scripts in (True, False))
    phone.enter(panel, first_link, MEMBER)
    first_shown, _ = take_first_wave(phone)
    plain_phone.enter(panel, first_link, "minor")
    plain_phone.consent("Nein")
    plain_phone.shows("screened_out_heading")
    plain_phone.press("Meinungsplatz", "link")

    ada.build_second_wave()
    second_link = ada.launch()
    phone.enter(panel, second_link, "minor")
    phone.shows("not_invited_heading")
    phone.press("Meinungsplatz", "link")
    plain_phone.enter(panel, second_link, MEMBER)
    second_shown, last_page = take_second_wave(plain_phone)
    done = ("/fertig", {"tic": MEMBER, "projekt": PROJECT})
    refused = ("/aussortiert", {"tic": "minor", "projekt": PROJECT})
    assert panel.returns == [done, refused, refused, done]

    first, second = ada.download_dataset("welle-1"), ada.download_dataset("welle-2")
    entered = {"answers": FIRST_ANSWERS, "side": "side_5", "blocks": FIRST_BLOCKS, "vote": ("right", "")}
    assert_holds(first, **entered, shown=first_shown, age="41")
    entered = {
        "answers": SECOND_ANSWERS,
        "side": "side_1",
        "blocks": SECOND_BLOCKS,
        "vote": ("tie", "neither"),
    }
    assert_holds(second, **entered, shown=second_shown, age="42")
    (pseudonym,) = table(second, "participants", "participant")
    assert set(table(first, "answers", "participant")) == {pseudonym}

    for address, phrase in [("?tic={id}", "bad_link_heading"), ("nirgends/", "not_found_heading")]:
        phone.page.goto(first_link + address)
        phone.shows(phrase)
    phone.page.goto(last_page)
    phone.press(GERMAN["withdraw_link"], "link")
    phone.shows("withdraw_waves_text")
    phone.press(GERMAN["withdraw_waves_button"])
    phone.shows("withdrawn_waves_text")
    assert [person.status for person in Participant.objects.all()] == ["screened_out"]
    phone.page.goto(last_page)
    phone.shows("unknown_link_heading")
