"""Takes a model's answer out of the response of an API or a library.

`_LAYOUTS` has a row for each kind of object that OpenAI, Anthropic, Gemini, Ollama, Bedrock's Converse, LangChain and
transformers' text-generation pipeline return. None of those packages is imported: their objects are converted to plain
dicts and lists first. A key whose value is None counts as missing.
"""

import json
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

from ner_schemes.arrays import flatten
from ner_schemes.corpus.span_keys import ANY_TYPE_KEYS
from ner_schemes.formats.literals import parse_single_value

MAX_DEPTH = 20  # how deeply the lists, dicts or inline tags of one answer may be nested


class _ObjectLayout(NamedTuple):
    """Describes one kind of object in a response. A path is a key, or several keys joined by dots."""

    # How to recognise the object. For each key: the type of its value, or a tuple of the values that it may have.
    required: Mapping[str, Any]
    any_of: tuple[str, ...] = ()  # If this is not empty, the object must also have one of these keys. It may hold None.

    # What to take from the object. An object with neither content nor arguments, such as thinking, is skipped.
    content: tuple[str, ...] = ()  # the paths of text, or of further objects
    arguments: str = ""  # the path of a tool call's arguments
    stop_reason: tuple[str, ...] = ()  # the paths that may say why the model stopped
    # the paths that hold something only if the answer is unusable, such as a refusal
    failure_paths: tuple[str, ...] = ()

    speaker: str = ""  # for a message: the key that says who wrote it
    # whether several of these objects in a list are alternative answers, and not parts of one
    is_alternative: bool = False


_ASSISTANT = ("assistant", "model", "ai", "AIMessageChunk")
_USER = ("user", "human")
_SPEAKERS = (*_ASSISTANT, *_USER, "system", "developer", "tool", "function")
_MESSAGE_CONTENT = ("content", "parts", "tool_calls", "function_call")
_LANGCHAIN_STOP_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")

# The first row that fits an object describes it. Gemini's package writes snake_case and its REST API camelCase.
_LAYOUTS = (
    # Messages. The first row is a draft of OpenAI's Responses API, and the second is shared by most APIs.
    _ObjectLayout({"role": _ASSISTANT, "phase": ("commentary",)}),
    _ObjectLayout(
        {"role": _SPEAKERS},
        any_of=(*_MESSAGE_CONTENT, "refusal"),
        content=_MESSAGE_CONTENT,
        stop_reason=("stop_reason", "status"),
        failure_paths=("refusal",),
        speaker="role",
    ),
    _ObjectLayout(  # LangChain
        {"type": _SPEAKERS},
        any_of=("response_metadata", "additional_kwargs"),
        content=("content", "tool_calls"),
        stop_reason=tuple(f"response_metadata.{key}" for key in _LANGCHAIN_STOP_KEYS),
        failure_paths=("invalid_tool_calls", "additional_kwargs.refusal"),
        speaker="type",
    ),
    # OpenAI
    _ObjectLayout({"object": ("response",)}, content=("output",), stop_reason=("incomplete_details.reason", "status")),
    _ObjectLayout({"type": ("output_text", "text"), "text": str}, content=("text",)),  # also Anthropic and LangChain
    _ObjectLayout({"type": ("refusal",), "refusal": str}, content=("refusal",), failure_paths=("refusal",)),
    _ObjectLayout({"type": ("reasoning",)}, any_of=("summary", "reasoning")),  # also LangChain
    _ObjectLayout({"type": ("function_call",), "arguments": str}, arguments="arguments", stop_reason=("status",)),
    _ObjectLayout({"type": ("custom_tool_call",), "input": str}, arguments="input"),
    _ObjectLayout({"type": ("custom",), "custom": dict}, arguments="custom.input"),
    _ObjectLayout({"function": dict}, arguments="function.arguments"),  # also Ollama and transformers
    # OpenAI's choices and Gemini's candidates
    _ObjectLayout(
        {"finish_reason": str},
        content=("message", "content", "text"),
        stop_reason=("finish_reason",),
        is_alternative=True,
    ),
    _ObjectLayout({"finishReason": str}, content=("content",), stop_reason=("finishReason",), is_alternative=True),
    # Anthropic
    _ObjectLayout({"type": ("tool_use",), "input": object}, arguments="input"),
    _ObjectLayout({"type": ("thinking",), "thinking": str}),
    _ObjectLayout({"type": ("redacted_thinking",), "data": str}),
    # Gemini
    _ObjectLayout({"prompt_feedback": dict}, content=("candidates",), stop_reason=("prompt_feedback.block_reason",)),
    _ObjectLayout({"promptFeedback": dict}, content=("candidates",), stop_reason=("promptFeedback.blockReason",)),
    _ObjectLayout({"function_call": dict}, arguments="function_call.args"),
    _ObjectLayout({"functionCall": dict}, arguments="functionCall.args"),
    _ObjectLayout({"thought": (True,)}),
    # Ollama
    _ObjectLayout(
        {"done": (True,)}, any_of=("message", "response"), content=("message", "response"), stop_reason=("done_reason",)
    ),
    _ObjectLayout(
        {"done": (False,)}, any_of=("message", "response"), content=("message", "response"), stop_reason=("done",)
    ),
    # Bedrock's Converse
    _ObjectLayout({"stopReason": str}, content=("output",), stop_reason=("stopReason",)),
    _ObjectLayout({"toolUse": dict}, arguments="toolUse.input"),
    _ObjectLayout({"citationsContent": dict}, content=("citationsContent.content",)),
    _ObjectLayout({"reasoningContent": dict}),
    # LangChain
    _ObjectLayout({"type": ("tool_call",), "args": dict}, arguments="args"),
    # transformers' text-generation pipeline
    _ObjectLayout({"generated_text": object}, content=("generated_text",), is_alternative=True),
)
# These layouts are so simple that they are recognised only inside a response.
_INNER_LAYOUTS = (
    _ObjectLayout({"name": str, "arguments": str}, arguments="arguments"),  # OpenAI's old function call
    _ObjectLayout({"text": str}, content=("text",)),  # a text block of Gemini or Bedrock
    # The records of tools that the server ran itself
    *(_ObjectLayout({key: str}) for key in ("id", "tool_use_id")),
    *(_ObjectLayout({key: dict}) for key in ("executable_code", "code_execution_result")),
    *(_ObjectLayout({key: dict}) for key in ("executableCode", "codeExecutionResult")),
)
# Any other dict is a response if one of these keys holds a response. An example is a row of a batch.
_OUTER_KEYS = ("response", "result", "body", "choices", "candidates", "output", "message", "messages", "raw", "data")

_TOOL_STOP_REASONS = ("tool_calls", "tool_use", "function_call")
# Every other stop reason means that the answer was cut off, filtered or refused. They are compared in lower case.
_NORMAL_STOP_REASONS = frozenset(
    ("stop", "stop_sequence", "end_turn", "eos", "eos_token", "complete", "completed", "", *_TOOL_STOP_REASONS)
)
_FAILED_STATUSES = ("failed", "cancelled", "queued", "in_progress")
_FAILED_RESULT_TYPES = ("errored", "canceled", "expired")

# For a quick first test: a response has a "type" that is in RESPONSE_TYPES, or a key that is in RESPONSE_KEYS.
RESPONSE_TYPES = frozenset([*_FAILED_RESULT_TYPES, *flatten(layout.required.get("type", ()) for layout in _LAYOUTS)])
RESPONSE_KEYS = frozenset(
    ["error", "status_code", *_OUTER_KEYS]
    + [next(iter(layout.required)) for layout in _LAYOUTS if "type" not in layout.required]
)

_UNUSABLE_NOTE = re.compile(r"\[unusable response: [^\n]*\]")


def is_api_response(value: Any, depth: int = 0) -> bool:
    """Tell whether a plain value is an API response or a part of one, such as a message or a list of blocks."""
    if isinstance(value, list):
        return any(is_api_response(element, depth + 1) for element in value if isinstance(element, dict))
    if not isinstance(value, dict) or depth > MAX_DEPTH:
        return False
    if RESPONSE_KEYS.isdisjoint(value) and not _has_response_type(value):
        return False
    return has_failed(value) or _find_layout(value, depth=depth) is not None


def may_hold_responses(dicts: Sequence[dict[str, Any]]) -> bool:
    """Tell whether `is_api_response` could be true for any of many dicts. This is much faster than asking for each."""
    keys: set[str] = set().union(*dicts)
    if not RESPONSE_KEYS.isdisjoint(keys):
        return True
    return "type" in keys and not RESPONSE_TYPES.isdisjoint(map(str, map(dict.get, dicts, repeat("type"))))


def has_failed(response: Mapping[str, Any]) -> bool:
    """Tell whether a response, or a row of a batch, says that the request failed and the model never answered."""
    status_code, error = response.get("status_code"), response.get("error")
    has_http_error = isinstance(status_code, int) and status_code != 200
    has_failed_status = response.get("object") == "response" and response.get("status") in _FAILED_STATUSES
    # Anthropic's batches write {"type": "errored"}. With other keys, the dict may be an entity of that type.
    is_failed_result = response.get("type") in _FAILED_RESULT_TYPES and all(
        value is None for key, value in response.items() if key != "type"
    )
    is_batch_row = bool(response.get("custom_id"))  # elsewhere, an "error" string may be the user's own data
    has_error = isinstance(error, dict) or (is_batch_row and bool(error))
    return has_http_error or has_failed_status or is_failed_result or has_error


def extract_answer(response: Any) -> str | None:
    """Return what the model wrote in a response, or None if it gave no answer.

    The arguments of tool calls follow the text, in a code fence. If the response was cut off, filtered or refused, the
    answer ends with a note that says so. The note keeps the answer unparsed, even after it is saved and read again.

    Examples:
        >>> extract_answer([{"role": "user", "content": "Names?"}, {"role": "assistant", "content": "[]"}])
        '[]'
        >>> print(extract_answer({"role": "assistant", "content": "[]", "stop_reason": "max_tokens"}))
        []
        [unusable response: max_tokens]
    """
    parts = _AnswerParts()
    parts.collect(response)
    if parts.is_unanswered:
        return None
    answer = "".join(parts.texts) + _write_tool_calls(parts.tool_arguments)
    return add_unusable_note(answer, parts.reasons_unusable[0]) if parts.reasons_unusable else answer


def find_fault(value: Any, key: str) -> str | None:
    """Return why the answer under one key of a response is unusable, such as "max_tokens", or None if it is usable."""
    layout = _find_layout(value) if isinstance(value, dict) else None
    if layout is None:
        return None
    if layout.speaker and key not in layout.content:  # A message's stop reason applies only to the message's content.
        return None
    return _read_failure_reason(value, layout)


def add_unusable_note(answer: str, reason: str) -> str:
    """End an answer with a line that says why it must not be read."""
    return f"{answer}\n[unusable response: {' '.join(reason.split())}]"


def has_unusable_note(answer: str) -> bool:
    """Tell whether an answer ends with the line that `add_unusable_note` writes."""
    return _UNUSABLE_NOTE.fullmatch(answer.rpartition("\n")[2]) is not None


class _AnswerParts:
    """Collects the parts of the answer from all the objects of one response."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.tool_arguments: list[Any] = []
        self.reasons_unusable: list[str] = []
        self.is_unanswered = False

    def collect(self, value: Any) -> None:
        """Add the text and the tool calls that a value holds. A value of no known layout is added as JSON."""
        if value is None or value == [] or value == {}:
            return
        if isinstance(value, str):
            self.texts.append(value)
        elif isinstance(value, dict) and has_failed(value):
            self.is_unanswered = True
        elif isinstance(value, dict) and (layout := _find_layout(value, is_inside=True)):
            self._collect_object(value, layout)
        elif isinstance(value, list) and any(map(_is_content, value)):
            self._collect_list(value)
        else:
            self.texts.append(_write_fenced(value))

    def _collect_object(self, value: dict[str, Any], layout: _ObjectLayout) -> None:
        """Add what one object holds. A message that the assistant did not write means that there is no answer."""
        if layout.speaker and value[layout.speaker] not in _ASSISTANT:
            self.is_unanswered = True
            return
        if reason := _read_failure_reason(value, layout):
            self.reasons_unusable.append(reason)
        if layout.arguments:
            self.tool_arguments.append(_get_path(value, layout.arguments))
        earlier_calls = len(self.tool_arguments)
        for path in layout.content:
            if path == "tool_calls" and value.get(path):  # LangChain repeats here the tool calls of "content"
                del self.tool_arguments[earlier_calls:]
            self.collect(_get_path(value, path))
        if isinstance(value.get("refusal"), str) and layout.speaker:
            self.texts.append(value["refusal"])

    def _collect_list(self, elements: list[Any]) -> None:
        """Add the text and the tool calls of a list, which is either the parts of one message or a conversation.

        The parts of a message, such as {"type": "text", "text": "Hi"}, are all added. From a conversation, only the
        last reply after the user's last message is added. A list of several alternative answers, such as OpenAI's
        "choices" with n=2, makes the response unusable.
        """
        layouts = [_find_layout(element) if isinstance(element, dict) else None for element in elements]
        if (alternative_count := sum(layout.is_alternative for layout in layouts if layout)) > 1:
            self.reasons_unusable.append(f"it has {alternative_count} alternative answers, so pass only one of them")
        speakers = [
            element[layout.speaker] if layout and layout.speaker else None for element, layout in zip(elements, layouts)
        ]
        after_last_user_message = max(
            (index + 1 for index, speaker in enumerate(speakers) if speaker in _USER), default=0
        )
        last_reply = max((index for index, speaker in enumerate(speakers) if speaker in _ASSISTANT), default=None)
        reply = [
            elements[index]
            for index in range(after_last_user_message, len(elements))
            if speakers[index] is None or index == last_reply  # a part of a message has no speaker
        ]
        if not reply:
            self.is_unanswered = True
        for element in reply:
            self.collect(element)


def _find_layout(value: dict[str, Any], is_inside: bool = False, depth: int = 0) -> _ObjectLayout | None:
    """Return the layout of a dict, or None. `is_inside` says that the dict is known to be inside a response."""
    for layout in _list_possible_layouts(tuple(value)):
        if _fits(value, layout):
            return layout
    # A wrapper such as {"response": ...} gets a layout whose only content is the response inside it.
    for key in _OUTER_KEYS:
        if key in value and is_api_response(value[key], depth + 1):
            return _ObjectLayout(required={}, content=(key,))
    # A message may hold parsed output. An entity such as {"text": "Ann", "label": "PER"} is not a text block.
    is_entity = "text" in value and any(value.get(key) for key in ANY_TYPE_KEYS)
    if is_inside and not is_entity:
        return next((layout for layout in _INNER_LAYOUTS if _fits(value, layout)), None)
    return None


@lru_cache(maxsize=256)
def _list_possible_layouts(keys: tuple[str, ...]) -> list[_ObjectLayout]:
    """List the layouts whose required keys are all among these keys."""
    return [layout for layout in _LAYOUTS if all(key in keys for key in layout.required)]


def _fits(value: dict[str, Any], layout: _ObjectLayout) -> bool:
    """Tell whether a dict has the keys and the values that a layout requires."""
    for key, allowed in layout.required.items():
        found = value.get(key)
        is_allowed = found in allowed if isinstance(allowed, tuple) else isinstance(found, allowed)
        if found is None or not is_allowed:
            return False
    return not layout.any_of or any(key in value for key in layout.any_of)


def _read_failure_reason(value: dict[str, Any], layout: _ObjectLayout) -> str | None:
    """Return why an object's answer is unusable, or None if it is usable.

    The reason is an abnormal stop reason, such as "max_tokens", or else the name of a key such as "refusal".
    """
    for path in layout.stop_reason:
        reason = _get_path(value, path)
        if reason is not None and str(reason).lower() not in _NORMAL_STOP_REASONS:
            return reason if isinstance(reason, str) else f"{path} is {reason}"
    return next((path.rpartition(".")[2] for path in layout.failure_paths if _get_path(value, path)), None)


def _has_response_type(value: dict[str, Any]) -> bool:
    return isinstance(value.get("type"), str) and value["type"] in RESPONSE_TYPES


def _is_content(element: Any) -> bool:
    """Tell whether an element of a list inside a response is text or an object of a known layout."""
    return isinstance(element, str) or (isinstance(element, dict) and _find_layout(element, is_inside=True) is not None)


def _get_path(value: Any, path: str) -> Any:
    """Return the value at a path such as "function.arguments", or None if the path does not exist."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _write_tool_calls(arguments: list[Any]) -> str:
    """Write the arguments of tool calls in a code fence. Parallel calls are merged into one list of entities.

    If several calls cannot be merged, the answer is marked as unusable.
    """
    values = [parse_single_value(each.strip()) if isinstance(each, str) else each for each in arguments]
    if len(values) > 1 and all(isinstance(value, list | dict) for value in values):
        return _write_fenced(flatten(value if isinstance(value, list) else [value] for value in values))
    fenced_arguments = "".join(map(_write_fenced, arguments))
    return (
        add_unusable_note(fenced_arguments, "a tool call has invalid arguments")
        if len(values) > 1
        else fenced_arguments
    )


def _write_fenced(value: Any) -> str:
    """Write a value in a Markdown code fence. A value that is not a string is written as JSON."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return f"\n```\n{text}\n```\n"
