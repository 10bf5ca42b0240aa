import datetime
import gzip

import pandas as pd
import pyreadstat
import pytest

from evenhand.errors import InputError
from evenhand.tables import layout, read_table

SIDES = {1: "Links", 2: "Für"}
ENDS = {1: "Unfair", 5: "Fair"}


def saved(folder, ending):
    """The third person refused, which SPSS marks with a code of the user's and Stata with a letter."""
    path, refused = folder / f"ratings.{ending}", "a" if ending == "dta" else -99
    frame = pd.DataFrame(
        {
            "id": ["007", "NA", "p3"],
            "side": [1, 2, refused],
            "answer": [5, 3, refused],
            "day": [datetime.date(2025, 3, 1)] * 3,
        }
    )
    labels = {"side": SIDES | {refused: "Refused"}, "answer": ENDS | {refused: "Refused"}}
    missing = {"side": [refused], "answer": [refused]}
    if ending == "dta":
        pyreadstat.write_dta(frame, path, variable_value_labels=labels, missing_user_values=missing)
    else:
        options = {"missing_ranges": missing, "compress": ending == "zsav"}
        pyreadstat.write_sav(frame, path, variable_value_labels=labels, **options)
    return path


@pytest.mark.parametrize("ending", ["sav", "zsav", "dta"])
def test_labels_replace_codes_where_every_value_has_one_and_missing_is_blank(tmp_path, ending):
    for source in [path := saved(tmp_path, ending), gzip.compress(path.read_bytes())]:
        assert read_table(source).to_dict("list") == {
            "id": ["007", "NA", "p3"],
            "side": ["Links", "Für", ""],
            "answer": ["5", "3", ""],
            "day": ["2025-03-01"] * 3,
        }


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_files_of_another_writer(tmp_path, version):
    frame = pd.DataFrame(
        {"side": pd.Categorical(["Left", "Right"]), "n": pd.Series([0.1, None], dtype="float32")}
    )
    frame.to_stata(tmp_path / "t.dta", version=version, write_index=False)
    assert read_table(tmp_path / "t.dta").to_dict("list") == {"side": ["Left", "Right"], "n": ["0.1", ""]}


@pytest.mark.parametrize("ending", ["sav", "zsav", "dta"])
def test_a_cut_or_oversized_file_is_refused(tmp_path, monkeypatch, ending):
    data = saved(tmp_path, ending).read_bytes()
    with pytest.raises(InputError, match="cannot be read as SPSS or Stata"):
        read_table(data[:-40])
    monkeypatch.setattr(layout, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="more than 2 rows"):
        read_table(data)
