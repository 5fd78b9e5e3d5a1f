"""What a single tag means, and what each tag format allows."""

import re
from functools import lru_cache
from typing import NamedTuple

from ner_schemes.messages import quoted

OUTSIDE = "O"
UNTYPED = "ENTITY"
OPENERS = "BSU"
CLOSERS = "ELSU"

_PREFIXED = re.compile(r"(?P<prefix>[BIELSUMbielsum])[-_](?P<type>\S(?:.*\S)?)")
_SUFFIXED = re.compile(r"(?P<type>\S(?:.*\S)?)[-_](?P<prefix>[BIELSUMbielsum])")


class Tag(NamedTuple):
    prefix: str
    type: str  # empty outside entities


class TagFormat(NamedTuple):
    """The prefixes allowed on a one-token entity and on the first, middle and last tokens of a longer one."""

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


@lru_cache(maxsize=4096)
def parse_tag(tag: str, suffix: bool = False, unprefixed: bool = False) -> Tag | None:
    """A tag's prefix and type, or None where it cannot be read.

    >>> parse_tag("b_art-film")
    Tag(prefix='B', type='art-film')
    """
    if tag in ("O", "o"):
        return Tag(OUTSIDE, "")
    match = (_SUFFIXED if suffix else _PREFIXED).fullmatch(tag)
    if match:
        parsed = Tag(match["prefix"].upper(), match["type"])
    elif tag in ("B", "I", "b", "i"):
        parsed = Tag(tag.upper(), UNTYPED)
    else:
        parsed = None
    if not unprefixed or (parsed and parsed.prefix == "I"):
        return parsed
    # Taking B-PER for a type's name would cut every entity in two without a word.
    begins_entity = (parsed and parsed.prefix == "B") or tag.startswith(("B-", "B_"))
    is_type_name = tag and tag == tag.strip() and not begins_entity
    return Tag("I", tag) if is_type_name else None


def why_unreadable(tag: str, suffix: bool, unprefixed: bool) -> str:
    if not tag or tag != tag.strip():
        advice = "Remove the white space around it." if tag.strip() else "Write O outside entities."
    elif unprefixed:
        advice = 'It marks where an entity begins, so leave out tag_format="IO".'
    elif parse_tag(tag, not suffix):
        advice = f"Pass suffix={not suffix} for tags written this way."
    elif re.fullmatch(r"(LABEL_)?-?\d+", tag):
        advice = 'Pass label ids as integers with id2label. If this is a type\'s name, pass tag_format="IO".'
    else:
        advice = 'Tags look like B-PER, I-PER and O. If none has a prefix, pass tag_format="IO".'
    return f"cannot read the tag {quoted(tag)}. {advice}"
