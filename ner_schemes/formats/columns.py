"""Works out the layout of a column file from a sample of its lines: the header and the tag column."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ner_schemes.corpus.tags import parse_tag
from ner_schemes.formats.source import Notify, side_named
from ner_schemes.messages import quoted

Row = list[str]
NO_TAG = "_"
DOCUMENT_START = "-DOCSTART-"

UNIT_HEADING = re.compile(r"(sent(ence)?|doc(ument)?)([\W_]*(id|idx|index|no|nr|num|number))?\W*", re.IGNORECASE)
WORD_HEADING = re.compile(r"(word|token|form)s?", re.IGNORECASE)
_TAG_HEADING = re.compile(r"(.*[\W_])?(tags?|labels?|ner?|bio|iob2?|entity)([\W_].*)?", re.IGNORECASE)
_MAX_TITLE_LINES = 5


def usual_width(rows: Iterable[Row]) -> int:
    widths = Counter(len(row) for row in rows if row)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def looks_like_tag(field: str) -> bool:
    """A bare B or I is as likely to be a word, so it does not count."""
    return field == "O" or (len(field) > 2 and bool(parse_tag(field) or parse_tag(field, suffix=True)))


def find_header(rows: Sequence[Row]) -> tuple[int, Row] | None:
    """The header among the first rows, which may be titles, and its index. Only a heading for the tags proves one."""
    filled = [index for index, row in enumerate(rows) if row][: _MAX_TITLE_LINES + 1]
    header = None
    for index in filled:
        row = rows[index]
        if any(map(looks_like_tag, row)) or row[-1] in (NO_TAG, "B", "I"):
            break
        has_words, is_comment = columns_headed(WORD_HEADING, [cell.lstrip("# ") for cell in row]), row[0][:1] == "#"
        is_data = any(cell.removeprefix("-").isdecimal() or "=" in cell for cell in row)  # "system 0" is a token
        # Where a heading names the words, even the first may be the tags'.
        if (
            not is_data
            and (has_words or not is_comment)
            and any(map(_heads_tags, row if has_words else row[1:] or row))
        ):
            header = index, [cell.lstrip("# ") for cell in row[row[0] == "#" :]]
    return header


def columns_headed(pattern: re.Pattern[str], header: Row) -> list[int]:
    return [column for column, heading in enumerate(header) if pattern.fullmatch(heading)]


def _heads_tags(heading: str) -> bool:
    return bool(_TAG_HEADING.fullmatch(heading) or side_named(heading))


def named_column(wanted: str | int, width: int, header: Row, name: str) -> int:
    headings = [heading.casefold() for heading in header]
    if str(wanted).casefold() in headings:
        return headings.index(str(wanted).casefold())
    if re.fullmatch(r"-?\d+", str(wanted)) and 0 < abs(int(wanted)) <= width:
        return int(wanted) - 1 if int(wanted) > 0 else width + int(wanted)
    choices = f"a number from 1 to {width}" + (f" or one of {quoted(header)}" if header else "")
    raise ValueError(f"{name} has no column {quoted(wanted)}. For --tag-column, give {choices}.")


def columns_with_tags(rows: Sequence[Row], width: int) -> list[int]:
    """A tenth of the cells is enough: a tag column with typos or unprefixed tags must not lose to another."""
    full = [row for row in rows if len(row) == width]
    found = []
    for column in range(width):
        cells = Counter(row[column] for row in full)
        tags = sum(count for cell, count in cells.items() if looks_like_tag(cell))
        if tags and tags >= 0.1 * (len(full) - cells[NO_TAG]):
            found.append(column)
    return found


def headed_column(with_tags: list[int], headings: Row, side: str, name: str) -> int | None:
    """The column that the headings give to a side, or leave to it; None where they name neither side."""
    if not headings:
        return None
    headed = [column for column, heading in enumerate(headings) if _heads_tags(heading)]
    sides = {column: side_named(headings[column]) for column in with_tags or headed}
    if not any(sides.values()):
        return None
    own, unnamed = ([column for column in sides if sides[column] == wanted] for wanted in (side, None))
    if len(own) > 1:
        choices = quoted([headings[column] for column in own])
        raise ValueError(f"{name}: the columns {choices} all hold {side}. Choose with --tag-column.")
    return (own or unnamed)[-1] if own or unnamed else None


def lookalike_columns(rows: Sequence[Row], width: int, with_tags: list[int], chosen: int) -> list[int]:
    """Columns that differ from the chosen one but share tags with it, as a second system's do and chunk tags do not."""
    cells = list(zip(*(row for row in rows if len(row) == width)))
    own = set(cells[chosen]) - {"O", NO_TAG}
    return [each for each in with_tags if cells[each] != cells[chosen] and own & set(cells[each])]


def choose_tag_column(
    width: int, with_tags: list[int], headings: Row, side: str | None, name: str, notify: Notify
) -> int:
    """The last column, unless it holds no tags or the headings give it to the other side."""
    last = width - 1
    found = [column for column in with_tags if column] or with_tags  # the first holds words, unless only it has tags
    numbers = " and ".join(str(column + 1) for column in found)
    headed = headed_column(with_tags, headings, side, name) if side else None
    if headed is not None and headed != last:
        notify(f"{name}: using column {headed + 1}, {quoted(headings[headed])}; --tag-column chooses another.")
        return headed
    if len(found) > 1 and last not in found:
        raise ValueError(f"{name}: the last column holds no tags, but columns {numbers} do. Choose with --tag-column.")
    if len(found) > 1:
        notify(f"{name}: columns {numbers} hold tags. Using column {width}; --tag-column chooses another.")
    elif found and found != [last]:
        notify(f"{name}: the last column holds no tags. Using column {numbers}.")
    return found[-1] if found else last
