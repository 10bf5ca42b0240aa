import pytest
from django.template.loader import render_to_string

from evenhand.server.error_pages import study_words
from surveys.taking import pages
from surveys.taking.frames import show_page
from surveys.taking.notices import withdrawal_address
from tests.factories import make_study


@pytest.mark.parametrize("method", ["get", "post"])
def test_a_page_in_its_shared_frame_equals_the_page_rendered_whole(db, rf, method):
    studies = [make_study(), make_study(slug="other", title="<!--page-->", language="ar")]
    studies[1].is_demo = True
    for study in studies:
        for source, has_errors, not_saved in [
            ("real", 0, 0),
            ("preview", 0, 0),
            ("real", 1, 0),
            ("real", 0, 1),
        ]:
            person = study.participants.create(source=source)
            request, page = getattr(rf, method)(pages.own_address(person)), pages.current_page(person)
            if has_errors:
                page.read({})
            context = {"study": study, "page": page, "not_saved": not_saved, **study_words(study.approval)}
            context |= {"is_preview": source == "preview", "withdrawal": withdrawal_address(person)}
            whole = render_to_string("surveys/page.html", context, request)
            assert show_page(request, page, not_saved=bool(not_saved)).content.decode() == whole


def test_no_cache_may_keep_a_participants_page(study, client):
    own = pages.own_address(study.participants.create())
    for address in [f"/s/{study.slug}/", own, f"{own}?step=0", f"{own}withdraw/"]:
        assert {"no-store", "private"} <= set(client.get(address)["Cache-Control"].split(", "))
