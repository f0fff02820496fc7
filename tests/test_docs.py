"""The manual's examples run, and its links lead somewhere.

A page's `python` and `sh` blocks run in order, in a folder with `photos/` and `query.jpg`. What
cannot run there is fenced as `console` or `text`.
"""

import doctest
import glob
import importlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from fastapi.testclient import TestClient

from lookalike.app.cli import app
from support.command import run
from support.encoding import encoded
from support.pictures import picture, save_picture

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def run_line(line):
    """Run `lookalike` in this process, which saves loading it for each line."""
    words = shlex.split(line, comments=True)
    if words[:1] == ["lookalike"] and not {"|", ">"} & set(words):
        expanded = (sorted(glob.glob(word)) or [word] for word in words[1:])
        result = run(*(word for several in expanded for word in several))
        assert result.code == 0, f"{line}\n{result.err}"
    elif words:
        subprocess.run(line, shell=True, check=True, capture_output=True)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, photos, monkeypatch):
    monkeypatch.chdir(photos.parent)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    save_picture(Path("query.jpg"), 99)
    names = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif "<<" in code:
            subprocess.run(code, shell=True, check=True, capture_output=True)
        else:
            for line in code.replace("\\\n", "").splitlines():
                run_line(line)


def test_the_manuals_service_adds_finds_and_removes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(BLOCK.search((ROOT / "docs/service.md").read_text("utf-8"))[2], names)
    files = [{"picture": encoded(picture(seed))} for seed in range(3)]
    with TestClient(names["app"]) as client:
        for number, file in enumerate(files):
            assert client.put(f"/pictures/{number}?label=new", files=file).status_code == 204
        first, second, _ = client.post("/search", files=files[1]).json()
        assert first == {"id": "1", "label": "new", "distance": 0}
        assert client.post("/search?k=1&offset=1", files=files[1]).json() == [second]
        assert [client.delete("/pictures/1").status_code for _ in range(2)] == [204, 404]
        assert "1" not in [hit["id"] for hit in client.post("/search", files=files[1]).json()]
        assert client.put("/pictures/bad", files={"picture": b"junk"}).status_code == 400


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_manual_names_every_command_and_option():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    commands = typer.main.get_command(app).commands
    names = [f"lookalike {name}" for name in commands]
    names += [o.opts[0] for c in commands.values() for o in c.params if o.opts[0].startswith("-")]
    assert not [name for name in names if name not in manual]


def test_docstring_examples_hold():
    paths = [p for p in ROOT.glob("[acdeps]*/**/*.py") if ">>> " in p.read_text("utf-8")]
    assert paths
    for path in paths:
        name = ".".join(["lookalike", *path.relative_to(ROOT).with_suffix("").parts])
        assert not doctest.testmod(importlib.import_module(name)).failed, name
