"""Formats that are not read, so that a refusal can say what a file is and how to convert it."""

from __future__ import annotations

import re
from pathlib import Path


def _pandas(reader: str) -> str:
    return f"Convert it, as with pandas.{reader}(FILE).to_parquet('table.parquet')."


_UNPACK = "Unpack it, or pipe it in and name the file -."
_EXPORT = "Export the table as CSV or Parquet."
_RENAME = "The end of its name picks the reader, so give it a name that ends in {}."

#: Each format's suffixes, a pattern for its first bytes, and the way out.
FORMATS = {
    "a Stata file": (".dta", rb"<stata_dta>", _pandas("read_stata")),
    "an SPSS file": (".sav .zsav .por", rb"\$FL[23]@", _pandas("read_spss")),
    "a SAS file": (
        ".sas7bdat .xpt",
        rb"\0{12}\xc2\xea\x81|HEADER RECORD\*{7}",
        _pandas("read_sas"),
    ),
    "R data": (".rds .rda .rdata", rb"RD[XA][23]\n", "Save the table with write.csv in R."),
    "an Arrow file": (".feather .arrow .ipc", rb"ARROW1\0", _pandas("read_feather")),
    "an ORC file": (".orc", b"", _pandas("read_orc")),
    "an Avro file": (".avro", rb"Obj\x01", _EXPORT),
    "an HDF5 file": (".h5 .hdf5 .hdf", rb"\x89HDF", _pandas("read_hdf")),
    "a MATLAB file": (".mat", rb"MATLAB \d\.\d MAT", "Save the table with writetable in MATLAB."),
    "a numpy file": (".npy .npz", rb"\x93NUMPY", "Save the array with numpy.savetxt."),
    "a pickle": (".pkl .pickle .joblib", b"", f"Opening one can run code. {_EXPORT}"),
    "a database": (".db .sqlite .sqlite3 .duckdb .mdb .accdb .dbf", rb"SQLite format 3", _EXPORT),
    "a Numbers document": (".numbers", b"", _EXPORT),
    "a text document": (".pdf .doc .docx .odt", rb"%PDF-", _EXPORT),
    "a web page": (".html .htm", rb"(?i)\s*<(!doctype )?html", _EXPORT),
    "XML": (".xml .xrff", rb"<\?xml ", _pandas("read_xml")),
    "JSON": (".json", rb'\s*(\[\s*)?\{\s*"', "Write one record to a line, in a .jsonl file."),
    "an archive": (".zst .7z .rar .tar .tgz .lz4 .z", rb"\x28\xb5\x2f\xfd|7z\xbc\xaf", _UNPACK),
    "a sapwood model": ("", rb"\x89SAPWOOD", "Name a table here."),
    # These are read, but not as text.
    "gzip data": ("", rb"\x1f\x8b", _RENAME.format(".gz")),
    "a zip file or a workbook": ("", rb"PK\x03\x04", _RENAME.format(".zip or .xlsx")),
    "an old workbook": ("", rb"\xd0\xcf\x11\xe0", _RENAME.format(".xls")),
    "Parquet": ("", rb"PAR1\x15", _RENAME.format(".parquet")),
    "ARFF": ("", rb"(?i)\s*(%.*\n\s*)*@relation\s", _RENAME.format(".arff")),
    "in the libsvm format": ("", rb"[-+.\d]+( \d+:[-+.\deE]+){2}", _RENAME.format(".libsvm")),
}


def refuse_other_formats(name: str, suffix: str, start: bytes) -> None:
    """Stop if a file that would be read as delimited text is known to be something else."""
    for what, (suffixes, magic, advice) in FORMATS.items():
        if suffix in suffixes.split() or (magic and re.match(magic, start)):
            advice = advice.replace("FILE", repr(Path(name).name))
            raise ValueError(f"{name} is {what}, and not delimited text. {advice}")
