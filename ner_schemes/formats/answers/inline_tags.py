"""Reads the entities that a language model tagged in its copy of the text, as in <PER>Ann</PER>."""

import re
from typing import NamedTuple

from ner_schemes.corpus.word_splitting import without_spaces
from ner_schemes.formats.answers.api_responses import MAX_DEPTH

# Matches a whole tag, the start of a tag that the end of the answer cuts off, or the line of a code fence.
_TAG = re.compile(
    r"<(?P<slash>/?)(?P<name>\w[\w.:/&+-]*)(?P<attributes>\s[^<>]*)?>|(?P<cut_off></?(?:\w[^<>\s]*)?\Z)|```(?:\w*\n)?"
)
_TYPE_FIELDS = ("type", "label", "class", "category")
_TYPE_ATTRIBUTE = re.compile(
    rf"""\b(?:{"|".join(_TYPE_FIELDS)})\s*=\s*(?:"([^"]+)"|'([^']+)'|([^"'\s]+))""", re.IGNORECASE
)
# In lower case, these tags are never entity types.
_IGNORED_TAGS = frozenset(("answer", "output", "response", "result", "entities", "text", "s", "pad", "eos"))
# Around the whole answer, these tags are ignored in any letter case.
_OUTER_TAGS = _IGNORED_TAGS | {"sentence"}
_VISIBLE = re.compile(r"[^\s\ufeff]")


class TaggedText(NamedTuple):
    """Holds a text from which the inline tags were removed, and the spans that the tags enclosed."""

    text: str
    spans: list[tuple[int, int, str]]  # (start, end, type) in `text`. An outer span comes before those inside it.

    def entities(self) -> list[list[str]]:
        """Return [text, type] for each span."""
        return [[self.text[start:end].strip(), entity_type] for start, end, entity_type in self.spans]

    def is_copy_of(self, source: str) -> bool:
        """Tell whether the text equals the source, apart from white space."""
        return without_spaces(self.text) == without_spaces(source)

    def is_truncated_copy_of(self, source: str) -> bool:
        """Tell whether the text is a copy of the source that was cut off.

        A text that ends with its last span does not count, because the model may have listed only the entities.
        """
        copy, full_source = without_spaces(self.text), without_spaces(source)
        after_last_span = self.text[max((end for _, end, _ in self.spans), default=0) :]
        left_out = full_source[len(copy) :]
        has_words_after_last_span = any(map(str.isalnum, after_last_span))
        omits_words = any(map(str.isalnum, left_out))
        return full_source.startswith(copy) and has_words_after_last_span and omits_words


class _OpeningTag(NamedTuple):
    """Holds a tag such as <PER> until its closing tag is found."""

    name: str
    start: int  # in the text without tags
    entity_type: str
    has_type_attribute: bool


def parse_inline_tags(answer: str, source: str) -> TaggedText | None:
    """Separate the text of an answer from its inline tags. Return None if the tags do not pair up.

    `source` is the text that the model was asked about. A tag that the source itself contains is ordinary text.

    Examples:
        >>> parse_inline_tags("<ORG>Bank of <LOC>Oslo</LOC></ORG> fell", "")
        TaggedText(text='Bank of Oslo fell', spans=[(0, 12, 'ORG'), (8, 12, 'LOC')])
    """
    if "<" not in answer and "`" not in answer:
        return TaggedText(answer, [])
    tags_in_source = {tag[0] for tag in _TAG.finditer(source)}
    pieces = []
    open_tags: list[_OpeningTag] = []
    closed_tags: list[tuple[_OpeningTag, int]] = []  # each with the offset at which it was closed
    position = 0  # how far the answer has been read
    length = 0  # how long the text without tags is so far
    for tag in _TAG.finditer(answer):
        if tag[0] in tags_in_source:
            continue
        pieces.append(answer[position : tag.start()])
        length += tag.start() - position
        position = tag.end()
        slash, name, attributes, cut_off = tag.groups()
        is_xml_record = bool(open_tags) and name in _TYPE_FIELDS  # as in <entity>Ann<type>PER</type></entity>
        is_too_deep = len(open_tags) > MAX_DEPTH
        if cut_off or is_xml_record or is_too_deep:
            return None
        if name is None or name in _IGNORED_TAGS:  # a code fence has no name
            continue
        if not slash:
            open_tags.append(_read_opening_tag(name, attributes or "", length))
        elif open_tags and open_tags[-1].name == name:
            closed_tags.append((open_tags.pop(), length))
        else:
            return None
    if open_tags:
        return None
    text = "".join(pieces) + answer[position:]
    return TaggedText(text, _make_spans(text, closed_tags))


def _read_opening_tag(name: str, attributes: str, start: int) -> _OpeningTag:
    """Take the type from an attribute, as in <entity type="PER">, or else from the name, as in <work of art>."""
    if attribute := _TYPE_ATTRIBUTE.search(attributes):
        entity_type = next(filter(None, attribute.groups()))  # in double quotes, in single quotes or in none
        return _OpeningTag(name, start, entity_type, has_type_attribute=True)
    entity_type = name if "=" in attributes else (name + attributes).strip()
    return _OpeningTag(name, start, entity_type, has_type_attribute=False)


def _make_spans(text: str, closed_tags: list[tuple[_OpeningTag, int]]) -> list[tuple[int, int, str]]:
    """Return the (start, end, type) of each tag, without any white space at the start or the end of the span.

    An empty tag is skipped. So is a tag such as <Answer> around the whole text.
    """
    spans = []
    whole_length = len(text.strip())
    for tag, tag_end in closed_tags:
        first = _VISIBLE.search(text, tag.start, tag_end)
        last = _VISIBLE.search(text[tag.start : tag_end][::-1])  # searches backwards from the end
        if first is None or last is None:
            continue
        start, end = first.start(), tag_end - last.start()
        may_be_outer_tag = not tag.has_type_attribute and tag.entity_type.lower() in _OUTER_TAGS
        if not (may_be_outer_tag and end - start == whole_length):
            spans.append((start, end, tag.entity_type))
    return sorted(spans, key=lambda span: (span[0], -span[1]))
