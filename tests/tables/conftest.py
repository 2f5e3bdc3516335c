from itertools import count

import pytest

from kinfold.tables.importing.read import read_table
from kinfold.tables.schema import ReadOptions


@pytest.fixture
def read(tmp_path):
    """Reads text, bytes or a path as an upload, with keyword arguments as its overrides."""
    numbers = count()

    def read(content, **options):
        number = next(numbers)
        if isinstance(content, str | bytes):
            upload = tmp_path / f"upload [{number}]"
            upload.write_bytes(content.encode() if isinstance(content, str) else content)
            content = upload
        return read_table(content, ReadOptions(**options), tmp_path / f"table [{number}].parquet")

    return read
