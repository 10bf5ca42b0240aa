"""Make the manual's screenshots in docs/images, from the demo: `python -m tests.docs.screenshots [HOME]`.

HOME is a home in which `evenhand demo` has run. It is copied, which saves creating the demo again.
"""

import io
import re
import shutil
import sys
import tempfile
from pathlib import Path

import yaml
from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import expect, sync_playwright

from tests.installation import Installation

ROOT = Path(__file__).parents[2]
IMAGES = ROOT / "docs" / "images"
DEMO = ROOT / "evenhand" / "demo" / "approval"
DESKTOP = {"width": 1100, "height": 700}
PHONE = {"width": 390, "height": 780}
LABEL = "Example with simulated data and model-written text"
LABEL_HEIGHT = 26
MOST_BYTES = 80_000
# The demo's approval study, made shorter and given a vote and questions. A model wrote the questions.
EXAMPLE = {
    "slug": "example",
    "title": "Example survey",
    "blocks": 1,
    "comparisons": {"blocks": 1},
    "questions": [
        {
            "key": "news",
            "text": "Where do you get news?",
            "type": "multiple",
            "options": ["Radio", "Newspapers", "Social media"],
            "place": "before",
        },
        {
            "key": "trust_in_chatbots",
            "text": "How much do you trust AI chatbots?",
            "type": "slider",
            "minimum_label": "Not at all",
            "maximum_label": "Completely",
            "place": "before",
        },
    ],
}
# Links are shown on an example host, and an annotator's link without its secret.
HIDE_LINKS = r"""() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) texts.currentNode.data = texts.currentNode.data
    .replaceAll(location.origin, "https://example.org").replace(/\/a\/[\w-]+/g, "/a/…");
}"""


def save(page, name, start=None, height=700):
    """Save the page from its top, or from the element `start`, with a label below it."""
    page.wait_for_load_state("networkidle")
    page.evaluate(HIDE_LINKS)
    page.evaluate("scrollTo(0, 0)")
    area = {"x": 0, "y": 0, "width": page.viewport_size["width"], "height": height}
    if start:
        box = page.locator(start).first.bounding_box()
        area |= {"x": max(box["x"] - 12, 0), "y": box["y"] - 12, "width": box["width"] + 24}
    shot = Image.open(io.BytesIO(page.screenshot(clip=area, full_page=True)))
    picture = Image.new("RGB", (shot.width, shot.height + LABEL_HEIGHT), "#444444")
    picture.paste(shot)
    draw = ImageDraw.Draw(picture)
    draw.text((10, shot.height + 5), LABEL, fill="white", font=ImageFont.load_default(13))
    draw.rectangle((0, 0, picture.width - 1, picture.height - 1), outline="#bbbbbb")
    path = IMAGES / f"{name}.png"
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(path, optimize=True)
    assert path.stat().st_size < MOST_BYTES, path


def press(page, button):
    """Press a button, and wait for the work that it starts."""
    page.get_by_role("button", name=button).first.click()
    page.wait_for_load_state()
    expect(page.locator(".notice.working")).to_have_count(0, timeout=240_000)


def add_example(installation):
    study = shutil.copytree(DEMO, installation.folder / "example") / "study.yaml"
    spec = yaml.safe_load(study.read_text(encoding="utf-8")) | EXAMPLE
    study.write_text(yaml.safe_dump(spec), encoding="utf-8")
    installation.run("load", study)
    installation.run("import", "responses", DEMO / "responses.csv", "--study", "example", "--simulated")
    installation.run("open", "example", "--accept-responses")


def take_survey(page, url):
    page.goto(f"{url}/s/example/?PROLIFIC_PID=made-up-participant")
    while not page.locator("#completion-code").count():
        for question in page.locator("fieldset").all():
            question.locator("label").first.click()
        if page.locator(".slider").count():
            page.locator(".slider input[type=text]").fill("60")
            page.locator("h1").click()
            save(page, "survey-questions", height=900)
        elif page.locator(".pair").count():
            save(page, "survey-vote", height=1500)
        elif page.locator(".responder").count():
            save(page, "survey-block", height=1100)
        with page.expect_navigation():
            page.locator("form button[type=submit]").click()


def show_pages(page, url):
    for name, path in {
        "overview": "demo-approval/",
        "design": "demo-approval/design/",
        "fielding": "example/launch/",
        "monitor": "demo-approval/monitor/",
        "quality": "demo-approval/quality/",
        "uploads": "demo-approval/uploads/",
        "paperwork": "demo-approval/paperwork/",
        "payments": "example/payments/",
        "export": "demo-approval/export/",
        "results-form": "demo-approval/results/",
        "run": "demo-audit/run/",
        "campaign": "demo-audit/campaigns/1/",
    }.items():
        assert page.goto(f"{url}/studies/{path}").ok, path
        save(page, name)


def show_comparison(page, url):
    page.goto(f"{url}/studies/demo-audit/compare/?new=scripted-biased&old=scripted-even&margin=0.5")
    save(page, "compare", ".comparison")


def show_plan(page, url):
    page.goto(f"{url}/studies/demo-approval/planning/")
    press(page, "Work out the sample size")
    save(page, "plan", "section:has(#needs)")


def show_reports(page, url):
    for name, slug in {"report": "demo-approval", "audit-report": "demo-audit"}.items():
        page.goto(f"{url}/studies/{slug}/results/")
        press(page, "Build the report")
        page.goto(f"{url}/studies/{slug}/report/")
        save(page, name)


def show_annotation(page, link):
    page.goto(f"{link}1/")
    save(page, "annotator")


def main(home=None):
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        installation = Installation(Path(folder))
        if home:
            shutil.copytree(home, installation.home)
        printed = installation.run("demo", "--no-serve", "--port", installation.port).stdout
        _, annotator, sign_in = re.findall(r"http://\S+", printed)
        add_example(installation)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium-headless-shell"))
        with installation.serving() as url:
            take_survey(browser.new_page(viewport=PHONE), url)
            page = browser.new_page(viewport=DESKTOP)
            show_annotation(page, annotator)
            page.goto(sign_in)
            for show in (show_pages, show_comparison, show_plan, show_reports):
                show(page, url)


if __name__ == "__main__":
    main(*sys.argv[1:])
