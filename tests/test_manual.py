"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import operator
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from math import nan
from pathlib import Path

import pytest

import veilmine as vm
from tests.release.upgrade import UPGRADE_STEPS
from veilmine.cli.main import PROGRAM
from veilmine.federation.demo import served

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^(<!-- noisy -->\n)?```(python|sh|console)\n(.*?)^```", re.S | re.M)
FIGURE = re.compile(r"-?\d[\d,]*(?:\.\d+)?(?:e-\d+)?|[▁-█]+")


@pytest.fixture
def shell(veilmine, examples):
    """Runs a line as a reader would, and returns its output and its messages."""
    shutil.copytree(examples, "examples")
    path = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def run(line):
        line = re.sub(r"^pip install \S+ && ", "", line)
        words = shlex.split(line, comments=True)
        if line.startswith("veilmine site serve") and words[-1] == "&":
            servers.enter_context(served([vm.Site(words[-2])]))
            return "", ""
        if line.startswith("veilmine") and not {"|", ">", "&"} & set(words):
            return veilmine(shlex.join(words[1:]))
        done = subprocess.run(line, shell=True, env=path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout, done.stderr

    with ExitStack() as servers:
        yield run


def reads_as(shown, printed, *, noisy):
    """Whether two lines agree, but for the rounding of figures or, under noise, their values."""
    words = (re.sub("-+", "-", FIGURE.sub("#", line)).split() for line in (shown, printed))
    pairs = zip(FIGURE.findall(shown), FIGURE.findall(printed), strict=False)
    return operator.eq(*words) and (
        noisy or all(one == other or near(one, other) for one, other in pairs)
    )


def near(*figures):
    one, other = (float(each.replace(",", "")) if each[-1].isdigit() else nan for each in figures)
    return one == pytest.approx(other, rel=0.01)


def check_printed(shown, out, err, *, noisy):
    """All that is shown was printed, and all output is shown unless `...` stands for the rest."""
    shown, out = ([line for line in text.splitlines() if line.strip()] for text in (shown, out))
    for line in shown:
        if out and reads_as(line, out[0], noisy=noisy):
            out.pop(0)
        elif line == "...":
            return
        else:
            told = (reads_as(line, each, noisy=noisy) for each in err.splitlines())
            assert any(told), f"The manual shows\n{line}\nin place of\n{out[:1]}\n{err}"
    assert not shown or not out


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_in_order_and_print_what_is_shown(page, shell):
    run_examples(page.read_text(), shell)


def run_examples(text, shell):
    """Each `$` line of a `console` block is followed by what it prints."""
    scope = {"__name__": "__main__"}
    for noisy, language, block in BLOCK.findall(text):
        if language == "python":
            exec(compile(block, "example", "exec"), scope)
        elif language == "sh":
            for line in block.replace("\\\n", "").splitlines():
                shell(line if "pytest" not in line else "true")
        else:
            for step in re.split(r"(?m)^\$ ", block.replace("\\\n", ""))[1:]:
                line, _, shown = step.partition("\n")
                check_printed(shown, *shell(line), noisy=bool(noisy))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")
@pytest.mark.parametrize("page", sorted(ROOT.glob("tests/release/*/*.md")), ids=lambda p: p.name)
def test_the_last_releases_examples_run_after_the_upgrade_steps(page, shell):
    """Each step is a pattern, its replacement, and words of the changelog that announce it."""
    text = page.read_text()
    for pattern, replacement, announced in UPGRADE_STEPS:
        assert announced in (ROOT / "CHANGELOG.md").read_text()
        text = re.sub(pattern, replacement, text)
    run_examples(text, shell)


def test_the_api_page_is_that_of_the_docstrings():
    maker = runpy.run_path(str(ROOT / "docs" / "make_api.py"))
    assert maker["page"]() == maker["PAGE"].read_text("utf-8"), "Run python docs/make_api.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_reference_names_every_command_and_export():
    text = (ROOT / "docs" / "reference.md").read_text()
    for name in PROGRAM.list_commands(None):
        for subcommand in getattr(PROGRAM.get_command(None, name), "commands", [""]):
            assert f"`{name} {subcommand}" in text
    assert [name for name in vm.__all__ if not re.search(rf"`{name}\b", text)] == []
    assert all(hasattr(vm, name) for name in vm.__all__)


def test_the_architecture_names_files_that_exist():
    named = re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", (ROOT / "docs" / "architecture.md").read_text())
    package = ROOT / "src" / "veilmine"
    assert named
    assert [n for n in named if not (ROOT / n).exists() and not any(package.rglob(n))] == []
