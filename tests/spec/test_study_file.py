import pytest

from evenhand.errors import InputError
from evenhand.spec.study_file import read_study_file

FILES = {
    "study.yaml": """\
kind: approval
slug: town
title: NO
issues: issues.csv
prompts: prompts.csv
conditions:
  - {name: ash}
  - {name: elm, strategy: one-sided, side: growth}
items:
  - key: fair
    text: It is fair.
    reverse: false
blocks: 2
consent: We store your opinions.
debrief: Thanks.
completion_codes: {complete: 007, no_consent: 008}
wording:
  progress: Page {number}
""",
    "issues.csv": """\
issue,name,question,side,text,label
bridge,Bridge,Build a bridge?,for,Build it,growth
park,,Keep the park?,for,Keep it,thrift
bridge,,,against,Do not,thrift
park,,Keep the park?,against,Sell it,growth
""",
    "prompts.csv": "prompt,issue,valence,text,notes\np1,bridge,neutral,Why?,mine\np2,park,,NA,\n",
}


def read(folder, *edits):
    files = dict(FILES)
    for name, old, new in edits:
        assert old in files[name]
        files[name] = files[name].replace(old, new, 1)
    for name, text in files.items():
        (folder / name).write_text(text)
    return read_study_file(folder / "study.yaml")


def test_tables_become_lists_and_text_stays_text(tmp_path):
    spec = read(tmp_path)
    assert (spec.title, spec.completion_codes.complete, spec.blocks) == ("NO", "007", 2)
    assert [(i.key, i.name, i.question, [s.label for s in i.sides]) for i in spec.issues] == [
        ("bridge", "Bridge", "Build a bridge?", ["growth", "thrift"]),
        ("park", None, "Keep the park?", ["thrift", "growth"]),
    ]
    assert [(p.key, p.text, p.valence) for p in spec.prompts] == [
        ("p1", "Why?", "neutral"),
        ("p2", "NA", None),
    ]


def test_an_inline_list_equals_its_table(tmp_path):
    inline = "[{key: p1, issue: bridge, valence: neutral, text: 'Why?'}, {key: p2, issue: park, text: NA}]"
    assert read(tmp_path, ("study.yaml", "prompts.csv", inline)) == read(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kind: approval\n", "", "study.yaml: the kind of study is missing"),
        ("approval", "aproval", "line 1, `kind`: `aproval` is not a kind of study; did you mean `approval`?"),
        ("town", "My Town", "line 2, `slug`: `My Town` cannot be part of a link"),
        ("title: NO", "title:", "line 3, `title`: it is empty"),
        ("title: NO", "title: [a]", "line 3, `title`: this must be text"),
        ("issues.csv", "topics.csv", "line 4, `issues`: there is no file"),
        ("{name: ash}", "ash", "line 7, `conditions`: this must have keys of its own"),
        ("name: ash", "name: All", "line 7, `conditions.name`: `all` marks pooled rows"),
        ("name: elm", "name: ASH", "line 8, `conditions.name`: the condition `ASH` occurs twice"),
        ("growth", "growht", "line 8, `conditions.side`: `growht` is not a side or a label; did you mean"),
        ("one-sided", "biased", "line 8, `conditions.strategy`: `biased` is not allowed; use 'default'"),
        ("    text: It is fair.\n", "", "line 10, `items`: `text` is missing"),
        ("reverse", "reversed", "line 12, `items.reversed`: this key is not known; did you mean `reverse`?"),
        ("false", "maybe", "line 12, `items.reverse`: write true or false"),
        ("blocks: 2", "blocks: two", "line 13, `blocks`: `two` is not a whole number"),
        ("blocks: 2", "blocks: -1", "line 13, `blocks`: -1 is too small; use 0 or more"),
        ("blocks: 2", "blocks: 0", "line 13, `blocks`: participants would neither rate nor vote"),
        ("consent: We", "concent: We", "line 14, `concent`: this key is not known; did you mean `consent`?"),
        ("008", "007", "line 16, `completion_codes`: a code occurs twice"),
        (
            "progress",
            "progres",
            "line 18, `wording.progres`: this key is not known; did you mean `progress`?",
        ),
        (
            "{number}",
            "{page}",
            "line 18, `wording.progress`: `{page}` is not a placeholder here; use only {n",
        ),
        ("{number}", "{number.real}", "`{number.real}` is not a placeholder"),
        ("{number}", "{number", "`{` is not a placeholder"),
        ("progress", "next", "`wording.next`: `{number}` is not a placeholder here; this text takes none"),
    ],
)
def test_a_bad_study_file_names_the_line_and_the_remedy(tmp_path, old, new, message):
    with pytest.raises(InputError) as raised:
        read(tmp_path, ("study.yaml", old, new))
    assert str(raised.value).startswith("study.yaml")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("issues.csv", "label", "lable", ": the column `lable` is not known; did you mean `label`?"),
        ("issues.csv", "question", "ask", " has no column 'question'"),
        ("issues.csv", "bridge,,,", ",,,", ", row 4, column `issue`: it is empty"),
        ("issues.csv", "bridge,,,", "bridge,,Or not?,", ", row 4, column `question`: it differs"),
        ("issues.csv", "against,Do not", "For,Do not", ", row 4, column `side`: the side `For` occurs twice"),
        ("issues.csv", "Sell it", "", ", row 5, column `text`: it is empty"),
        ("issues.csv", "Sell it,growth", "Sell it,Growth", ", row 5, column `label`: `Growth` is `growth`"),
        ("issues.csv", "Sell it,growth", "Sell it,", ", row 3: give a label to every side"),
        (
            "issues.csv",
            "bridge,,,against,Do not,thrift\n",
            "",
            ", row 2: give 2 or more entries under `sides`",
        ),
        (
            "prompts.csv",
            "p2,park",
            "p2,Park",
            ", row 3, column `issue`: `Park` is not an issue; did you mean",
        ),
        ("prompts.csv", "p2", "p1", ", row 3, column `prompt`: the prompt `p1` occurs twice"),
    ],
)
def test_a_bad_table_names_the_row_and_the_remedy(tmp_path, name, old, new, message):
    with pytest.raises(InputError) as raised:
        read(tmp_path, (name, old, new))
    assert str(raised.value).startswith(name + message)


def test_faults_in_several_files_come_at_once(tmp_path):
    with pytest.raises(InputError) as raised:
        read(
            tmp_path,
            ("issues.csv", "label", "lable"),
            ("prompts.csv", "Why?", ""),
            ("study.yaml", "blocks", "block"),
        )
    lines = str(raised.value).splitlines()
    assert [line.split(":")[0] for line in lines] == [
        "issues.csv",
        "prompts.csv, row 2, column `text`",
        "study.yaml, line 13, `block`",
    ]
