import re
import runpy
import shlex
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import typer

from jaxpump.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@cache
def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)
    titles = re.findall(r"^#+ (.*)", prose.lower(), re.M)
    return {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles}


def commands():
    for page in PAGES:
        for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
            # Dots stand for the arguments of an earlier example.
            line = line.replace(" ... ", " DATA --out sweep ")
            if found := re.search(r"\bjaxpump ([a-z][^>]*)", line):
                yield found[1]


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {"__name__": "example"})
    plt.close("all")


@pytest.mark.parametrize("line", list(commands()))
def test_commands_take_the_options_shown(line):
    name, *arguments = shlex.split(line, comments=True)
    context = typer.main.get_command(app).commands[name].make_context(name, arguments)
    assert not context.args


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / file if file else page
        assert linked.exists(), file
        if heading:
            assert heading in anchors(linked), f"{file}#{heading}"


def test_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/make_reference.py"))
    current = script["reference"]() == script["PAGE"].read_text("utf-8")
    assert current, "A public docstring has changed. Run: python docs/make_reference.py"
