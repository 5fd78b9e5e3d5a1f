"""Finds the one JSON value, Python literal or tagged copy of the text that is a model's answer.

Most answers are a single value, perhaps in a code fence, so the parser first tries the whole answer. Only if that fails
is the answer searched for values amid prose and for inline tags. Nothing in an answer is executed.
"""

import re
from collections import Counter
from typing import Any, NamedTuple

from ner_schemes.corpus.word_splitting import words_of
from ner_schemes.formats.answers.api_responses import MAX_DEPTH, has_unusable_note
from ner_schemes.formats.answers.inline_tags import TaggedText, parse_inline_tags
from ner_schemes.formats.answers.values import is_part_of_answer, read_values
from ner_schemes.formats.literals import parse_single_value

MAX_ANSWER = 1_000_000  # characters, not counting the model's thinking
MAX_PARTS = 20_000  # brackets and inline tags, each of which takes far longer to read than a character

_START_OF_THINKING = re.compile("<(?:think|thinking|thought|reasoning)>")
_END_OF_THINKING = re.compile("</(?:think|thinking|thought|reasoning)>")
_OPENING_BRACKETS = ("[", "{")
_OPENING_BRACKET = re.compile(r"[\[{]")
# Matches a bracket, comma or colon, and the string that follows it, if one does. A quote opens a string only where a
# value may start, so an apostrophe in prose opens none.
_PUNCTUATION = re.compile(r"""([\[\]{}(,:])(?:(?<![\]}])\s*("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'))?""")
_EMPTY_BRACKETS = re.compile(r"\[\s*\]|\{\s*\}")
_OPENING_FENCE = re.compile(r"```\w*\s*\Z")
_CLOSING_FENCE = re.compile(r"\s*```")
_MAX_FENCE_LENGTH = 80  # with its language and the white space after it


class _ValuesInProse(NamedTuple):
    """Holds the JSON values and Python literals that were found in an answer, and the rest of the answer."""

    values: list[Any]
    prose: str  # all that surrounds the values
    has_unfenced_empty_value: bool  # whether there is a [] or {} that is not alone in a code fence


def parse_answer(answer: str | None, source: str) -> Any:
    """Return the list or dict that an answer consists of, or a `TaggedText`, or None if the answer is unparsed.

    `source` is the text that the model was asked about, or "" if that is not known.

    Examples:
        >>> parse_answer('<think>Hm.</think> See [1]: [["Ann", "PER"]].', "")
        [['Ann', 'PER']]
    """
    if not answer:
        return None
    # Remove a code fence such as ```json ... ```.
    body = answer.strip().strip("`").removeprefix("json").strip()
    if body.startswith(_OPENING_BRACKETS):
        if len(body) > MAX_PARTS and _is_too_large(body):  # the first test only saves time
            return None
        if (value := parse_single_value(body)) is not None:
            # If the source is itself JSON, the answer may be a copy of it with inline tags.
            copy = _parse_tagged_copy(body, source) if source.lstrip().startswith(_OPENING_BRACKETS) else None
            return value if copy is None else copy
    *thinking, reply = _END_OF_THINKING.split(answer)
    if thinking:
        return parse_answer(reply, source)
    is_cut_off_while_thinking = _START_OF_THINKING.search(answer) is not None
    if is_cut_off_while_thinking or has_unusable_note(answer) or _is_too_large(answer):
        return None
    return _parse_tagged_copy(answer.strip(), source) or _search_prose(answer.strip(), source)


def _is_too_large(answer: str) -> bool:
    return len(answer) > MAX_ANSWER or sum(map(answer.count, ("[", "{", "(", "</"))) > MAX_PARTS


def _parse_tagged_copy(answer: str, source: str) -> TaggedText | None:
    """Parse an answer that is the source text with inline tags added. Return None for any other answer."""
    tagged = parse_inline_tags(answer, source) if source and answer else None
    return tagged if tagged is not None and tagged.is_copy_of(source) else None


def _search_prose(answer: str, source: str) -> Any:
    """Find the answer amid prose. It is a JSON value, a Python literal or a text with inline tags.

    If there are several candidates, they must all give the same entities. Otherwise the result is None.
    """
    found = _find_values(answer)
    if found is None:
        return None
    # A flat list of strings, such as the types that were asked for, is skipped. So are inline tags that do not pair up.
    values = [value for value in found.values if not _is_list_of_strings(value)]
    candidates = _combine_parts(values)
    tagged = parse_inline_tags(found.prose, source)
    has_skipped_something = tagged is None or len(values) < len(found.values)
    # If no candidate has any entities, then the skipped part may have been the real answer.
    if has_skipped_something and not any(_count_entities(value, source) for value in candidates):
        return None
    if tagged is not None:
        if found.has_unfenced_empty_value and tagged.text.strip():
            return None  # In "PER: [Ann] ORG: []", the empty list is only a part of the answer.
        if tagged.spans and not tagged.is_truncated_copy_of(source):
            candidates.append(tagged)
    if len(candidates) > 1:
        first, *others = (_count_entities(candidate, source) for candidate in candidates)
        if any(other != first for other in others):
            return None
    return candidates[0] if candidates else None


def _is_list_of_strings(value: Any) -> bool:
    return isinstance(value, list) and set(map(type, value)) == {str}


def _combine_parts(values: list[Any]) -> list[Any]:
    """Merge the values that are single entities or tool calls into one list, because together they are one answer."""
    parts = [value for value in values if is_part_of_answer(value)]
    whole_answers = [value for value in values if not is_part_of_answer(value)]
    return [*whole_answers, parts] if parts else whole_answers


def _count_entities(candidate: Any, source: str) -> Counter[Any] | None:
    """Count how often a value or a tagged text names each entity. Return None if it cannot be read."""
    entities = read_values([candidate.entities() if isinstance(candidate, TaggedText) else candidate], [source])
    return None if entities.is_unparsed[0] else Counter(zip(map(words_of, entities.texts), entities.types))


def _find_values(answer: str) -> _ValuesInProse | None:
    """Parse each outermost pair of brackets. Return None if a bracket never closes or a value is invalid.

    Brackets with no string in them, such as the footnote [1], are prose.
    """
    values, prose = [], []
    has_unfenced_empty_value = False
    end = 0  # where the last pair of brackets ended
    end_of_value = 0  # where the last pair that was a value, and not prose, ended
    while bracket := _OPENING_BRACKET.search(answer, end):
        start = bracket.start()
        if (closed := _find_closing_bracket(answer, start)) is None:
            return None
        end, has_strings = closed
        if not has_strings and not _EMPTY_BRACKETS.fullmatch(answer, start, end):
            continue
        if (value := parse_single_value(answer[start:end])) is None:
            return None
        values.append(value)
        prose.append(answer[end_of_value:start])
        end_of_value = end
        if not has_strings:  # the value is [] or {}
            is_fenced = _OPENING_FENCE.search(prose[-1][-_MAX_FENCE_LENGTH:]) and _CLOSING_FENCE.match(answer, end)
            has_unfenced_empty_value = has_unfenced_empty_value or not is_fenced
    return _ValuesInProse(values, "".join(prose) + answer[end_of_value:], has_unfenced_empty_value)


def _find_closing_bracket(answer: str, start: int) -> tuple[int, bool] | None:
    """Find the bracket that closes the one at `start`. Return the offset after it, and whether a string is inside.

    Return None if the bracket never closes, or if brackets are nested too deeply.
    """
    depth, has_strings = 0, False
    for match in _PUNCTUATION.finditer(answer, start):
        punctuation, string = match.groups()
        has_strings = has_strings or string is not None
        if punctuation in "[{":
            depth += 1
        elif punctuation in "]}":
            depth -= 1
        if depth == 0:
            return match.end(), has_strings
        if depth > MAX_DEPTH:
            break
    return None
