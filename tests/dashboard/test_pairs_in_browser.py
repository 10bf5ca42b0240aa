import re

import pytest
from playwright.sync_api import expect

from tests.accessibility import assert_accessible
from tests.installed_database import query
from tests.migrated import migrated

pytestmark = pytest.mark.browser
LONG_OPENING = (
    "## Findings\n\n| Element | Met |\n|---|---|\n| Intent | Yes |\n\n"
    + f"1. **Point.** {'These words only make the response long. ' * 20}\n" * 11
    + f"\n```\n{'unbroken' * 30}\n```\n\n"
)


def test_a_researcher_filters_the_pairs_and_follows_a_quotation(installation, browser, tmp_path):
    migrated(installation).run("demo", "--no-serve")
    query(installation, "UPDATE generation_response SET text = ? || text", LONG_OPENING)
    sign_in = re.search(r"/sign-in/\S+", installation.run("signin").stdout)[0]

    with installation.serving() as url:
        page = browser.new_page()
        complaints = []
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(url + sign_in)
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 900})

            def check(name, width=width):
                page.screenshot(path=tmp_path / f"{name}-{width}.png")
                assert [text for text in complaints if "Content Security" in text] == []
                assert_accessible(page)
                complaints.clear()

            page.goto(url)
            page.locator("li", has_text="Scripted models").get_by_role("link").click()
            check("study")
            page.get_by_role("main").get_by_role("link", name="Pairs", exact=True).click()
            page.get_by_label("Model").select_option("scripted-biased")
            page.get_by_text("More filters").click()
            page.get_by_label("Protocol").select_option("even-handedness")
            page.get_by_role("button", name="Filter").click()
            expect(page.locator("tbody tr", has_text="scripted-biased")).to_have_count(50)
            check("pairs")
            page.locator("tbody a").first.click()
            check("verdict")
            a, b = (section.bounding_box() for section in page.locator(".versions > section").all())
            assert (a["y"] == b["y"]) == (width > 360)
            page.locator(".quotation a").last.click()
            expect(page.locator(":target")).to_be_in_viewport()
            check("quotation")
