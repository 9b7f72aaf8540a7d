"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text("\n".join(python_blocks(page)), encoding="utf-8")
    assert "trigrad" in Path("page.py").read_text(encoding="utf-8")
    runpy.run_path("page.py", run_name="__main__")  # the examples carry their own assertions


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readmes_excerpts_are_the_real_code():
    """Each follows a link to its file."""
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    excerpts = re.findall(r"\]\(([^)]+\.py)\)[^\n]*\n\n```py\n(.*?)\n```", text, re.S)
    assert len(excerpts) == text.count("```py\n") == 5
    for file, excerpt in excerpts:
        source = (ROOT / file).read_text(encoding="utf-8")
        assert excerpt in re.sub(r"^ +", "", source, flags=re.M)
