import pytest

from cogsim import Task


@pytest.fixture
def table_reader(tmp_path):
    """A function that writes text or bytes to a CSV file, and returns its `Task.from_table`."""

    def read_csv_text(text, label="kind", **options):
        path = tmp_path / "birds.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return Task.from_table(path, label, **options)

    return read_csv_text
