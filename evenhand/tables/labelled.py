"""SPSS and Stata, whose values may have labels."""

import io

import pyarrow as pa
import pyreadstat

from evenhand.errors import InputError
from evenhand.tables import layout, limits
from evenhand.tables.cells import cell_text, column_text


def read_labelled(data: bytes, name: str) -> layout.Grid:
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
    columns, codes = [], {}
    for title, kind in about.readstat_variable_types.items():
        stored = pa.array(values.pop(title), pa.float32() if kind == "float" else None, from_pandas=True)
        cells, given = column_text(stored).dictionary_encode(), about.variable_value_labels.get(title, {})
        labels = {"": "", **{cell_text(code): label.strip() for code, label in given.items()}}
        spelled = [labels.get(code) for code in cells.dictionary.to_pylist()]
        if given and None not in spelled and len(set(labels.values())) == len(labels):
            cells = pa.DictionaryArray.from_arrays(cells.indices, pa.array(spelled, pa.large_string()))
            codes[title] = {label: code for code, label in labels.items() if code}
        columns.append(pa.chunked_array([cells]))
    rows = range(1, max(map(len, columns), default=0) + 1)
    return layout.Grid(about.column_names, columns, rows, {"codes": codes})
