"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import veilmine as vm
from veilmine.cli.main import build_app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_in_order(page, veilmine, examples):
    shutil.copytree(examples, "examples")
    scope = {"__name__": "__main__"}
    for language, block in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.S | re.M):
        if language == "python":
            exec(compile(block, page.name, "exec"), scope)
            continue
        for line in block.replace("\\\n", "").splitlines():
            line = re.sub(r"^pip install \S+ && ", "", line)
            if line.startswith("veilmine") and not {"|", ">", "&"} & set(shlex.split(line)):
                veilmine(shlex.join(shlex.split(line, comments=True)[1:]))
            elif not line.startswith("pytest"):
                path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
                subprocess.run(line, shell=True, check=True, env={**os.environ, "PATH": path})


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
    for name, command in typer.main.get_command(build_app()).commands.items():
        for subcommand in getattr(command, "commands", [""]):
            assert f"`{name} {subcommand}" in text
    assert [name for name in vm.__all__ if not re.search(rf"`{name}\b", text)] == []
    assert all(hasattr(vm, name) for name in vm.__all__)


def test_the_architecture_names_files_that_exist():
    named = re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", (ROOT / "docs" / "architecture.md").read_text())
    package = ROOT / "src" / "veilmine"
    assert named
    assert [n for n in named if not (ROOT / n).exists() and not any(package.rglob(n))] == []
