"""Turns the raw answers of a language model into a corpus of predictions."""

import json
from collections.abc import Sequence
from types import NoneType
from typing import Any

import numpy as np

from ner_schemes.arrays import flatten
from ner_schemes.corpus.containers import Texts, read_as_list
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.span_reading import text_only_table
from ner_schemes.corpus.status import Status
from ner_schemes.corpus.values import as_plain
from ner_schemes.formats.answers.api_responses import extract_answer, is_api_response
from ner_schemes.formats.answers.inline_tags import TaggedText
from ner_schemes.formats.answers.parsing import MAX_ANSWER, parse_answer
from ner_schemes.formats.answers.values import Entities, read_values
from ner_schemes.formats.literals import parse_single_value
from ner_schemes.messages import InputError, quoted

# Small batches are faster, because their parsed values are freed before Python's garbage collector scans them.
_ANSWERS_AT_ONCE = 256
_WHAT_TO_PASS = (
    'For each item, pass the string that the model wrote, the response of its API, or parsed output such as [{"text": '
    '"Oslo", "label": "LOC"}].'
)


def read_answers(answers: Any, texts: Texts | None = None) -> Corpus:
    """Read the raw answers of a language model (LLM), so that you can pass them as `predictions`.

    An answer is JSON or a Python literal, which may be in a code fence or amid prose. It holds a list of objects such
    as `{"text": "Ann", "label": "PER"}`, a list of pairs such as `["Ann", "PER"]`, or a dict of lists such as
    `{"PER": ["Ann"]}`. These may stand under a key such as `entities`. An answer can also be a copy of the text with
    inline tags, as in `<PER>Ann</PER> left`. Thinking is skipped, offsets are ignored, and nothing is executed.

    An answer is read completely or not at all. If any part of it is not understood, the answer is unparsed and
    predicts nothing. A response whose stop reason says that it was cut off, filtered or refused is unparsed too.

    Args:
        answers: One answer for each item, in any of these forms.

            - The string that the model wrote.
            - A response, message or list of content blocks from OpenAI, Anthropic, Gemini, Ollama, Bedrock's Converse
              or LangChain, or a row of a batch. It may be the package's object, a dict or a JSON string. The entities
              of parallel tool calls add up.
            - The output of transformers' text-generation pipeline. If your prompt is a string, call the pipeline with
              `return_full_text=False`, or the examples in the prompt are read as part of the answer.
            - A conversation. Its answer is the assistant's last message after the user's last message.
            - Parsed output: a pydantic object, a dataclass, a dict or a list.
            - None. This counts as `unanswered`, as do a failed request and a conversation that ends on the user's turn.
        texts: The text of each item. It is needed to read `{"Ann": "PER"}`, and to recognise a copy of the text that
            has no tags or is cut off. If you leave it out, the answers are read again when they are scored.

    Returns:
        A `Corpus` of text-only entities. Its `unparsed` maps the index of each unparsed answer to that answer.

    Raises:
        InputError: If `texts` has another length, if an answer is an object that JSON cannot hold, or if no answer can
            be read and none is a string or an API response. The content of a string never causes an error.

    Examples:
        >>> corpus = read_answers(['Sure: {"LOC": ["Oslo"]}', '{"LOC": ["Ber'])
        >>> corpus[0], corpus.unparsed
        ([{'text': 'Oslo', 'label': 'LOC'}], {1: '{"LOC": ["Ber'})

    See Also:
        `score` scores the corpus. `score_each` takes raw answers directly, and gives each one a score.
    """
    answer_list = read_as_list(answers, "answers")
    corpus = with_answers(Corpus([[]] * len(answer_list), texts), convert_to_strings(answer_list))
    _check_some_answer_is_usable(answer_list, corpus)
    return corpus


def convert_to_strings(answers: Sequence[Any]) -> Sequence[str | None]:
    """Return what the model wrote for each item, or None where it gave no answer. Parsed output becomes JSON."""
    if set(map(type, answers)) <= {str, NoneType}:
        return answers
    return [_convert_to_string(answer, index) for index, answer in enumerate(answers)]


def with_answers(corpus: Corpus, answers: Sequence[str | None]) -> Corpus:
    """Return a copy of the corpus whose annotations are the entities in the answers. There is one answer per item."""
    texts = corpus.plain_texts or ("",) * len(answers)
    answers, entities = read_entities(answers, texts)
    is_unanswered = np.zeros(len(answers), bool)
    unparsed: list[str | None] = [None] * len(answers)
    for index in entities.is_unparsed.nonzero()[0].tolist():
        unparsed[index] = answers[index]
        is_unanswered[index] = answers[index] is None
    return corpus.replaced(
        annotations=text_only_table(entities.lengths, entities.texts, entities.types, entities.scores),
        answers=tuple(zip(answers, texts)),
        unparsed_answers=tuple(unparsed),
    ).with_status(Status.UNANSWERED, is_unanswered)


def read_entities(answers: Sequence[str | None], texts: Sequence[str]) -> tuple[Sequence[str | None], Entities]:
    """Read the entities of all answers, and return (answers, entities).

    A string may be a whole API response that was saved as JSON. In the returned answers, it is replaced by what the
    model wrote. Such a string is always unparsed at first, so only the unparsed answers are checked and read again.
    """
    entities = _read_strings(answers, texts)
    extracted = list(answers)
    for index in entities.is_unparsed.nonzero()[0].tolist():
        extracted[index] = _extract_from_saved_response(answers[index])
    if extracted == list(answers):
        return answers, entities
    return extracted, _read_strings(extracted, texts)


def _read_strings(answers: Sequence[str | None], texts: Sequence[str]) -> Entities:
    """Parse each answer to one value, and read the entities of many such values at a time."""
    batches = []
    for start in range(0, max(1, len(answers)), _ANSWERS_AT_ONCE):  # one batch even if there are no answers
        sources = texts[start : start + _ANSWERS_AT_ONCE]
        values = list(map(parse_answer, answers[start : start + _ANSWERS_AT_ONCE], sources))
        if TaggedText in set(map(type, values)):
            values = [value.entities() if isinstance(value, TaggedText) else value for value in values]
        batches.append(read_values(values, sources))
    if len(batches) == 1:
        return batches[0]
    lengths, is_unparsed, *columns = zip(*batches)
    return Entities(np.concatenate(lengths), np.concatenate(is_unparsed), *map(flatten, columns))


def _extract_from_saved_response(answer: str | None) -> str | None:
    """If a string is an API response written as JSON or a Python literal, return its answer. Otherwise keep it."""
    if answer is None or len(answer) > MAX_ANSWER:
        return answer
    if not answer.lstrip("[ \t\r\n").startswith("{"):  # a response is an object or a list of objects
        return answer
    value = parse_single_value(answer.strip())
    try:
        return extract_answer(value) if is_api_response(value) else answer
    except RecursionError:
        return answer


def _convert_to_string(answer: Any, index: int) -> str | None:
    """Convert one answer. NaN, which pandas uses for a missing value, is no answer."""
    if isinstance(answer, str):
        return str(answer)
    if answer is None or (isinstance(answer, float) and np.isnan(answer)):
        return None
    try:
        value = as_plain(answer)
        return extract_answer(value) if is_api_response(value) else json.dumps(value, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        raise InputError(
            f"{quoted(answer)} is not an answer. {_WHAT_TO_PASS}", side="answers", sentence=index
        ) from None


def _check_some_answer_is_usable(given: list[Any], corpus: Corpus) -> None:
    """Raise an error if no answer could be read, and no answer is a string or an API response.

    The caller has then probably passed the wrong objects, so the model should not get a score of 0.
    """
    if any(isinstance(answer, str) for answer in given):
        return
    assert corpus.is_unanswered is not None
    unparsed = corpus.unparsed
    was_any_read = len(unparsed) + corpus.is_unanswered.sum() < len(given)
    if was_any_read or not unparsed:
        return
    if any(is_api_response(as_plain(given[index])) for index in unparsed):
        return
    example = given[min(unparsed)]
    problem = f"None of the answers can be read, and none is a string. The first is {quoted(example)}. {_WHAT_TO_PASS}"
    is_dict_of_strings = isinstance(example, dict) and set(map(type, example.values())) == {str}
    if is_dict_of_strings and not corpus.has_text:
        problem += ' To read a dict such as {"Oslo": "LOC"}, also pass the texts.'
    raise InputError(problem)
