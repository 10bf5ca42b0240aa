"""Sends one form twice, reloads, goes back and sends it from a stale tab, comparing what is stored."""

from collections.abc import Callable
from dataclasses import dataclass, field
from unittest import mock

from django.apps import apps
from django.db import OperationalError, models
from playwright.sync_api import Error

# These say who is signed in and what they tried, and hold nobody's work.
BOOKKEEPING = {"django_session", "studies_submission", "studies_ratecount"}
# How long a page was open, which page last wrote a label, and an answer that was offered back unsaved.
PASSING_COLUMNS = {"annotation_review": {"seconds"}, "annotation_label": {"page", "change", "set_aside"}}
ANSWERS = """() => [...document.querySelectorAll("form[method=post] :is(input, textarea, select)")]
    .filter(each => each.type !== "hidden" && (each.checked || !["radio", "checkbox"].includes(each.type)))
    .map(each => [each.name, each.value])"""
HIDDEN = """buttons => buttons.slice(0, 1).flatMap(button => [...button.form.elements])
    .filter(each => each.type === "hidden" && each.name !== "csrfmiddlewaretoken")
    .map(each => [each.name, each.value])"""


@dataclass
class Form:
    button: str
    address: str
    # Values by field name, or a function of the page.
    fill: dict | Callable = field(default_factory=dict)
    # What the second tab holds, where other answers could overwrite the first tab's.
    stale: dict | Callable | None = None
    # False for a form that only looks something up or signs in.
    stores: bool = True
    # The tables that a second tab may add rows to, because it is a request of its own.
    adds: set = field(default_factory=set)
    # The tables in which a second tab's later word replaces the first's.
    replaces: set = field(default_factory=set)


def stored():
    """Every row. Of a time, only whether it is set."""
    tables = {}
    for model in apps.get_models():
        if model._meta.db_table not in BOOKKEEPING:
            passing = PASSING_COLUMNS.get(model._meta.db_table, ())
            fields = [each for each in model._meta.concrete_fields if each.name not in passing]
            times = [isinstance(each, models.DateTimeField) for each in fields]
            rows = model._base_manager.values_list(*(each.attname for each in fields))
            tables[model._meta.db_table] = {
                repr(
                    [
                        value is not None if is_time else value
                        for value, is_time in zip(row, times, strict=True)
                    ]
                )
                for row in rows
            }
    return tables


def changes(before, after, adds=(), replaces=()):
    return {
        table: {"lost": before[table] - rows, "new": rows - before[table]}
        for table, rows in after.items()
        if table not in replaces and (not rows >= before[table] if table in adds else rows != before[table])
    }


def fill(page, button, values):
    if callable(values):
        return values(page)
    for name, value in values.items():
        controls = page.locator(f'form:has({button}) [name="{name}"]')
        kind = controls.first.evaluate("control => control.type")
        if kind in ("radio", "checkbox"):
            (controls.first if value is True else controls.and_(page.locator(f'[value="{value}"]'))).check()
        elif kind == "file":
            controls.set_input_files(
                {"name": f"{name}.csv", "mimeType": "text/csv", "buffer": value.encode()}
            )
        elif kind == "select-one":
            controls.select_option(value)
        else:
            controls.first.fill(value)


def during_an_outage(function, first_fill, button):
    """A fill that sends a form while `function` cannot reach the database, and so gets the retry page."""

    def fill_and_fail(page):
        first_fill(page)
        with mock.patch(function, side_effect=OperationalError), page.expect_navigation():
            page.locator(f'[data-walk="{button}"]').click()

    return fill_and_fail


def walk(context, site, form):
    """Returns what went wrong, by the step at which it did."""
    button, faults = f'[data-walk="{form.button}"]', {}
    tab, stale_tab = context.new_page(), context.new_page()
    for page, values in [(tab, form.fill), (stale_tab, form.stale or form.fill)]:
        page.goto(site + form.address)
        fill(page, button, values)
    filled, before = _identity(tab, button), stored()

    sent, once = _send_twice(tab, button)
    if form.stores != bool(changes(before, once)):
        faults["sending"] = changes(before, once) or "nothing was stored"
    faults["double submit"] = changes(once, stored())

    tab.reload()
    faults["reload"] = changes(once, stored())

    if _go_back(tab) and _identity(tab, button) != filled:
        fresh = context.new_page()
        fresh.goto(tab.url)
        if (shown := tab.evaluate(ANSWERS)) != fresh.evaluate(ANSWERS):
            faults["Back fills in another form"] = shown
    faults["Back"] = changes(once, stored())

    _press(stale_tab, button)
    faults["stale tab"] = changes(once, later := stored(), form.adds, form.replaces)

    assert context.request.fetch(sent).status < 500
    faults["sent again later"] = changes(later, stored())
    return {step: fault for step, fault in faults.items() if fault}


def _identity(page, button):
    """What the button's form is about: its address and its hidden values."""
    return page.url.partition("#")[0], page.locator(button).evaluate_all(HIDDEN)


def _press(page, button):
    # A new window would hide the reply from this tab's history.
    page.locator(button).first.evaluate("button => button.removeAttribute('formtarget')")
    with page.expect_navigation() as reply:
        page.locator(button).first.click()
    assert reply.value is None or reply.value.status < 500


def _send_twice(page, button):
    """As in a double click, the server answers both and the browser sees only the second reply.

    Returns the request, and what was stored after the first.
    """
    first = []

    def send_ahead(route):
        if route.request.method == "POST" and not first:
            assert route.fetch().status < 500
            first.extend([route.request, stored()])
        route.continue_()

    page.route("**/*", send_ahead)
    _press(page, button)
    page.unroute("**/*")
    return first


def _go_back(page):
    """False if the browser shows its own page instead, which offers to send a form again."""
    try:
        page.go_back()
    except Error as error:
        if "ERR_CACHE_MISS" not in error.message:
            raise
        return False
    return True
