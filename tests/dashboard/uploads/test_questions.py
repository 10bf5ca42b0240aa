"""The Uploads page reads as the commands do, and asks where a file can be read in two ways."""

import re
from argparse import ArgumentParser

import pytest

from analysis.readers.options import add_reading_flags
from dashboard.uploads.forms import field_name
from dashboard.uploads.kinds import RATINGS
from surveys.models import Rating, RecruiterId
from tests.analysis.evidence.rows import stored_study
from tests.dashboard.uploads.test_uploads import file, member, send, upload

pytestmark = pytest.mark.django_db
REPEATED = "participant,side,tax1-plain_good,tax1-plain_good\nann,left,Yes,No\nbob,right,Yes,N/A\n"
WIDE = {"wide": "{stimulus}_{item}"}


def choices(page):
    return dict(re.findall(r'<strong>([^<]+)</strong><br>.*?name="reading" value="([^"]+)"', page, re.DOTALL))


def choice(page, words):
    return next(token for meaning, token in choices(page).items() if words in meaning)


def test_the_page_has_a_field_for_each_flag_that_the_study_does_not_settle():
    add_reading_flags(parser := ArgumentParser(add_help=False))
    parser.add_argument("--simulated")  # Every import has it.
    flags = {field_name(flag) for flag in re.findall(r"--[a-z-]+", parser.format_usage())}
    settled = {"reverse", "no_reverse", "keep_item", "primary", "pool", "prompts", "stimuli"}
    assert flags - settled == {*RATINGS.options, "participants", "feedback"}


@pytest.mark.slow
def test_each_question_is_answered_without_uploading_again():
    client = member(study := stored_study())
    preview, first = upload(client, study, "ratings", ratings=file(REPEATED), **WIDE)
    assert len(choices(first)) == 3 and "Confirm" not in first
    assert "Needs a choice" in client.get("/studies/small/uploads/").text

    _, second = send(client, preview, reading=choice(first, "(2)"))
    # Neither a stale tab nor a confirmation passes the second question.
    assert choices(send(client, preview, reading=choice(first, "(1)"))[1]) == choices(second)
    assert choices(send(client, preview)[1]) == choices(second)

    _, page = send(client, preview, reading=choice(second, "no answer"))
    assert "Answers to leave out: N/A" in page and not Rating.objects.exists()
    send(client, preview)
    assert list(Rating.objects.values_list("answer", flat=True)) == ["No"]
    assert not study.files.exists()


def test_a_file_that_awaits_a_choice_can_be_discarded():
    client = member(study := stored_study())
    preview, _ = upload(client, study, "ratings", ratings=file(REPEATED), **WIDE)
    assert study.files.exists()
    send(client, preview, discard="")
    assert not study.files.exists() and not study.operations.exists()


def test_the_encoding_and_the_rows_to_read_can_be_given():
    client = member(study := stored_study())
    rows = [f"{who},left,tax1-plain,good,Yes,{wave}\n" for who, wave in [("Çağla", "Sağ"), ("bob", "Sol")]]
    content = "".join(["participant,side,stimulus,item,answer,wave\n", *rows]).encode("cp1254")
    preview, page = upload(
        client, study, "ratings", ratings=file(content), encoding="cp1254", where="wave=Sağ"
    )
    assert "<bdi>Sağ</bdi>" in page
    send(client, preview)
    assert RecruiterId.objects.get().person == "Çağla"


def test_a_problem_names_the_forms_fields_and_leaves_the_files_own_words():
    client = member(study := stored_study())
    ratings = file("participant,side,tax1-plain_good\nann,left,Yes\nbob,right,add --replace\n")
    _, page = upload(client, study, "ratings", ratings=ratings, **WIDE)
    assert "the answer &#x27;add --replace&#x27; is not on" in page
    assert "under “Answers to leave out”, as" in page and "--missing" not in page and "--scale" not in page
