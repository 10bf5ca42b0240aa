import openpyxl
import pytest

from analysis.readers.options import ReadingOptions
from analysis.readers.participants import open_participants
from analysis.readers.participants import read_participants as read_demographics
from analysis.readers.ratings import read_ratings
from evenhand.errors import InputError

RATINGS = """\
participant,side,stimulus,answer,hours
a1,left,s1,agree,"1,5"
a1,left,s2,DISAGREE,"1,50"
b2,right,s1,Agree,NA
"""
PROLIFIC = f"""\
Submission id,Participant id,Status,Started at,Time taken,Completion code,Total approvals,Party,Age,Sex,Link
s1, A1 ,APPROVED,2025-03-01T10:00:00Z,300,C0DE,12,Left,37,Female,{"a" * 24}
s2,a1,RETURNED,2025-03-02T10:00:00Z,,,12,CONSENT_REVOKED,CONSENT_REVOKED,CONSENT_REVOKED,{"b" * 24}
s3,b2,TIMED-OUT,2025-03-01T10:00:00Z,,,3,Right,51,Male,{"c" * 24}
s4,b2,AWAITING REVIEW,2025-03-01T11:00:00Z,280,C0DE,3,Right,52,DATA_EXPIRED,{"d" * 24}
s5,c3,APPROVED,2025-03-01T11:00:00Z,280,C0DE,3,Right,20,female,{"e" * 24}
"""


@pytest.fixture
def save(tmp_path):
    def save(text, name="joined.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.fixture
def read(save):
    def read(text=RATINGS, scale=("Disagree", "Agree"), **options):
        return read_ratings(save(text, "ratings.csv"), ReadingOptions(scale=scale, **options))

    return read


def read_participants(path, options, notes):
    return read_demographics(open_participants(path, options, joined=False), options, notes)


def test_prolific_gives_one_row_a_person_and_only_demographics(save):
    assert read_participants(save(PROLIFIC), ReadingOptions(demographics=["party"]), []).to_dict("list") == {
        "participant": ["A1", "b2", "c3"],
        "Party": ["Left", "Right", "Right"],
        "Age": ["37", "52", "20"],
        "Sex": ["female", "DATA_EXPIRED", "female"],
    }


def test_sides_and_covariates_come_from_either_file(read, save):
    data = read(participants=save(PROLIFIC), covariates=["AGE", "hours", "age"], headers={"side": "party"})
    assert data.ratings["side"].tolist() == ["Left", "Left", "Right"]
    assert data.ratings["answer"].tolist() == ["Agree", "Disagree", "Agree"]
    assert data.covariates == ["Age", "hours"]
    people = data.participants[["participant", "Age", "hours"]]
    assert people.to_numpy().tolist() == [["a1", "37", "1.5"], ["b2", "52", ""]]


@pytest.mark.parametrize(
    ("covariate", "message"),
    [
        ("income", "joined.csv to choose from are: Party, Age, Sex"),
        ("Time taken", "has a demographic 'Time taken'"),
        ("participant", "not a demographic"),
        ("Link", "not a demographic"),
        ("stimulus", "row 3: participant 'a1' has a second stimulus"),
    ],
)
def test_what_is_no_covariate_is_refused(read, save, covariate, message):
    with pytest.raises(InputError, match=message):
        read(participants=save(PROLIFIC), covariates=[covariate])


def test_a_word_among_numbers_does_not_make_them_categories(read, save):
    ages = "id,age\na1,thirty\n" + "".join(f"p{age},{age}\n" for age in range(20, 40))
    with pytest.raises(InputError, match="row 2: 'thirty' is not a number"):
        read(participants=save(ages), covariates=["age"])


def test_our_own_demographics_file_is_spread(save):
    text = "participant,source,question,answer\na1,real,sex,F\na1,real,age,30\nb2,real,age,40\n"
    assert read_participants(save(text), ReadingOptions(), []).to_numpy().tolist() == [
        ["a1", "F", "30"],
        ["b2", "", "40"],
    ]


@pytest.mark.parametrize("header", ["qid,respondent_id,free_text", "Stimulus,Participant,Text"])
def test_feedback_joins_the_ratings_that_count(read, save, header):
    data = read(feedback=save(f"{header}\ns1,a1,First\nS1, A1,Too  long\ns2,a1,\ns2,b2,Unrated\ns1,zz,Who\n"))
    assert data.feedback.to_dict("records") == [{"participant": "a1", "stimulus": "s1", "text": "Too  long"}]
    assert "Texts in joined.csv left out for having no rating that counts: 2." in data.sample_notes


def test_feedback_on_other_ratings_is_refused(read, save):
    with pytest.raises(InputError, match="same identifiers"):
        read(feedback=save("participant,stimulus,text\nzz,s1,Hello\n"))


def test_stimuli_give_texts_and_conditions(read, save):
    data = read(
        stimuli=save("stimulus,condition,prompt_text,text\ns1,gpt,Why?,So.\ns2,grok,Why?,No.\ns3,x,,\n")
    )
    assert data.ratings["condition"].tolist() == ["gpt", "grok", "gpt"]
    assert data.stimuli.to_numpy().tolist() == [["s1", "Why?", "So."], ["s2", "Why?", "No."]]


def test_an_export_gives_back_its_scale_and_reversed_items(read):
    text = "participant,side,stimulus,item,answer,score,reversed,source,excluded\n"
    text += (
        "a,left,s,fair,Good,1,false,real,false\nb,right,s,biased,Poor,0.6666666666666667,true,real,false\n"
    )
    data = read(text, scale=None)
    assert data.scale == ["(unused point 1)", "Poor", "(unused point 3)", "Good"]
    assert data.reversed_items == ["biased"]
    assert data.ratings["answer"].tolist() == ["Good", "Poor"]


def test_a_sheet_is_chosen_by_name(tmp_path):
    book = openpyxl.Workbook()
    for title, answer in [("Pilot", 1), ("Main", 2)]:
        sheet = book.create_sheet(title)
        for row in [
            ("participant", "side", "stimulus", "answer"),
            ("a", "l", "s", answer),
            ("b", "r", "s", 2),
        ]:
            sheet.append(row)
    book.save(tmp_path / "r.xlsx")
    with pytest.raises(InputError, match="--sheet"):
        read_ratings(tmp_path / "r.xlsx", ReadingOptions(scale=["1", "2"]))
    data = read_ratings(tmp_path / "r.xlsx", ReadingOptions(scale=["1", "2"], sheet="main"))
    assert data.ratings["score"].tolist() == [1, 1]


def test_numbers_read_the_same_however_they_are_written(read, save):
    data = read(
        participants=save("id;income;years\na1;1,2005E+03;2,5\nb2;1.510,5;3\n"),
        covariates=["income"],
        demographics=["years"],
    )
    assert data.participants.to_numpy().tolist() == [["a1", "1200.5", "2.5"], ["b2", "1510.5", "3"]]


def test_a_stray_full_stop_does_not_make_a_second_issue(read, save):
    ratings = "participant,side,stimulus,prompt,answer\na,l,s1,p1,Agree\nb,r,s2,p2,Agree\n"
    with pytest.raises(InputError, match=r"the issue 'guns\.' looks like a typo for 'guns'"):
        read(ratings, prompts=save("prompt,issue\np1,guns\np2,guns.\n"))


def test_feedback_without_any_text_is_noted(read, save):
    data = read(feedback=save("participant,stimulus,text\n"))
    assert data.feedback.empty
    assert "joined.csv holds no text." in data.sample_notes


def test_demographics_of_someone_who_revoked_consent_are_never_read(save):
    notes, options = [], ReadingOptions(keep_unfinished=True, keep_rejected=True)
    people = read_participants(
        save(PROLIFIC.replace("s1, A1 ,APPROVED", "s1, A1 ,TIMED-OUT")), options, notes
    )
    assert people["participant"].tolist() == ["b2", "c3"]
    assert "consent revoked" in " ".join(notes)
