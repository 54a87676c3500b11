import csv
import io

import openpyxl
import pytest

from loglin.io.text import decoding, text_file


@pytest.fixture(params=["small", "large"])
def write(request, tmp_path, monkeypatch):
    """Writes a file. A "large" one is read in several blocks, and its end is kept apart."""

    def write(content, name="data.csv"):
        data = content.encode() if isinstance(content, str) else content
        path = tmp_path / name
        path.write_bytes(data)
        if request.param == "large":
            monkeypatch.setattr(decoding, "BLOCK_BYTES", len(data) // 10 * 2 + 4)
            monkeypatch.setattr(text_file, "TAIL_BYTES", len(data) * 2 // 3 + 1)
        return path

    return write


@pytest.fixture(params=["text", "sheet"])
def export(request, write, tmp_path):
    """Writes comma-separated text as it is, or as the cells of a workbook."""

    def export(text):
        if request.param == "text":
            return write(text)
        workbook = openpyxl.Workbook()
        for row in csv.reader(io.StringIO(text)):
            workbook.active.append([int(cell) if cell.isdigit() else cell or None for cell in row])
        workbook.save(path := tmp_path / "export.xlsx")
        return path

    return export
