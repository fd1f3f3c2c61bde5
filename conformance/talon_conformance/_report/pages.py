"""HTML and Markdown, from templates. Every value passes an escape on its way in."""

import re
from typing import Any

import jinja2
from markupsafe import Markup

from talon_conformance import catalogue
from talon_conformance._report import grouping, summary, text
from talon_conformance._report.drawing import drawing_of
from talon_conformance._timeline.outage import outage_of
from talon_conformance._timeline.times import clock_text

# Inline syntax, GitHub's automatic links and emoji, and whatever could begin a block.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>&|~$@#]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )")


def _markdown_text(value: object) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(text.printable(str(value)).split()))


def _html_text(value: object) -> object:
    return value if isinstance(value, Markup) else text.printable(str(value))


def _slug(title: str) -> str:
    return "-".join(re.findall("[a-z]+", title.lower()))


def render(template: str, **values: Any) -> str:
    is_html = template.endswith(".html")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        extensions=["jinja2.ext.do"],
        autoescape=is_html,
        finalize=_html_text if is_html else _markdown_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"clock": clock_text, "counted": text.counted, "slug": _slug}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {
        "drawing_of": drawing_of,
        "outage_of": outage_of,
        "grouping": grouping,
        "clauses": catalogue.CLAUSES,
        "promises": catalogue.PROMISES,
        "harms": catalogue.HARMS,
        "unsafe": catalogue.UNSAFE,
        "summary": summary,
    }
    return environment.get_template(template).render(values)
