"""Cuts a long item into short passages around its errors, and chooses the entities that each passage shows."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from operator import attrgetter
from typing import Any, NamedTuple

from ner_schemes.analysis.entity_rows import ItemContent, as_text
from ner_schemes.result_types import Highlight, PassageLine

# An item that is longer than this is shown as passages of about this size.
_PASSAGE_TOKENS = 80
_PASSAGE_CHARACTERS = 500
_LONGEST_WORD = 100  # characters; a longer run without a space is taken to be in a script that has no spaces
_MAX_HIGHLIGHTS = 200  # in one line of one passage
_START = attrgetter("start")
# Two neighbouring rows are merged only if they agree in every field whose name has one of these endings.
_LABEL_FIELDS = ("change", "kind", "type", "given_by", "score")


class Caption(NamedTuple):
    """Describes one error, change, leak or disagreement, for the text below a passage."""

    position: int | None  # the entity's start; with None, the caption goes below the item's first passage
    description: str


class HighlightedItem:
    """Holds one item's text or tokens, and the entities that each line of its passages shows.

    Args:
        content: The text or the tokens, whichever the offsets count. It is empty if they are not known.
        lines: For each line of a passage, its name (such as "Reference") and all its entities in the item.
        joins_neighbours: Whether to show neighbouring entities with the same label as one entity. Token mode needs
            this, because there each token is a separate entity.
    """

    def __init__(
        self, content: ItemContent, lines: Sequence[tuple[str, Sequence[Highlight]]], joins_neighbours: bool = False
    ) -> None:
        self.content = content
        self._lines: list[tuple[str, list[Any], list[Highlight]]] = []
        for name, highlights in lines:
            located = [each for each in highlights if each.start is not None]
            unlocated = [each for each in highlights if each.start is None] if len(located) < len(highlights) else []
            if len(located) > 1:
                located.sort(key=_outermost_first)
            if joins_neighbours:
                located = sorted(_join_neighbours(located, content), key=_outermost_first)
            self._lines.append((name, located, unlocated))
        self._length = len(content)
        if not self._length:  # The text is not known, so the item ends where its last entity ends.
            _, furthest_ends = self._starts_and_furthest_ends
            self._length = max(furthest_ends, default=1)

    @cached_property
    def _starts_and_furthest_ends(self) -> tuple[list[int], list[int]]:
        """The sorted starts of all entities, and the running maximum of their ends.

        The entities 0:9, 2:4 and 12:13 give the starts [0, 2, 12] and the furthest ends [9, 9, 13].
        """
        entities = sorted((each for _, located, _ in self._lines for each in located), key=_START)
        return [each.start for each in entities], list(accumulate((each.end for each in entities), max))

    def cut(self, captions: Sequence[Caption]) -> Iterator[tuple[int, int, list[str]]]:
        """Yield the start, the end and the captions of each passage, in the order of the captions.

        A caption whose position is outside the current passage starts a new passage. A passage never splits a word or
        an entity.
        """
        size = _PASSAGE_CHARACTERS if self.content and isinstance(self.content, str) else _PASSAGE_TOKENS
        if self._length <= size:
            yield 0, self._length, [caption.description for caption in captions]
            return
        context = size // 4  # how much text to show at least, before and after a caption's position
        start = end = 0
        descriptions: list[str] = []
        for caption in captions:
            position = caption.position or 0
            if not start <= position < end:
                if descriptions:
                    yield start, end, descriptions
                earliest = end if position >= end else 0  # In reading order, two passages never overlap.
                start = self._position_to_cut(position - context, limit=earliest, step=-1)
                end = self._position_to_cut(max(start + size, position + context), limit=self._length, step=1)
                descriptions = []
            descriptions.append(caption.description)
        yield start, end, descriptions

    def _position_to_cut(self, position: int, limit: int, step: int) -> int:
        """Move forwards (step 1) or backwards (-1) to a position inside no word or entity, but not past `limit`."""
        starts, furthest_ends = self._starts_and_furthest_ends
        while (limit - position) * step > 0:  # until the limit is reached, in either direction
            position = _word_boundary(self.content, position, step)
            started_count = bisect_left(starts, position)  # how many entities start before the position
            is_inside_entity = started_count > 0 and furthest_ends[started_count - 1] > position
            if not is_inside_entity:
                break
            # Jump to the last end, or to the first start, of the entities that contain the position.
            position = furthest_ends[started_count - 1] if step > 0 else starts[bisect_right(furthest_ends, position)]
        return min(position, limit) if step > 0 else max(position, limit)

    def lines(self, start: int, end: int) -> list[PassageLine]:
        """Return the lines of the passage that runs from `start` to `end`."""
        lines = []
        for name, located, unlocated in self._lines:
            inside = located[bisect_left(located, start, key=_START) : bisect_left(located, end, key=_START)]
            inline, listed = self._separate_inline(inside[:_MAX_HIGHLIGHTS], end)
            omitted = len(inside[_MAX_HIGHLIGHTS:])
            if unlocated and start == 0:  # Entities with no position are listed in the item's first passage.
                listed += unlocated[:_MAX_HIGHLIGHTS]
                omitted += len(unlocated[_MAX_HIGHLIGHTS:])
            lines.append(PassageLine(name, inline, listed, omitted))
        return lines

    def _separate_inline(self, highlights: Sequence[Any], end: int) -> tuple[list[Highlight], list[Highlight]]:
        """Return the entities that can be drawn in the text, and the entities that must be listed after the text.

        An entity is listed if it has gaps, if it crosses the boundary of another entity, or if the text is unknown.
        """
        inline, listed = [], []
        enclosing_ends = [end]  # a stack: the end of the passage, and the ends of the entities that are still open
        for highlight in highlights:
            if not highlight.text:
                text = as_text(self.content[highlight.start : highlight.end])
                highlight = highlight._replace(text=text or f"{highlight.start}:{highlight.end}")
            while enclosing_ends[-1] <= highlight.start:
                enclosing_ends.pop()
            is_nested = highlight.start < highlight.end <= enclosing_ends[-1]
            if self.content and is_nested and not highlight.has_gaps:
                inline.append(highlight)
                enclosing_ends.append(highlight.end)
            else:
                listed.append(highlight)
        return inline, listed


def _outermost_first(highlight: Any) -> tuple[int, int]:
    return highlight.start, -highlight.end


def _word_boundary(content: ItemContent, position: int, step: int) -> int:
    """Return the nearest start of a word in the direction of `step`. Among tokens, every position is one."""
    if isinstance(content, str) and content:
        for candidate in range(position, position + step * _LONGEST_WORD, step):
            if not 0 < candidate < len(content) or content[candidate - 1].isspace():
                return candidate
    return position


def _join_neighbours(highlights: Sequence[Any], content: ItemContent) -> list[Highlight]:
    """Merge sorted highlights that have the same label and that touch or have only white space between them."""
    runs_by_label: dict[tuple[str, str], list[Any]] = {}
    for highlight in highlights:
        runs = runs_by_label.setdefault((highlight.type, highlight.problem), [])
        if runs and _are_neighbours(runs[-1].end, highlight.start, content):
            runs[-1] = runs[-1]._replace(end=highlight.end, text=None)
        else:
            runs.append(highlight)
    return [run for runs in runs_by_label.values() for run in runs]


def join_neighbouring_rows(rows: Sequence[Any], content: ItemContent) -> list[Any]:
    """Merge one item's neighbouring rows that have the same label. Token mode needs this: it has a row per position.

    For example, the four rows that say "O", "s", "l" and "o" were missed become one row that says "Oslo" was missed.
    """
    joined: list[Any] = []
    latest_by_label: dict[object, int] = {}  # an index into `joined`
    for row in rows:
        fields = row._asdict()
        # Each entity of a row has a prefix in its field names: "reference_" and "prediction_" in an error, or else "".
        prefixes = [
            name.removesuffix("start") for name in fields if name.endswith("start") and fields[name] is not None
        ]
        label = tuple(value for name, value in fields.items() if name.endswith(_LABEL_FIELDS))
        index = latest_by_label.get(label)
        run = {} if index is None else joined[index]._asdict()  # the fields of the last merged row with this label
        may_merge = bool(run and prefixes)
        if index is not None and may_merge and all(_continues(run, fields, prefix, content) for prefix in prefixes):
            for prefix in prefixes:
                run[f"{prefix}end"] = fields[f"{prefix}end"]
                run[f"{prefix}text"] = as_text(content[run[f"{prefix}start"] : run[f"{prefix}end"]]) or None
            joined[index] = type(row)(**run)
        else:
            latest_by_label[label] = len(joined)
            joined.append(row)
    return joined


def _continues(run: Mapping[str, Any], row: Mapping[str, Any], prefix: str, content: ItemContent) -> bool:
    """Tell whether the entity of `row` directly follows the entity of `run`. `prefix` selects the entity's fields."""
    end, start = run[f"{prefix}end"], row[f"{prefix}start"]
    return end is not None and end <= start and _are_neighbours(end, start, content)


def _are_neighbours(end: int, start: int, content: ItemContent) -> bool:
    """Tell whether nothing but white space lies between the end of one entity and the start of the next."""
    return end >= start or as_text(content[end:start]).isspace()
