"""Weights and groups, from a file, in the terminal, in the browser and through the API."""

import io
import json
import re
from html import unescape

import pandas as pd
import pytest
from django.core.management import call_command

from analysis.operations import ReportRequest
from analysis.paperwork.registration import register
from analysis.readers.shares import read_typed_shares
from analysis.reports.approval.report import report_study
from analysis.reports.paper.files import paper_files
from analysis.sample_options import SampleOptions, Share, looks_like_weights
from evenhand.errors import AmbiguityError, InputError
from evenhand.ledger.operations import work_off_operations
from evenhand.studies.models import Study, User
from surveys.models import DemographicAnswer, ScreeningAnswer
from surveys.withdrawal import withdraw
from tests.analysis.evidence.rows import fail_checks, person, rate, stored_study
from tests.analysis.samples import FIVE, analyze, means, page, write_csv
from tests.api.calling import member

HEADER = ["participant", "side", "condition", "stimulus", "answer", "sex", "Weight"]
RESULTS = "/studies/small/results/"


def ratings_file(folder, weights=(), header=HEADER):
    """On each side, 15 women of weight 1 approve fully, and 5 men of weight 3 not at all."""
    rows = [
        [f"{side}{n}", side, name, name, *([FIVE[4], "f", 1] if n < 15 else [FIVE[0], "m", 3])]
        for side in ("left", "right")
        for n in range(20)
        for name in "ab"
    ]
    for row, weight in zip(rows, weights, strict=False):
        row[-1] = weight
    return write_csv(folder / "ratings.csv", rows, header)


def run(folder, *flags, **file):
    return analyze(ratings_file(folder, **file), folder / "out", "--scale", ",".join(FIVE), *flags)


@pytest.mark.slow
def test_a_column_of_weights_is_asked_about_and_each_reading_says_what_it_did(tmp_path):
    with pytest.raises(AmbiguityError) as asked:
        run(tmp_path)
    weighted, ignored = (reading.flags[0] for reading in asked.value.readings)
    out = run(tmp_path, *ignored)
    assert means(out)["a", "left"] == 0.75
    assert "The results are not weighted" in page(out)
    out = run(tmp_path, *weighted, "--by", "SEX")
    assert means(out)["a", "left"] == pytest.approx(0.5)
    assert "design effect of 1.33 and an effective sample size of 30 out of 40" in page(out)
    assert set(pd.read_csv(out / "approval_unweighted.csv")["mean"]) == {0.75}
    groups = pd.read_csv(out / "approval_by_group.csv")
    assert list(groups) == ["group_by", "group", *pd.read_csv(out / "approval.csv")]
    assert groups.groupby("group")["mean"].mean().to_dict() == pytest.approx({"f": 1, "m": 0})


def test_a_planned_test_is_shown_with_and_without_the_weights(tmp_path):
    """The many approve only of `a`, and the few, who weigh as much in all, only of `b`."""
    rows = [
        [f"{side}{n}", side, name, name, FIVE[4 * ((n < 36) == (name == "a"))], "", 1 if n < 36 else 9]
        for side in ("left", "right")
        for n in range(40)
        for name in "ab"
    ]
    flags = ["--scale", ",".join(FIVE), "--weight", "weight", "--planned", "a", "b"]
    out = analyze(write_csv(tmp_path / "r.csv", rows, HEADER), tmp_path / "out", *flags)
    text = " ".join(re.sub("<[^>]*>", " ", page(out)).split())
    assert "a − b: Approval by left No clear difference More approval" in text


def test_people_without_a_weight_are_counted(tmp_path):
    out = run(tmp_path, "--weight", "weight", weights=["", "NA", 0, 0])
    assert means(out)["a", "left"] == pytest.approx(13 / 28)
    assert "having no weight: 1 participant" in page(out) and "a weight of 0: 1 participant" in page(out)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([-1], "row 2: the weight -1 is negative"),
        (["heavy"], "row 2: 'heavy' is not a number"),
        ([1, 2], "row 3: participant 'left0' has a second Weight"),
        ([0] * 80, "0 or blank for everyone"),
    ],
)
def test_bad_weights_are_refused(tmp_path, weights, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, "--weight", "weight", weights=weights)


@pytest.mark.slow
def test_a_file_is_raked_and_split_by_a_column_that_changes_within_a_person(tmp_path):
    shares = write_csv(
        tmp_path / "s.csv", [["Sex", "F", "25%"], ["sex", "M", "75%"]], ["Variable", "Value", "Share"]
    )
    out = run(tmp_path, "--rake", shares, "--by", "wave", weights=[1, 2] * 40, header=[*HEADER[:-1], "wave"])
    assert means(out)["a", "left"] == pytest.approx(0.25)
    groups = pd.read_csv(out / "approval_by_group.csv")
    assert set(zip(groups["group"], groups["condition"], strict=True)) == {(1, "a"), (2, "b")}


@pytest.mark.parametrize(
    "text",
    [
        'age, "18-29", 20.5%\n\nage, 30+, 79.5%',
        "age\t18-29\t20,5\r\nage\t30+\t79,5",
        "share;value;variable\n20,5;18-29;age\n79,5;30+;age",
    ],
)
def test_shares_are_read_as_typed_or_pasted(text):
    shares = read_typed_shares(text)
    assert shares == [("age", "18-29", 20.5), ("age", "30+", 79.5)]
    assert read_typed_shares(SampleOptions(shares=shares).typed_shares) == shares


@pytest.mark.parametrize(
    ("text", "message"), [("a, b, 1\nc, d", "Line 2"), ("variable,value,share", "no rows")]
)
def test_a_fault_in_typed_shares_is_placed(text, message):
    with pytest.raises(InputError, match=message):
        read_typed_shares(text)


def imported(folder, *flags, header=HEADER):
    """The women approve only of `a` here, so the weights change the conditions' difference too."""
    table = pd.read_csv(file := ratings_file(folder, header=header))
    table.loc[table["condition"] == "b", "answer"] = FIVE[0]
    table.to_csv(file, index=False)
    command("import", "ratings", file, "--study", "small", "--scale", ",".join(FIVE), *flags)
    return Study.objects.get()


def command(*words):
    call_command(*map(str, words), stdout=(printed := io.StringIO()), stderr=io.StringIO())
    return printed.getvalue()


def lead(comparison):
    return next(row["difference"] for row in comparison["measures"] if row["key"] == "approval: left")


@pytest.mark.slow
def test_the_commands_use_imported_weights_unless_told_not_to(db, tmp_path):
    imported(tmp_path, "--weight", "pw", header=[*HEADER[:-1], "pw"])
    for flags, expected in [([], 0.5), (["--unweighted"], 0.75)]:
        command("report", "small", "--out", tmp_path / "out", *flags)
        assert means(tmp_path / "out")["a", "left"] == pytest.approx(expected)
        assert lead(json.loads(command("compare", "small", "a", "b", "--json", *flags))) == pytest.approx(
            expected
        )
    with pytest.raises(InputError, match="not both"):
        command("compare", "small", "a", "b", "--weight", "PW", "--unweighted")


@pytest.mark.slow
def test_the_api_and_the_pages_use_imported_weights_unless_told_not_to(db, tmp_path, client):
    study = imported(tmp_path, "--weight", "weight")
    client.force_login((api := member("rita", "reader", study)).user)
    assert api.get("small/results/").json()["weighted"]
    assert not api.get("small/results/?unweighted=true").json()["weighted"]
    assert not api.post("small/results/", {"unweighted": True}).json()["weighted"]
    assert lead(api.get("small/compare/?new=a&old=b").json()) == pytest.approx(0.5)
    assert lead(api.get("small/compare/?new=a&old=b&unweighted=true").json()) == pytest.approx(0.75)
    assert "not weighted" in client.get("/studies/small/compare/?new=a&old=b&unweighted=on").text
    study.operations.all().delete()
    client.get("/studies/small/report/")
    client.post(RESULTS, {"source": "real"})
    assert study.operations.get().params["weight"] == "Weight (weight)"
    study.operations.all().delete()
    client.post(RESULTS, {"source": "real", "unweighted": "on"})
    work_off_operations()
    hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', client.get(RESULTS).text)
    again = client.post(RESULTS, dict(hidden), follow=True).text
    assert "up to date already" in again and ">Weighted<" not in again


@pytest.mark.slow
@pytest.mark.parametrize("others", [[], ["one (weight)", "two (weight)"]])
def test_a_study_asks_which_of_its_possible_weights_to_use(db, tmp_path, client, others):
    study = imported(tmp_path, "--demographic", "weight")
    for key in others:
        study.participants.first().demographics.create(key=key, answer="1")
    flags = "--weight one, --weight two" if others else "--weight Weight"
    for words in (["report", "small", "--out", tmp_path / "out"], ["compare", "small", "a", "b"]):
        with pytest.raises(InputError, match=f"{flags} or --unweighted"):
            command(*words)
    client.force_login((api := member("rita", "reader", study)).user)
    assert api.get("small/results/").status_code == 400
    assert api.get("small/results/?weight=weight").json()["weighted"]
    study.operations.all().delete()
    assert "Choose one as the weights" in client.get("/studies/small/report/", follow=True).text


@pytest.mark.parametrize(
    ("name", "answers", "expected"),
    [
        ("PWGTP", {"85": 2, "112": 1}, True),
        ("v17", {"0.5": 2, "2": 1, "Prefer not to say": 1}, True),
        ("sex", {"1": 2, "2": 1}, False),
        ("hours", {"34.5": 2, "60": 1}, False),
        ("growth", {"3": 1}, False),
        ("lean", {"-0.5": 1, "2.5": 1}, False),
        ("weight_class", {"heavy": 1}, False),
    ],
)
def test_weights_are_told_from_traits_by_their_name_or_their_values(name, answers, expected):
    assert looks_like_weights(name, answers) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("women", "men", "are_weights"), [(0.6, 1.8, True), (25, 60, False)])
def test_the_command_and_the_page_take_the_same_columns_for_weights(
    db, tmp_path, client, women, men, are_weights
):
    study = imported(tmp_path, "--ignore", "weight")
    rows = [[f"{side}{n}", women if n < 15 else men] for side in ("left", "right") for n in range(20)]
    people = write_csv(tmp_path / "people.csv", rows, ["participant", "w3x"])
    command("import", "participants", people, "--study", "small", "--demographic", "w3x")
    client.force_login((api := member("rita", "reader", study)).user)
    for url in (RESULTS, "/studies/small/compare/"):
        assert ('<option value="w3x"' in client.get(url).text) == are_weights
    assert not api.get("small/results/").json()["weighted"]
    compare = ["compare", "small", "a", "b", "--json", "--weight", "W3X"]
    if not are_weights:
        for words in (compare, ["report", "small", "--out", tmp_path / "out", "--weight", "w3x"]):
            with pytest.raises(InputError, match="import it again with --weight w3x"):
                command(*words)
        assert api.get("small/results/?weight=w3x").status_code == 400
        command("import", "participants", people, "--study", "small", "--weight", "w3x")
    assert lead(json.loads(command(*compare))) == pytest.approx(3 * women / (3 * women + men))


@pytest.fixture
def study(db):
    """Ten women approve and five men do not. An excluded participant has an answer that no share lists."""
    study = stored_study()
    for number, sex in enumerate([*"f" * 10, *"m" * 5, "x"]):
        rater = person(study, f"rater{number}")
        block = rate(rater, good="Yes" if sex == "f" else "No", biased="No" if sex == "f" else "Yes")
        ScreeningAnswer.objects.create(participant=rater, key="sex", answer=sex, passed=True)
        DemographicAnswer.objects.create(participant=rater, key="job", answer="cook" if number else "mayor")
    fail_checks(block)
    return study


@pytest.mark.slow
def test_the_api_rakes_those_who_count(study):
    api = member("rita", "reader", study)
    shares = [{"variable": "sex", "value": value, "share": 0.5} for value in "fm"]
    url = api.post("small/results/", {"rake": shares, "by": ["Sex"]}).json()["url"]
    work_off_operations()
    result = api.get(url).json()
    tables = result["tables"]
    assert result["weighted"] and tables["weights"][0]["participants"] == 15
    assert tables["approval"][0]["mean"] == pytest.approx(0.5)
    assert tables["approval_without_exclusions"][0]["mean"] == pytest.approx(7.5 / 16)
    assert {row["group"] for row in tables["approval_by_group"]} == {"f", "m"}
    assert not api.get("small/results/").json()["weighted"]
    for body, message in [
        ({"rake": shares[:1]}, "add up to 0.5"),
        ({"by": ["age"]}, "Choose from: job, sex"),
    ]:
        refused = api.post("small/results/", body)
        assert refused.status_code == 400 and message in refused.json()["detail"]


@pytest.mark.slow
def test_the_form_keeps_shares_that_need_mending_and_builds_again_with_them(study, client):
    client.force_login(member("rita", "reader", study).user)
    refused = client.post(RESULTS, {"source": "real", "shares": "sex, f, 0.5"}).text
    assert "add up to 0.5" in refused and "sex, f, 0.5</textarea>" in refused

    client.post(RESULTS, {"source": "real", "shares": "job, cook, 1"})
    work_off_operations()
    failed = client.get(RESULTS).text
    assert "(rare answer 1)" in failed and "mayor" not in failed and "job,cook,1.0\n</textarea>" in failed

    client.post(RESULTS, {"source": "real", "shares": "sex, f, 50\nsex, m, 50", "by": "sex"})
    work_off_operations()
    hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', client.get(RESULTS).text)
    again = client.post(RESULTS, {name: unescape(value) for name, value in hidden}, follow=True)
    assert "up to date already" in again.text and ">Weighted<" in again.text


@pytest.mark.slow
def test_weights_and_groups_deviate_from_a_registered_plan(study):
    register(study, None, (), None)
    options = SampleOptions(shares=[Share("sex", "f", 0.5), Share("sex", "m", 0.5)], by=["job"])
    text = report_study(study, ReportRequest(sample=options)).files()["report.html"].decode()
    assert "The plan has no weights" in text and "The plan has no groups" in text


@pytest.mark.slow
def test_a_plan_can_name_its_weights_groups_and_reference(study, tmp_path):
    (tmp_path / "shares.csv").write_text("variable,value,share\nSex,M,50\nSex,F,50\n")
    flags = ["--rake", tmp_path / "shares.csv", "--by", "Job", "--reference", "plain"]
    with pytest.raises(InputError, match="must name a rated condition"):
        call_command("paperwork", "small", "--register", "--reference", "nobody")
    call_command("paperwork", "small", "--register", *flags)
    call_command("paperwork", "small", "--register", "--out", tmp_path / "plan")
    draft = (tmp_path / "plan" / "preregistration.md").read_text(encoding="utf-8")
    assert "| Sex | M |" in draft and "split by Job" in draft and "reference condition is plain" in draft

    def deviations(women=None, **more):
        shares = [Share("sex", "f", women), Share("sex", "m", 1 - women)] if women else []
        request = ReportRequest(sample=SampleOptions(shares=shares, by=["job"] if women else []), **more)
        text = report_study(study, request).files()["report.html"].decode()
        return re.findall(r"The plan (has \w+|splits|names plain)", text)

    assert deviations(0.5, reference="plain") == []
    assert deviations(0.6, reference="plain") == ["has other"]
    assert deviations() == ["has weights", "splits", "names plain"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "refusal"),
    [({"language": "de"}, "Keine Angabe"), ({"wording": {"prefer_not_to_say": "Pass"}}, "Pass")],
)
def test_a_refusal_in_the_studys_own_words_is_no_answer(db, words, refusal):
    study = stored_study(**words)
    for number, answer in enumerate(["f", "m", refusal] * 6):
        rate(rater := person(study, f"p{number}"), side=["for", "against"][number % 2])
        DemographicAnswer.objects.create(participant=rater, key="sex", answer=answer)
    options = SampleOptions(shares=[Share("sex", "f", 0.6), Share("sex", "m", 0.4)], by=["sex"])
    report = report_study(study, ReportRequest(sample=options))
    assert report.tables["weight_shares"]["value"].tolist() == ["f", "m"]
    assert refusal not in set(report.tables["approval_by_group"]["group"])
    assert f">{refusal}<" not in report.files()["report.html"].decode()
    assert b"gave no answer (6 for sex) were kept" in paper_files(report)["paper/methods.tex"]


@pytest.mark.slow
def test_a_withdrawal_erases_the_papers_files_and_the_report_is_built_again_alike(study, client):
    client.force_login(user := User.objects.create(username="ann"))
    study.memberships.create(user=user, role="owner")
    chosen = {"shares": "sex, f, 50\nsex, m, 50", "by": "sex", "intervals": "bootstrap", "reference": "plain"}
    client.post(RESULTS, {"source": "real", "paper": "paper", **chosen})
    work_off_operations()
    asked = study.operations.get().params
    assert study.files.filter(name="paper.zip").exists() and set(chosen) < set(asked)
    withdraw(study.participants.earliest("pk"))
    assert not study.files.exists()
    hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', client.get(RESULTS).text)
    client.post(RESULTS, {name: unescape(value) for name, value in hidden})
    assert study.operations.get().params == asked
