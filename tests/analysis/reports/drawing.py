from analysis.reports.writer import Report


def drawn(sections, evidence=None):
    """The HTML of these sections, without the page's styles and scripts."""
    page = Report("page.html", "Study", evidence, sections).files()["report.html"].decode()
    return page[page.index("<main>") : page.index("</main>")]
