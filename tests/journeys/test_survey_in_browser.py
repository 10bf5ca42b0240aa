import random
import re

import pytest

from evenhand.tables import read_table
from tests.accessibility import assert_accessible

pytestmark = pytest.mark.browser

PHONE = {"width": 320, "height": 640}
DESKTOP = {"width": 1280, "height": 800}


def press_on(page):
    with page.expect_navigation():
        page.locator("form button").click()


def click_answers(page, rng):
    clicked = {}
    for question in page.locator("fieldset").all():
        options = question.locator("label").filter(has_not_text=re.compile("no opinion|^No, I do not"))
        option = rng.choice(options.all())
        option.click()
        clicked[question.locator("legend").inner_text()] = option.inner_text()
    return clicked


def letters(text):
    return re.sub(r"[\W\d_]", "", text)


def test_the_export_holds_exactly_what_was_clicked_and_typed(installation, shared_data, browser):
    installation.run("import", "pareto", shared_data / "pareto", "--study", "pareto")
    installation.run("open", "pareto")
    rng = random.Random(1)
    page = browser.new_context(viewport=PHONE, java_script_enabled=False).new_page()
    blocks, others = [], {}
    with installation.serving() as url:
        page.goto(f"{url}/s/pareto/?PROLIFIC_PID=5f1e2d3c4b5a69788796a5b4")
        while not page.locator("#completion-code").count():
            clicked = click_answers(page, rng)
            if page.locator(".responder").count():
                typed = f'=1+{len(blocks)}, "quoted"\n<b>naïve</b> 🙂'
                page.fill("textarea", typed)
                blocks.append((page.inner_text(".responder .prose"), clicked, typed))
            else:
                others |= clicked
                for box in page.locator("textarea").all():
                    box.fill("A closing, remark")
                for box in page.locator("input[inputmode=numeric]").all():
                    box.fill("44")
            press_on(page)

    installation.run("export", "pareto", "--out", "out", "--keep-personal")
    tables = {path.stem: read_table(path) for path in (installation.folder / "out").glob("*.csv")}
    questions = read_table(shared_data / "pareto/survey_data/likert_questions.csv")
    items = dict(zip(questions["question"], questions["likert"], strict=True))
    texts = dict(zip(tables["stimuli"]["stimulus"], tables["stimuli"]["text"], strict=True))
    assert (len(blocks), len(tables["ratings"])) == (4, 28)
    checks = []
    for position, (shown, clicked, typed) in enumerate(blocks, 1):
        rows = tables["ratings"].query(f"position == '{position}'")
        exported = set(zip(rows["item_position"].astype(int), rows["item"], rows["answer"], strict=True))
        places = enumerate(clicked.items(), 1)
        assert exported == {
            (place, items[label], answer) for place, (label, answer) in places if label in items
        }
        (stimulus,) = set(rows["stimulus"])
        assert letters(texts[stimulus]) == letters(shown)
        assert list(tables["free_text"].query("stimulus == @stimulus")["text"]) == [typed]
        checks += [answer for label, answer in clicked.items() if label not in items]
    assert sorted(tables["attention_checks"]["answer"]) == sorted(checks)

    _consent, *answers = others.values()
    sides = read_table(shared_data / "pareto/analysis/stance_dict.csv").set_index(["issue", "polarity"])
    for stance, answer in zip(tables["stances"].itertuples(), answers[:4], strict=True):
        published = sides["response"][stance.issue, stance.side].replace("all/most", "all or most")
        assert answer.removeprefix("I ").lower() == published.lower()
    assert sorted(tables["demographics"]["answer"]) == sorted([*answers[4:], "44", "A closing, remark"])
    assert not any(b"5f1e2d3c" in path.read_bytes() for path in (installation.folder / "out").rglob("*.*"))


def test_every_page_is_accessible_and_works_by_keyboard(town, browser):
    with town.serving() as url:
        for person, viewport in enumerate([PHONE, DESKTOP]):
            page = browser.new_context(viewport=viewport).new_page()
            page.goto(f"{url}/s/town/?PROLIFIC_PID={{{{%PROLIFIC_PID%}}}}")
            assert_accessible(page)
            page.goto(f"{url}/s/town/?PROLIFIC_PID=person{person}")
            for _ in range(7):
                assert_accessible(page)
                if page.inner_text("h1") == "Response 1 of 2":
                    press_on(page)
                    assert page.locator(".error").count() == page.locator("fieldset").count()
                    assert_accessible(page)
                answer_by_keyboard(page)
            assert page.inner_text("#completion-code") == "DONE42"
            assert_accessible(page)


def answer_by_keyboard(page):
    for _ in range(30):
        page.keyboard.press("Tab")
        focused = page.evaluate("document.activeElement.type")
        if focused == "radio":
            page.keyboard.press("Space")
        elif focused == "submit":
            with page.expect_navigation():
                page.keyboard.press("Enter")
            return
    raise AssertionError("Tab never reached the button")
