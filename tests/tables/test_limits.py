import gzip
import io
import subprocess
import sys
import zipfile

import polars as pl
import pytest
import xlsxwriter

from kinfold.tables import limits
from tests.tables.files import TABLE, as_csv, as_json, as_xlsx, refused

# Reports each file's refusal, in a process that cannot take more than 1 GiB.
CAPPED = """
import resource, sys
from pathlib import Path
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
from kinfold.errors import TooLarge
from kinfold.tables.importing.read import read_table
from kinfold.tables.schema import ReadOptions
for path in map(Path, sys.argv[1:]):
    try:
        read_table(path, ReadOptions(), path.with_suffix(".out"))
    except TooLarge as error:
        print(path.name, error.code)
"""


def inflated_workbook():
    file = io.BytesIO(as_xlsx(TABLE))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b" " * 2**26)
    return file.getvalue()


def workbook(fill):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        fill(book.add_worksheet())
    return file.getvalue()


def far_corners(sheet):
    sheet.write("A1", "id")
    sheet.write("XFD1048576", 1)


def parquet(frame):
    file = io.BytesIO()
    frame.lazy().sink_parquet(file)
    return file.getvalue()


def test_bombs_are_refused_under_a_memory_cap(tmp_path, monkeypatch):
    # Each thread's buffers count against the cap.
    monkeypatch.setenv("POLARS_MAX_THREADS", "2")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    wide = range(limits.MAX_COLUMNS + 1)
    long = "x" * (limits.MAX_CELL_BYTES + 1)
    bombs = {
        "gzip": (gzip.compress(b"a,b\n" * 2**22) * 1000, "expands_too_much"),
        "xlsx": (inflated_workbook(), "expands_too_much"),
        "corners": (workbook(far_corners), "expands_too_much"),
        "columns": (as_csv([[f"c{i}" for i in wide], wide]), "too_many_columns"),
        "keys": (as_json([list(map(str, wide)), wide]), "too_many_columns"),
        "cell": (as_csv(TABLE * 5) + f"a,{long},,,,,\n", "cell_too_long"),
        "json-cell": (f'[{{"a": "{long}", "b": 1}}]', "cell_too_long"),
        "parquet-cell": (parquet(pl.DataFrame({"a": [long], "b": [1]})), "cell_too_long"),
        "line": ("," * 2**25, "cell_too_long"),
        "padding": (as_csv([[f"c{i}" for i in range(2000)]]) + "x\n" * 2**21, "too_many_cells"),
        "brackets": ("[" * 100_000, "json_too_deep"),
        "objects": ('{"a":' * 17 + "1" + "}" * 17, "json_too_deep"),
        "string": ('[{"a": "' + "x" * 2**25, "json_value_too_long"),
    }
    for name, (data, _) in bombs.items():
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    paths = [tmp_path / name for name in bombs]
    child = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True)
    codes = dict(line.split() for line in child.stdout.splitlines())
    assert codes == {name: code for name, (_, code) in bombs.items()}, child.stderr
    assert sorted(tmp_path.iterdir()) == sorted(paths)


@pytest.mark.parametrize(
    ("limit", "code"),
    [
        ("MAX_ROWS", "too_many_rows"),
        ("MAX_CELLS", "too_many_cells"),
        ("MAX_BYTES", "file_too_large"),
    ],
)
def test_each_size_is_limited(read, monkeypatch, limit, code):
    monkeypatch.setattr(limits, limit, 20)
    with refused(code):
        read(as_csv(TABLE))
