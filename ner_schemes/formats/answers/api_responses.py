"""Takes a model's answer out of what a chat API wraps it in, as OpenAI's and Anthropic's libraries define that."""

import json
from collections.abc import Mapping
from typing import Any

MAX_DEPTH = 20

_ROLES = ("assistant", "user", "system", "developer", "tool", "function")
# Each type of block, with the key of what the model wrote in it.
_TEXTS = {"text": "text", "output_text": "text", "refusal": "refusal"}
_CALLS = {"tool_use": "input", "function_call": "arguments", "custom_tool_call": "input"}
_CALLS |= {"function": "function", "custom": "custom"}
_THOUGHTS = {"thinking": "thinking", "redacted_thinking": "data", "reasoning": "summary"}
BLOCKS = _TEXTS | _CALLS | _THOUGHTS
_ARGUMENTS = ("arguments", "input", "parameters")
# Where rows of batches, HTTP responses, whole responses, choices and conversations hold the next layer.
_LAYERS = ("response", "result", "body", "choices", "output", "message", "messages")
_FAILURES = ("errored", "canceled", "expired")
_SIGNS = frozenset(("role", "finish_reason", "status_code", "error", "object", *_LAYERS))
_TYPES = (*BLOCKS, *_FAILURES)


class UnreadableError(Exception):
    """The answer as a whole cannot be read."""


def is_envelope(value: Any, depth: int = 0) -> bool:
    """Of plain values, in which a null is a missing key."""
    if isinstance(value, list):
        return any(is_envelope(each, depth + 1) for each in value if isinstance(each, dict))
    if not isinstance(value, dict) or depth > MAX_DEPTH:
        return False
    if _SIGNS.isdisjoint(value) and value.get("type") not in _TYPES:  # as for nearly every mention
        return False
    if has_failed(value) or _is_message(value) or _is_choice(value) or _block_type(value):
        return True
    return value.get("object") == "response" or _next_layer(value, depth) is not None


def written_in(envelope: Any) -> str | None:
    """The text and, in code fences, the arguments of tool calls. None for a request that failed.

    >>> written_in([{"role": "user", "content": "Names?"}, {"role": "assistant", "content": "[]"}])
    '[]'
    """
    if isinstance(envelope, str | None):
        return envelope or ""
    if not is_envelope(envelope):
        return _fenced(envelope) if envelope else ""
    if isinstance(envelope, list):
        return _joined(_answering(envelope))
    if has_failed(envelope) or (_is_message(envelope) and envelope["role"] != "assistant"):
        return None
    if _is_message(envelope):
        call = envelope.get("function_call")
        return _joined([*map(envelope.get, ("content", "refusal", "tool_calls")), call and _fenced(arguments_of(call))])
    if kind := _block_type(envelope):
        if kind in _CALLS:
            return _fenced(arguments_of(envelope[_CALLS[kind]]))
        return written_in(envelope[_TEXTS[kind]]) if kind in _TEXTS else ""
    inner = _next_layer(envelope, 0)
    return written_in(envelope.get("text") if inner is None and _is_choice(envelope) else inner)


def has_failed(value: Mapping[str, Any]) -> bool:
    if isinstance(status := value.get("status_code"), int) and status != 200:
        return True
    if value.get("object") == "response" and value.get("status") in ("failed", "cancelled", "queued", "in_progress"):
        return True
    if value.get("type") in _FAILURES and all(each is None for key, each in value.items() if key != "type"):
        return True
    return isinstance(value.get("error"), dict) or bool(value.get("custom_id") and value.get("error"))


def arguments_of(call: Any) -> Any:
    """Of a tool call, which has a name and arguments. Any other value is returned as it is."""
    if not isinstance(call, dict) or not isinstance(call.get("name"), str):
        return call
    keys = [key for key, value in call.items() if value is not None and key not in ("name", "type", "id")]
    is_call = len(keys) == 1 and keys[0] in _ARGUMENTS
    return call[keys[0]] if is_call else call


def _answering(items: list[Any]) -> list[Any]:
    """Of a conversation, the assistant's last message. Of blocks, all but those of tools that the server ran."""
    if all(map(_is_message, items)):
        return [message for message in items if message["role"] == "assistant"][-1:] or items[:1]
    if sum(map(_is_choice, items)) > 1:
        raise UnreadableError  # several samples, of which none is the answer
    return [each for each in items if is_envelope(each) or not _is_servers(each)]


def _joined(parts: list[Any]) -> str | None:
    texts = list(map(written_in, parts))
    return None if None in texts else "".join(map(str, texts))


def _fenced(value: Any) -> str:
    return f"\n```\n{value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)}\n```\n"


def _next_layer(value: dict[str, Any], depth: int) -> Any:
    return next((value[key] for key in _LAYERS if key in value and is_envelope(value[key], depth + 1)), None)


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and value.get("role") in _ROLES and ("content" in value or "tool_calls" in value)


def _is_choice(value: Any) -> bool:
    return isinstance(value, dict) and (value.get("finish_reason") is not None or _is_message(value.get("message")))


def _block_type(value: dict[str, Any]) -> str | None:
    kind = value.get("type")
    return kind if isinstance(kind, str) and kind in BLOCKS and value.get(BLOCKS[kind]) is not None else None


def _is_servers(block: Any) -> bool:
    return isinstance(block, dict) and bool(block.get("id") or block.get("tool_use_id"))
