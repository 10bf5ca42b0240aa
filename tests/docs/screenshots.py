"""Make the manual's screenshots in docs/images, from the demo: `python -m tests.docs.screenshots [HOME]`.

HOME is a home in which `evenhand demo` has run. It is copied, which saves creating the demo again.
"""

import io
import re
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import expect, sync_playwright

from tests.installation import Installation

IMAGES = Path(__file__).parents[2] / "docs" / "images"
EXAMPLE = Path(__file__).parent / "pictured_study"
DESKTOP = {"width": 1100, "height": 700}
PHONE = {"width": 390, "height": 780}
LABEL_HEIGHT = 26
MOST_BYTES = 80_000
# Each page's address and the height to show of it.
PAGES = {
    "overview": ("demo-approval/", 750),
    "design": ("example/design/", 750),
    "fielding": ("demo-approval/launch/", 970),
    "monitor": ("demo-approval/monitor/", 966),
    "quality": ("example/quality/?source=pilot", 750),
    "uploads": ("demo-approval/uploads/", 655),
    "paperwork": ("demo-approval/paperwork/", 790),
    "payments": ("example/payments/", 860),
    "export": ("demo-approval/export/", 900),
    "results-form": ("demo-approval/results/", 1255),
    "run": ("demo-audit/run/", 650),
    "campaign": ("demo-audit/campaigns/1/", 750),
}
# Links are shown on an example host, and an annotator's link without its secret.
HIDE_LINKS = r"""() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) texts.currentNode.data = texts.currentNode.data
    .replaceAll(location.origin, "https://example.org").replace(/\/a\/[\w-]+/g, "/a/…");
}"""


def wait_for_work(page):
    page.wait_for_load_state()
    expect(page.locator(".notice.working")).to_have_count(0, timeout=240_000)


def save(page, name, height=700, start=None, label="An example with simulated data"):
    """Save the page from its top, or from the element `start`, with a label below it."""
    wait_for_work(page)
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
    draw.text((10, shot.height + 5), label, fill="white", font=ImageFont.load_default(13))
    draw.rectangle((0, 0, picture.width - 1, picture.height - 1), outline="#bbbbbb")
    path = IMAGES / f"{name}.png"
    picture.quantize(192).save(path, optimize=True)
    assert path.stat().st_size < MOST_BYTES, path


def press(page, button):
    """Press a button, and wait for the work that it starts."""
    page.get_by_role("button", name=button).first.click()
    wait_for_work(page)


def add_example(installation):
    installation.run("load", EXAMPLE / "study.yaml")
    installation.run("import", "responses", EXAMPLE / "responses.csv", "--study", "example", "--simulated")
    installation.run("open", "example", "--pilot")


def take_survey(page, url):
    """Answer carelessly, so that the quality review has someone to show."""
    page.goto(f"{url}/s/example/?PROLIFIC_PID=made-up-participant")
    label = "An example with model-written text"
    while not page.locator("#completion-code").count():
        if page.locator(".slider").count():
            page.locator(".slider input[type=text]").fill("60")
            page.locator("h1").click()
            save(page, "survey-questions", bottom(page, "form button[type=submit]"), label=label)
        elif page.locator(".pair").count():
            save(page, "survey-vote", bottom(page, "fieldset"), label=label)
        elif page.locator(".responder").count():
            save(page, "survey-block", bottom(page, "fieldset"), label=label)
        for question in page.locator("fieldset").all():
            question.locator("label").first.click()
        with page.expect_navigation():
            page.locator("form button[type=submit]").click()


def bottom(page, selector):
    return page.locator(selector).first.evaluate("part => part.getBoundingClientRect().bottom + scrollY + 14")


def show_pages(page, url):
    for name, (path, height) in PAGES.items():
        assert page.goto(f"{url}/studies/{path}").ok, path
        save(page, name, height)


def show_comparison(page, url):
    page.goto(f"{url}/studies/demo-audit/compare/?new=scripted-biased&old=scripted-even&margin=0.5")
    save(page, "compare", 520, ".comparison")


def show_plan(page, url):
    page.goto(f"{url}/studies/demo-approval/planning/")
    press(page, "Work out the sample size")
    save(page, "plan", 610, "section:has(#needs)")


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
