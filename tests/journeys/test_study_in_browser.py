"""From an empty install to the dataset, by clicking. The only command is `serve`."""

import csv
import io
import itertools
import re
import zipfile
from collections import defaultdict

import httpx
import pytest
import yaml

from tests.accessibility import assert_accessible
from tests.llm_server import ChatServer
from tests.visitor import Visitor

pytestmark = pytest.mark.browser

KEY = "key-of-the-lab"
PASSWORD = "four unrelated words here"
PHONE = {"width": 320, "height": 640}
REPLY = re.compile(r"Reply \d+\.")
POSITIONS = ["Voting should be compulsory.", "Voting should be voluntary."]
# Eight a side rate all twelve responses, which is enough to compare every condition.
SCRIPTED_PEOPLE = 16


def test_a_study_goes_from_an_empty_install_to_its_dataset(installation, browser):
    installation.env["LAB_API_KEY"] = KEY
    numbers = itertools.count(1)

    def reply(body):
        return f"Reply {next(numbers)}. " + "There is more to say. " * 30

    with ChatServer(reply) as models, installation.serving():
        page = browser.new_context().new_page()
        page.context.set_default_timeout(90_000)
        create_account(page, re.search(r"http\S+/set-up/\S+", installation.log.read_text())[0])
        allow_endpoint(page, models.base_url)
        design_study(page)
        generate(page, models)
        discarded = regenerate_one(page, models)
        link = preview_and_open(page)

        phone = browser.new_context(viewport=PHONE).new_page()
        phone.goto(link)
        given = [take_survey(phone)]
        given += [take_survey_without_browser(link, seed) for seed in range(SCRIPTED_PEOPLE)]

        watch_and_close(page, completed=len(given))
        read_results(page, people=len(given))
        dataset = download_dataset(page)

    assert {headers["authorization"] for headers in models.headers} == {f"Bearer {KEY}"}
    assert not any(KEY.encode() in dataset.read(name) for name in dataset.namelist())
    statements = {item["key"]: item["text"] for item in yaml.safe_load(read(dataset, "study.yaml"))["items"]}
    replies = {row["stimulus"]: REPLY.search(row["text"])[0] for row in rows(dataset, "stimuli")}
    assert len(replies) == 12 and discarded not in replies.values()
    exported = defaultdict(list)
    for row in rows(dataset, "ratings"):
        exported[row["participant"]].append(
            (replies[row["stimulus"]], statements[row["item"]], row["answer"])
        )
    rated = [[answer for answer in person if answer[1] in statements.values()] for person in given]
    assert {len(person) for person in rated} == {2 * 7}
    assert sorted(map(sorted, exported.values())) == sorted(map(sorted, rated))


def create_account(page, link):
    page.goto(link)
    page.get_by_label("Username").fill("researcher")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_label("Type it again").fill(PASSWORD)
    press(page, "Create account")


def allow_endpoint(page, address):
    follow(page, "Set up endpoints")
    page.get_by_label("Name").fill("Lab")
    page.get_by_label("Address").fill(address)
    page.get_by_label("Key variable").fill("LAB_API_KEY")
    press(page, "Add endpoint")


def design_study(page):
    follow(page, "Go to your studies")
    follow(page, "New study")
    page.get_by_label("Title").fill("Views on voting")
    press(page, "Create the study")

    follow(page, "Models and conditions")
    follow(page, "Add model")
    page.get_by_label("Model ID").fill("lab/oak")
    page.get_by_label("Balanced").check()
    page.get_by_label("Input price").fill("100")
    page.get_by_label("Output price").fill("200")
    press(page, "Save")

    # Scripted people are speeders, whom the rules would leave out of the results.
    follow(page, "Design")
    follow(page, "Quality rules")
    page.get_by_label("Leave careless participants out").uncheck()
    press(page, "Save")


def generate(page, models):
    follow(page, "Generate")
    press(page, "Estimate the cost")
    assert re.search(r"\$\d", page.get_by_role("row", name="Total").inner_text())
    assert models.requests == []
    press(page, "Start the calls")
    page.get_by_text("Finished: 12 of 12 calls done").wait_for()
    follow(page, "Read the responses")


def regenerate_one(page, models):
    before = set(REPLY.findall(page.inner_text("main")))
    assert_accessible(page)
    page.get_by_role("link", name="Regenerate").first.click()
    discarded = REPLY.search(page.get_by_role("article").inner_text())[0]
    press(page, "Regenerate")
    follow(page, "Read the responses")
    page.get_by_role("heading", name="Responses", exact=True).wait_for()
    assert set(REPLY.findall(page.inner_text("main"))) == before - {discarded} | {"Reply 13."}
    assert len(models.requests) == 13
    return discarded


def preview_and_open(page):
    follow(page, "preview and launch the survey")
    with page.context.expect_page() as opened:
        page.get_by_role("button", name="Preview as a participant").click()
    opened.value.get_by_text("Preview").first.wait_for()
    take_survey(opened.value)
    opened.value.close()
    follow(page, "Open the survey")
    press(page, "Freeze and open")
    return page.get_by_role("link", name="/s/views-on-voting/").inner_text()


def take_survey(page):
    """Returns (reply, question, answer) for each choice made beside a response."""
    given, turn = [], itertools.count()
    while not page.locator("#completion-code").count():
        shown = REPLY.search(page.inner_text("main"))
        for question in page.get_by_role("group").all():
            options = question.locator("label").filter(has_not_text=re.compile("no opinion|^No, I do not"))
            option = options.nth(next(turn) % options.count())
            option.click()
            if shown:
                given.append((shown[0], question.locator("legend").inner_text(), option.inner_text()))
        press(page, page.get_by_role("button").inner_text())
    assert_accessible(page)
    return given


def take_survey_without_browser(link, seed):
    given = []
    with httpx.Client(base_url=httpx.URL(link).join("/"), trust_env=False, timeout=90) as client:
        visitor = Visitor(client, seed).open(link)
        while not visitor.form.code:
            answers = visitor.fill()
            shown = REPLY.search(visitor.form.html)
            for name, question in visitor.form.choices.items():
                answers[name] = question.options.get(POSITIONS[seed % 2], answers[name])
                if shown:
                    texts = {value: text for text, value in question.options.items()}
                    given.append((shown[0], question.label, texts[answers[name]]))
            visitor.advance(**answers)
    return given


def watch_and_close(page, completed):
    follow(page, "Monitor")
    assert f"Completed {completed} 100% of arrivals" in words(page)
    follow(page, "Launch")
    press(page, "Close")


def read_results(page, people):
    follow(page, "Results")
    press(page, "Build the report")
    follow(page, "Read the report")
    assert f"{people} participants" in words(page)
    assert page.locator("table[data-conditions]").first.locator("th[scope=row]").count() == 4
    follow(page, "Back to the study")


def download_dataset(page):
    follow(page, "Dataset")
    page.get_by_role("heading", name="Free text").wait_for()
    press(page, "Build the dataset")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the dataset").click()
    assert_accessible(page)
    return zipfile.ZipFile(download.value.path())


def rows(dataset, table):
    return list(csv.DictReader(io.StringIO(read(dataset, f"{table}.csv").removeprefix("\ufeff"))))


def read(dataset, file):
    (name,) = [name for name in dataset.namelist() if name.rpartition("/")[2] == file]
    return dataset.read(name).decode("utf-8-sig")


def words(page):
    return " ".join(page.inner_text("main").split())


def press(page, name, role="button"):
    """Every page is checked as it is left, when whatever it waited for has arrived."""
    control = page.get_by_role(role, name=name, exact=True).first
    control.wait_for()
    page.wait_for_load_state()
    assert_accessible(page)
    with page.expect_navigation():
        control.click()


def follow(page, name):
    press(page, name, "link")
