import pytest

from evenhand.errors import InputError
from evenhand.spec.starter import write_starter
from evenhand.spec.study_file import read_study_file


def test_each_starter_has_its_own_slug_and_codes(tmp_path):
    first, second = (read_study_file(write_starter(tmp_path / name)[0]) for name in ("Étude 1", "null"))
    assert (first.slug, second.slug) == ("etude-1", "null")
    assert len({code for spec in (first, second) for _, code in spec.completion_codes}) == 10
    assert (len(first.issues), len(first.conditions), len(first.attention_checks)) == (20, 8, 2)
    assert sorted(item.reverse for item in first.items) == [False] * 6 + [True]


def test_nothing_is_written_beside_a_file_that_would_be_overwritten(tmp_path):
    (tmp_path / "responses.csv").write_text("mine")
    with pytest.raises(InputError, match=r"already holds responses\.csv"):
        write_starter(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("responses.csv", "mine")]
