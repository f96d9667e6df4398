import runpy
from pathlib import Path

write_table = runpy.run_path(Path(__file__).parents[2] / "bench/tables.py")["write_table"]


def test_write_table_replaces_only_its_own_section(tmp_path):
    page, other = tmp_path / "page.md", "text\n<!-- b -->\nold\n<!-- end -->\n"
    page.write_text(f"<!-- a -->\n<!-- end -->\n{other}")
    assert write_table(page, "a", "first") and write_table(page, "a", "second")
    assert not write_table(page, "missing", "third")
    assert page.read_text() == f"<!-- a -->\n\nsecond\n\n<!-- end -->\n{other}"
