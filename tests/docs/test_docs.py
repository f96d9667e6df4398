"""What the pages name must exist: commands, options, make targets, links and tests."""

import re
import shlex
from pathlib import Path

import click
import pytest

from barkpad.cli.main import barkpad

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "tests/README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def find_commands(page, program):
    """Yield the arguments of each use of `program`, in a shell block or between backticks."""
    text = page.read_text()
    blocks = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    prose = re.sub(r"^```.*?^```", "", text, flags=re.MULTILINE | re.DOTALL)
    for line in blocks.splitlines() + re.findall(r"`([^`]+)`", prose):
        for arguments in re.findall(rf"(?:^|[ /]){program} ([^|&;>]+)", line):
            yield shlex.split(arguments, comments=True)


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_each_command_and_option_exists(page):
    for words in find_commands(page, "(?<!-aG )barkpad"):
        command, context = barkpad, click.Context(barkpad)
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            name = words.pop(0)
            command = command.get_command(context, name)
            assert command, name
        options = {name for param in command.get_params(context) for name in param.opts}
        assert {word for word in words if re.fullmatch(r"--[\w-]+", word)} <= options


@each_page
def test_each_make_target_exists(page):
    makefiles = "".join(path.read_text() for path in [ROOT / "Makefile", *ROOT.glob("*/*.mk")])
    named = {words[0] for words in find_commands(page, "make")}
    assert named <= set(re.findall(r"^([\w-]+):", makefiles, re.MULTILINE))


@each_page
def test_each_link_target_exists(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in list_anchors(target), f"{file}#{anchor}"


def test_tests_readme_lists_exactly_the_test_directories():
    listed = set(re.findall(r"`(\w+)/`", (ROOT / "tests/README.md").read_text())) - {"build"}
    existing = {path.parent.name for path in ROOT.glob("tests/*/test_*.py")}
    assert listed == existing


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_each_example_is_short_and_in_the_manual(example):
    assert example.read_text().count("\n") < 30
    assert any(f"](../examples/{example.name})" in page.read_text() for page in PAGES)


def test_quoted_programs_match_examples():
    examples = [path.read_text() for path in ROOT.glob("examples/*.py")]
    text = "".join(page.read_text() for page in PAGES)
    programs = re.findall(r'```python\n(""".*?)```', text, re.DOTALL)
    assert programs
    assert set(programs) <= set(examples)


def test_each_file_that_the_architecture_names_exists():
    for name in re.findall(r"`([\w/]+(?:/|\.py))`", (ROOT / "docs/architecture.md").read_text()):
        assert (ROOT / "firmware_py/barkpad" / name).exists() or (ROOT / name).exists(), name
