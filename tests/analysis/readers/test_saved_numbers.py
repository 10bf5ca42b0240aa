import pytest

from analysis.readers.options import ReadingOptions
from analysis.readers.ratings import read_ratings


@pytest.mark.parametrize("four", ["4", "4.0", "4,00", "4.00E+00", "4e0"])
def test_an_answer_scores_the_same_however_a_spreadsheet_shows_it(tmp_path, four):
    path = tmp_path / "ratings.csv"
    path.write_text(f"participant;side;stimulus;answer\np1;Left;A;{four}\np2;Right;A;1\n")
    assert read_ratings(path, ReadingOptions(scale=list("12345"))).ratings["score"].tolist() == [0.75, 0]
