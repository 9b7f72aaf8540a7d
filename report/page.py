"""Self-contained HTML pages, from the templates in assets/."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from latex2mathml.converter import convert
from markupsafe import Markup, escape

ASSETS = Path(__file__).with_name("assets")


def render(template: str, **context: Any) -> str:
    """Fill in a template. Every value is escaped unless it is `Markup`.

    A page extends base.html. It can call `maths(tex)` and `asset(name)`, and hands data to its
    script with `{{ data | tojson }}`.
    """
    return _environment().get_template(template).render(context)


@cache
def maths(tex: str, *, block: bool = False) -> Markup:
    """Typeset our own TeX as MathML, which needs no script or font. Never pass a user's text."""
    mathml = Markup(convert(tex, display="block" if block else "inline"))
    return Markup('<div class="equation">{}</div>').format(mathml) if block else mathml


def asset(name: str) -> Markup:
    """Return a style sheet or script as it is, to be inlined."""
    return Markup((ASSETS / name).read_text(encoding="utf-8"))


def framed(page: str, title: str) -> str:
    """Wrap a page for a notebook, so that its styles and scripts stay inside it."""
    # Without a base, a link to "#part" would load the notebook's own address into the frame.
    page = str(page).replace("<head>", '<head><base href="about:srcdoc">', 1)
    return (
        f'<div><iframe title="{escape(title)}" srcdoc="{escape(page)}" sandbox="allow-scripts" '
        'style="width: 100%; height: 44rem; border: 1px solid #ccc"></iframe></div>'
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(maths=maths, asset=asset)  # pyright: ignore[reportArgumentType, reportCallIssue]
    return environment
