"""SPSS and Stata, whose values may have labels."""

import io

import pandas as pd
import pyarrow as pa
import pyreadstat

from evenhand.errors import InputError
from evenhand.tables import layout, limits
from evenhand.tables.cells import cell_text, column_text
from evenhand.tables.spellings import respell


def read_labelled(data: bytes, name: str) -> pd.DataFrame:
    """User-missing values are blank. A column holds its labels if each of its values has a different one."""
    read = pyreadstat.read_sav if data.startswith(b"$FL") else pyreadstat.read_dta
    if data.startswith(b"<stata_dta>") and not data.endswith(b"</stata_dta>"):  # Its labels come last.
        raise InputError(f"{name} cannot be read as SPSS or Stata (it is cut short). Save it again.")
    try:
        _, about = read(io.BytesIO(data), metadataonly=True)
        limits.check_shape(about.number_rows or 0, len(about.column_names), name)
        limits.check_size((about.number_rows or 0) * sum(about.variable_storage_width.values()) // 8, name)
        values, about = read(io.BytesIO(data), output_format="dict", row_limit=limits.MAX_ROWS + 1)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeDecodeError, OverflowError) as error:
        raise InputError(f"{name} cannot be read as SPSS or Stata ({error}). Save it again.") from error
    kinds = {title: pa.float32() for title, kind in about.readstat_variable_types.items() if kind == "float"}
    arrays = (pa.array(values.pop(title), kinds.get(title), from_pandas=True) for title in about.column_names)
    columns = [pa.chunked_array([column_text(cells)]) for cells in arrays]
    frame = layout.build_frame(
        about.column_names, columns, range(1, max(map(len, columns), default=0) + 1), name
    )
    for title, given in about.variable_value_labels.items():
        labels = {"": "", **{cell_text(code): label.strip() for code, label in given.items()}}
        if set(frame[title].unique()) <= set(labels) and len(set(labels.values())) == len(labels):
            frame[title] = respell(frame[title], labels.__getitem__)
            frame.attrs.setdefault("codes", {})[title] = {text: code for code, text in labels.items() if code}
    return frame
