"""Renders the metric card and the manual as one HTML page, for the app and for a static Space.

Links between the manual's pages become links inside this page, and the examples become code that is ready to run.
"""

import doctest
import re
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from ner_schemes.render.markup import Html, data_url, element, fragment, html_page

if TYPE_CHECKING:
    from markdown_it.token import Token

_SCRIPT_IN_A_CLONE = '"./ner_schemes_metric.py"'
_FRONT_MATTER = re.compile(r"\A---\n.*?^---\n", re.DOTALL | re.MULTILINE)
_LINK_TO_PAGE = re.compile(r"\]\(([\w/-]+\.md)\)")
_SITE_ONLY_PAGE = "reference/api.md"  # its content is generated when the site is built
# A static Space tells its pages its name. This script writes that name into the examples.
_INSERT_SPACE_NAME = """const name = window.huggingface?.variables?.SPACE_ID;
for (const code of name ? document.querySelectorAll("code") : [])
  code.textContent = code.textContent.replace(/[\\w.-]+\\/ner_schemes_metric(?=")/g, name);"""
_PAGE_STYLE = """
:root { color-scheme: light dark; }
body { font-family: system-ui, sans-serif; margin: 0 auto; max-width: 56rem; padding: 1rem; }
"""
CARD_STYLE = """
.card { line-height: 1.5; overflow-wrap: anywhere; }
.card.card pre { background: rgb(128 128 128 / 0.12); border-radius: 6px; overflow-x: auto; padding: 0.7rem; }
.card.card pre code { background: none; white-space: pre; }
.card.card table { border-collapse: collapse; display: block; overflow-wrap: normal; overflow-x: auto; }
.card.card :is(th, td) { border: 0; border-bottom: 1px solid rgb(128 128 128 / 0.3); }
.card.card :is(th, td) { padding: 0.3rem 0.6rem; vertical-align: top; }
.card summary { cursor: pointer; font-size: 1.1rem; font-weight: 600; padding: 0.4rem 0; }
.card img { max-width: 100%; }
"""


def card_html(root: Path, space: str | None) -> Html:
    """Render the metric card, followed by a folded section for each page that the manual's index lists.

    Args:
        root: The folder that holds `docs`.
        space: The metric's name on the Hub, or None if the reader has the package installed.
    """
    docs = root.resolve() / "docs"
    listed = _LINK_TO_PAGE.findall((docs / "index.md").read_text("utf-8"))
    pages = [docs / name for name in dict.fromkeys(["card.md", *listed]) if name != _SITE_ONLY_PAGE]
    (_, card), *manual = (_render_page(page, pages, space) for page in pages)
    folded = (element("details", element("summary", title), body) for title, body in manual)
    introduction = element("h1", "The manual"), element("p", "Examples that name files need a clone of the project.")
    return element("div", card, introduction, folded, class_="card")


def card_page(root: Path, space: str) -> str:
    """Return the whole HTML document of a static Space."""
    body = fragment(card_html(root, space), element("script", Html(_INSERT_SPACE_NAME)))
    return html_page("NER schemes", _PAGE_STYLE + CARD_STYLE, body)


def _render_page(page: Path, pages: Collection[Path], space: str | None) -> tuple[str, Html]:
    """Return the title and the HTML of one Markdown page. `pages` are all the pages that the card shows."""
    try:
        from markdown_it import MarkdownIt
    except ImportError as error:
        raise ImportError("The card needs markdown-it-py. Install it, or the app extra.") from error

    markdown = MarkdownIt("commonmark").enable("table")
    tokens = markdown.parse(_FRONT_MATTER.sub("", page.read_text("utf-8")))
    for token, next_token in pairwise(tokens):
        if token.type == "heading_open":
            token.attrSet("id", _anchor(page, "" if token.tag == "h1" else next_token.content))
    for token in tokens:
        if token.type == "fence" and token.info in ("pycon", "python"):
            _make_runnable(token, space)
        for child in token.children or ():
            if child.type in ("link_open", "image"):
                _rewrite_link(child, page, pages)
    title = tokens[1].content
    return title, Html(markdown.renderer.render(tokens, markdown.options, {}))


def _rewrite_link(link: "Token", page: Path, pages: Collection[Path]) -> None:
    """Change a link or an image so that it works without the manual's files."""
    attribute = "src" if link.type == "image" else "href"
    address = str(link.attrs[attribute])
    if address.startswith("https:"):
        return
    path, _, heading = address.partition("#")
    target = (page.parent / path).resolve() if path else page
    if target in pages:
        link.attrSet("href", "#" + _anchor(target, heading))
    elif link.type == "image":
        link.attrSet("src", data_url(target.read_bytes(), "image/png"))
    else:  # the card does not show that page, so only the link's text is kept
        del link.attrs["href"]


def _anchor(page: Path, heading: str) -> str:
    """Return the id of a heading. It includes the page's name, since several pages may have the same heading."""
    heading_words = re.sub(r"[^\w -]", "", heading.lower().replace("-", " ")).split()
    return "-".join(["card", page.stem, *heading_words])


def _make_runnable(block: "Token", space: str | None) -> None:
    """Turn a code block into a script that loads the metric in the way that this page's reader can."""
    code = _session_as_script(block.content) if block.info == "pycon" else block.content
    if space is None:
        code = code.replace(_SCRIPT_IN_A_CLONE, "ner_schemes_metric.__file__")
        code = code.replace("import evaluate\n", "import evaluate, ner_schemes_metric\n")
    else:  # a metric from the Hub has the whole library as its attributes
        loading = f"import evaluate\nner_schemes = evaluate.load({_SCRIPT_IN_A_CLONE})\n"
        code = code.replace("import ner_schemes\n", loading).replace(_SCRIPT_IN_A_CLONE, f'"{space}"')
    block.content, block.info = code, "python"


def _session_as_script(session: str) -> str:
    """Remove the prompts of an interactive session, and turn its output into comments."""
    examples = doctest.DocTestParser().get_examples(session)
    return "".join(each.source + "".join(f"# {line}\n" for line in each.want.splitlines()) for each in examples)
