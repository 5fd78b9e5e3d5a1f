"""Reads entities that a language model marked in its copy of the text, as in <PER>Ann</PER>."""

import re
from typing import NamedTuple

from ner_schemes.corpus.word_splitting import without_spaces
from ner_schemes.formats.answers.api_responses import MAX_DEPTH, UnreadableError
from ner_schemes.formats.answers.values import Entity

# A tag, the start of one that the answer's end cuts off, or the line of a code fence.
TAG = re.compile(r"<(/?)(\w[\w.:/&+-]*)(\s[^<>]*)?>|(</?(?:\w[^<>\s]*)?\Z)|```(?:\w*\n)?")
_TYPE_FIELDS = ("type", "label", "class", "category")
_TYPE = re.compile(r"""\b(?:type|label|class|category)\s*=\s*(?:"([^"]+)"|'([^']+)'|([^"'\s]+))""", re.IGNORECASE)
_NOT_TYPES = frozenset(("answer", "output", "response", "result", "entities", "text", "s", "pad", "eos"))
_WRAPPERS = _NOT_TYPES | {"sentence"}  # in any letter case, but only around the whole answer
_VISIBLE = re.compile(r"[^\s\ufeff]")


class Marked(NamedTuple):
    text: str  # with no marks
    marks: list[tuple[int, int, str]]  # in that text, outer before inner

    def mentions(self) -> list[Entity]:
        return [{"text": self.text[start:end].strip(), "label": name} for start, end, name in self.marks]

    def copies(self, source: str) -> bool:
        """White space aside."""
        return without_spaces(self.text) == without_spaces(source)

    def stops_short_of(self, source: str) -> bool:
        """Whether it copies the source beyond its last mark, and breaks off before some of its words."""
        own, whole = without_spaces(self.text), without_spaces(source)
        after = self.text[max((end for _, end, _ in self.marks), default=0) :]
        return whole.startswith(own) and all(any(map(str.isalnum, each)) for each in (after, whole[len(own) :]))


def marked(answer: str, source: str) -> Marked:
    """Tags that the source itself holds are text. Raises UnreadableError for tags that do not pair up.

    >>> marked("<ORG>Bank of <LOC>Oslo</LOC></ORG> fell", "")
    Marked(text='Bank of Oslo fell', marks=[(0, 12, 'ORG'), (8, 12, 'LOC')])
    """
    in_source = {tag[0] for tag in TAG.finditer(source)}
    pieces, closed, position, length = [], [], 0, 0
    opened: list[tuple[str, int, str, bool]] = []
    for tag in TAG.finditer(answer):
        is_closing, name, attributes, cut_off = tag.groups()
        if tag[0] in in_source:
            continue
        pieces.append(answer[position : tag.start()])
        position, length = tag.end(), length + len(pieces[-1])
        if cut_off or len(opened) > MAX_DEPTH or (opened and name in _TYPE_FIELDS):  # a record, and no mark
            raise UnreadableError
        if name is None or name in _NOT_TYPES:
            continue
        if not is_closing:
            named = _TYPE.search(attributes or "")
            whole_name = name if "=" in (attributes or "") else f"{name}{attributes or ''}".strip()
            opened.append((name, length, next(filter(None, named.groups())) if named else whole_name, not named))
        elif opened and opened[-1][0] == name:
            closed.append((*opened.pop()[1:], length))
        else:
            raise UnreadableError
    if opened:
        raise UnreadableError
    text, marks = "".join(pieces) + answer[position:], []
    visible = len(text.strip())
    for start, name, is_named_by_tag, end in closed:
        if (first := _VISIBLE.search(text, start, end)) and (last := _VISIBLE.search(text[start:end][::-1])):
            start, end = first.start(), end - last.start()
            if not (is_named_by_tag and name.lower() in _WRAPPERS and end - start == visible):
                marks.append((start, end, name))
    return Marked(text, sorted(marks, key=lambda mark: (mark[0], -mark[1])))
