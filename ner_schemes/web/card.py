"""The metric card: the manual as one page, with its links inside it and its code ready to copy and run."""

import doctest
import re
from html import escape
from pathlib import Path

from ner_schemes.render.markup import Html, data_url, element, fragment

OPEN_PAGES = ("card", "inputs")
_IN_A_CLONE = '"./ner_schemes_metric.py"'
# A static Space tells its pages its own name.
_OWN_NAME = """const name = window.huggingface?.variables?.SPACE_ID;
for (const code of name ? document.querySelectorAll("code") : [])
  code.textContent = code.textContent.replace(/[\\w.-]+\\/ner_schemes_metric(?=")/g, name);"""
CARD_STYLE = """
.card { line-height: 1.5; overflow-wrap: anywhere; }
.card.card pre { background: rgb(128 128 128 / 0.12); border-radius: 6px; overflow-x: auto; padding: 0.7rem; }
.card.card pre code { background: none; white-space: pre; }
.card.card table { border-collapse: collapse; display: block; overflow-wrap: normal; overflow-x: auto; }
.card.card :is(th, td) { border: 0; border-bottom: 1px solid rgb(128 128 128 / 0.3); padding: 0.3rem 0.6rem; vertical-align: top; }
.card summary { cursor: pointer; font-size: 1.1rem; font-weight: 600; padding: 0.4rem 0; }
.card img { max-width: 100%; }
"""  # noqa: E501


def card_html(root: Path, space: str | None) -> Html:
    """`root` holds the manual, and `space` is the metric's name on the Hub, or None where it is installed."""
    docs = root / "docs"
    listed = re.findall(r"^\| \[.*?\]\(docs/([\w-]+)\.md\)", (root / "README.md").read_text("utf-8"), re.MULTILINE)
    pages = [_page(docs, name, space) for name in dict.fromkeys((*OPEN_PAGES, *listed))]
    rest = (element("details", element("summary", title), body) for title, body in pages[len(OPEN_PAGES) :])
    manual = element("h1", "The rest of the manual"), element("p", "Examples that name files need a clone.")
    return element("div", (body for _, body in pages[: len(OPEN_PAGES)]), manual, rest, class_="card")


def card_page(root: Path, space: str) -> str:
    style = ":root { color-scheme: light dark; } body { font-family: system-ui, sans-serif; margin: 0 auto; "
    style += "max-width: 56rem; padding: 1rem; }" + CARD_STYLE
    head = Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">')
    head = element("head", head, element("title", "NER schemes"), element("style", Html(style)))
    body = element("body", card_html(root, space), element("script", Html(_OWN_NAME)))
    return "<!doctype html>\n" + element("html", head, body, lang="en") + "\n"


def _page(docs: Path, name: str, space: str | None) -> tuple[str, Html]:
    """Its title and its HTML."""
    try:
        from markdown_it import MarkdownIt
    except ImportError as error:
        raise ImportError("The card needs markdown-it-py: install it, or the app extra.") from error

    markdown = MarkdownIt("commonmark").enable("table")
    tokens = markdown.parse((docs / f"{name}.md").read_text("utf-8"))
    for token, following in zip(tokens, [*tokens[1:], None]):
        if token.type == "heading_open" and following:
            token.attrSet("id", _anchor(name, "" if token.tag == "h1" else following.content))
        elif token.type == "fence" and token.info in ("pycon", "python"):
            token.content = _loading(_as_script(token.content) if token.info == "pycon" else token.content, space)
            token.info = "python"
        for child in token.children or ():
            target = str(child.attrs.get("href") or child.attrs.get("src") or "https:")
            if page := re.fullmatch(r"(?:([\w-]+)\.md)?(?:#(.*))?", target):
                child.attrSet("href", "#" + _anchor(page[1] or name, page[2] or ""))
            elif not target.startswith("https:"):  # the file travels in the link, so that it works wherever this is
                is_image, path = child.type == "image", docs / target
                child.attrSet(
                    "src" if is_image else "href",
                    data_url(path.read_bytes(), "image/png" if is_image else "text/plain"),
                )
                child.attrs |= {} if is_image else {"download": escape(path.name)}
    return tokens[1].content, fragment(Html(markdown.renderer.render(tokens, markdown.options, {})))


def _anchor(page: str, heading: str) -> str:
    return "-".join(["card", page, *re.sub(r"[^\w -]", "", heading.lower().replace("-", " ")).split()])


def _as_script(session: str) -> str:
    """What was printed becomes comments."""
    examples = doctest.DocTestParser().get_examples(session)
    return "".join(each.source + "".join(f"# {line}\n" for line in each.want.splitlines()) for each in examples)


def _loading(code: str, space: str | None) -> str:
    """Whoever loads the metric from the Hub finds the whole library on it."""
    if space is None:
        return code.replace(f"evaluate.load({_IN_A_CLONE}", "evaluate.load(ner_schemes_metric.__file__").replace(
            "import evaluate\n", "import evaluate, ner_schemes_metric\n"
        )
    code = code.replace("import ner_schemes\n", f"import evaluate\nner_schemes = evaluate.load({_IN_A_CLONE})\n")
    return code.replace(_IN_A_CLONE, f'"{space}"')
