import pytest

from loglin.io.text import text_file


@pytest.fixture(params=["small", "large"])
def write(request, tmp_path, monkeypatch):
    """Writes a file. A "large" one does not fit in the head, and so goes through DuckDB."""

    def write(content, name="data.csv"):
        data = content.encode() if isinstance(content, str) else content
        path = tmp_path / name
        path.write_bytes(data)
        if request.param == "large":
            monkeypatch.setattr(text_file, "HEAD_BYTES", max(len(data) - 2, 1))
        return path

    return write
