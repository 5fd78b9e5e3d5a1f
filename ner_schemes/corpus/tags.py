"""Parses a single tag, lists the prefixes that each tag format allows, and explains why a tag is invalid."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from ner_schemes.messages import Part, Setting, quoted
from ner_schemes.options import OUTSIDE as OUTSIDE

UNANNOTATED = "-"  # spaCy's tag for a token that nobody has annotated
UNTYPED = "ENTITY"  # the type of the tags B and I, which name none
OPENERS = "BSU"  # the prefixes that always start an entity
CLOSERS = "ELSU"  # the prefixes that always end an entity

_PREFIXED = re.compile(r"(?P<prefix>[BIELSUMbielsum])[-_](?P<type>\S(?:.*\S)?)")
# Several tags in one string, as in I-ORG|B-LOC.
_SEVERAL_TAGS = re.compile(r"[|+,; ](?:[BIELSUM][-_]\S|O$)|[-_][BIELSUM][|+,; ]\S+[-_][BIELSUM]$")
# What cannot be a type in the IO format: numbers and punctuation, LABEL_3, special tokens such as [SEP] and <s>,
# features such as name=O, text with white space around it, and tags with a prefix.
_NOT_A_TYPE_NAME = re.compile(r"[\W\d_]*|LABEL_\d+|\[\w+\]|</?\w+>|.*[=|].*|\s.*|.*\s|[BIELSUM][-_].*", re.DOTALL)
_OUTSIDE_LABEL = re.compile(r"(?i)0|-100|[\W_]+|\[\w+\]|</?\w+>|x|pad|others?|out(side)?|none|null|nil|nan")
_SUFFIXED = re.compile(r"(?P<type>\S(?:.*\S)?)[-_](?P<prefix>[BIELSUMbielsum])")


class Tag(NamedTuple):
    """Holds a parsed tag: B-PER has the prefix "B" and the type "PER"."""

    prefix: str
    type: str  # empty outside entities


class TagFormat(NamedTuple):
    """Holds the prefixes allowed on a one-token entity, and on the first, middle and last token of a longer one."""

    single: str
    first: str
    middle: str
    last: str
    separator: str = ""  # the prefix that may stand only between two entities of one type


TAG_RULES = {
    "IOB1": TagFormat("IB", "IB", "I", "I", separator="B"),
    "IOB2": TagFormat("B", "B", "I", "I"),
    "IOE1": TagFormat("IE", "I", "I", "IE", separator="E"),
    "IOE2": TagFormat("E", "I", "I", "E"),
    "IOBES": TagFormat("S", "B", "I", "E"),
    "BILOU": TagFormat("U", "B", "I", "L"),
    "BMES": TagFormat("S", "B", "M", "E"),
}


@lru_cache(maxsize=65_536)
def parse_tag(tag: str, suffix: bool = False, has_no_prefix: bool = False) -> Tag | None:
    """Split a tag into its prefix and type, or return None if it is invalid.

    `suffix` reads tags such as PER-B. `has_no_prefix` reads the IO format, in which PER means I-PER.

    >>> parse_tag("b_art-film")
    Tag(prefix='B', type='art-film')
    """
    if tag in ("O", "o"):
        return Tag(OUTSIDE, "")
    match = (_SUFFIXED if suffix else _PREFIXED).fullmatch(tag)
    if match and _SEVERAL_TAGS.search(tag):
        return None
    parsed: Tag | None
    if match:
        parsed = Tag(match["prefix"].upper(), match["type"])
    else:
        parsed = Tag(tag.upper(), UNTYPED) if tag in ("B", "I", "b", "i") else None
    if not has_no_prefix or (parsed and parsed.prefix == "I"):
        return parsed
    # In the IO format, any other tag is the name of a type. But B-PER and PER-B are refused, because reading them as
    # types would silently cut every entity in two. A small letter other than b may start a name, as in e-mail.
    starts_entity = parsed is not None and parsed.prefix == "B"
    has_prefix_or_suffix = starts_entity or re.fullmatch(r".+[-_][BIELSUMb]|b[-_].+", tag) is not None
    return None if has_prefix_or_suffix or _NOT_A_TYPE_NAME.fullmatch(tag) else Tag("I", tag)


def may_mean_outside(label: str) -> bool:
    """Return whether a label is a common way to write O, or one of a tokenizer's special labels.

    Messages suggest mapping only these labels to O. Mapping any other would silently drop entities or a header.

    >>> [may_mean_outside(label) for label in ("OTHER", "0", "[SEP]", "PER", "Etikett")]
    [True, True, True, False, False]
    """
    return bool(_OUTSIDE_LABEL.fullmatch(label))


def explain_invalid_tag(tag: str, all_tags: Collection[str], suffix: bool, has_no_prefix: bool) -> list[Part]:
    """Return the message for a tag that cannot be read. It suggests an option only if that would read `all_tags`."""

    def reads_all(suffix: bool, has_no_prefix: bool) -> bool:
        return all(parse_tag(each, suffix, has_no_prefix) for each in all_tags)

    # The IO format accepts almost any text as a tag. So suggest it only if some tag is O, or all are single words.
    may_be_io_tags = OUTSIDE in all_tags or not any(re.search(r"[\s,;]", each) for each in all_tags)
    advice: list[Part]
    if not tag or tag != tag.strip():
        advice = ["Remove the white space around it." if tag.strip() else "Write O outside entities."]
    elif _SEVERAL_TAGS.search(tag):
        advice = ["It holds several tags. For nested entities, give each layer its own column, or use spans."]
    elif has_no_prefix and reads_all(suffix, has_no_prefix=False):
        advice = ["It has a prefix, so leave out ", Setting("tag_format", "IO"), "."]
    elif parse_tag(tag, not suffix) and reads_all(not suffix, has_no_prefix):
        advice = ["For tags written this way, ", "leave out " if suffix else "use ", Setting("suffix", True), "."]
    elif not has_no_prefix and parse_tag(tag, not suffix):
        advice = ["The tags mix prefixes and suffixes. Write all as B-PER, or write all as PER-B and use "]
        advice += [Setting("suffix", True), "."]
    elif all(re.fullmatch(r"(LABEL_)?-?\d+", each) for each in all_tags):
        advice = ["These are label ids. Give them as numbers, and name them with ", Setting("id2label"), "."]
    elif may_be_io_tags and reads_all(suffix, has_no_prefix=True):
        advice = _suggest_io_format(all_tags)
    else:
        advice = _suggest_correction(tag, suffix, has_no_prefix)
    return [f"cannot read the tag {quoted(tag)}. ", *advice]


def _suggest_io_format(all_tags: Collection[str]) -> list[Part]:
    """Suggest the IO format. If another label stands for O, that label must be mapped as well."""
    use_io = Setting("tag_format", "IO")
    outside_labels = sorted(filter(may_mean_outside, all_tags))
    if OUTSIDE in all_tags or not outside_labels:
        return ["For tags with no prefix, use ", use_io, "."]
    return ["For tags with no prefix, use ", Setting("type_map", {outside_labels[0]: OUTSIDE}), " and ", use_io, "."]


def _suggest_correction(tag: str, suffix: bool, has_no_prefix: bool) -> list[Part]:
    """Say what tags look like, for a tag that no tag format reads."""
    if has_no_prefix:
        usual = "Tags are plain names such as PER, and O."
    else:
        usual = "Tags look like PER-B, PER-I and O." if suffix else "Tags look like B-PER, I-PER and O."
    if may_mean_outside(tag):
        return [f"{usual} Correct this tag or, if it means O, use ", Setting("type_map", {tag: OUTSIDE}), "."]
    if tag.startswith("LABEL_"):
        return [f"{usual} To name a model's labels, use ", Setting("id2label"), "."]
    return [f"{usual} Correct this tag. If your data holds no tags, docs/converting.md shows how to convert it."]
