"""Parses JSON, and lists and dicts as Python prints them. Nothing is executed."""

import ast
import json
import re
from typing import Any

from ner_schemes.messages import InputError

MAX_LITERAL = 5_000_000  # characters in one Python literal, whose syntax tree takes some hundred times its size
_SPACE = re.compile(r"\s*")
_OF_PYTHON = re.compile(r"['(]|True|False|None|np\.")
_DECODER = json.JSONDecoder()
_STRING = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\"""")
# NumPy prints an array with no commas, and Python would take ['B-PER' 'O'] for the one tag B-PERO.
_ARRAY_OF_STRINGS = re.compile(r"\['(?:\s+')+\]")
# Python's parser warns of a backslash that escapes nothing, which it keeps, and of a keyword that touches a number.
_ESCAPE = re.compile(r"""\\(?:([\n\\'"abfnrtvxuUN0-3]|[4-7](?![0-7]{2}))|.)""")
_RUN_ON_NUMBER = re.compile(r"\d\.?(?:and|else|for|i[fns]|not|or)")


def parse_values(text: str, name: str) -> tuple[list[Any], list[int]]:
    """Every top-level value, and the line on which it starts.

    >>> parse_values('{"a": null}\\n\\n[(0, 4, "LOC")]', "file")
    ([{'a': None}, [[0, 4, 'LOC']]], [1, 3])
    """
    values: list[Any] = []
    lines = []
    line, counted, end, line_end = 1, 0, 0, 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, start), start
        is_first_on_line = start >= line_end
        line_end = (text.find("\n", start) + 1 or len(text)) if is_first_on_line else line_end
        try:
            value, end = (
                _value_at(text, start, line_end, not values) if is_first_on_line else _DECODER.raw_decode(text, start)
            )
        except json.JSONDecodeError as error:
            _refuse_as_python(text, error, start, line_end if values else len(text), name)
            place = f"{name}, line {error.lineno}, column {error.colno}"
            raise InputError(f"not valid JSON. {error.msg}.", place=place) from None
        except (RecursionError, ValueError) as error:
            fault = "is nested too deeply" if isinstance(error, RecursionError) else "holds a number that is too long"
            raise InputError(f"the JSON {fault}. Correct the record.", place=f"{name}, line {line}") from None
        values.append(value)
        lines.append(line)
    return values, lines


def _refuse_as_python(text: str, fault: json.JSONDecodeError, start: int, end: int, name: str) -> None:
    """Where JSON stops at something of Python's, the fault is where Python stops."""
    if not _OF_PYTHON.match(text, fault.pos) or end - start > MAX_LITERAL:
        return
    try:
        ast.parse(text[start:end], mode="eval")
    except SyntaxError as error:
        line = text.count("\n", 0, start) + (error.lineno or 1)
        problem = f"neither JSON nor a Python literal: {error.msg.partition(' (detected at')[0].rstrip('.?')}."
        raise InputError(problem, place=f"{name}, line {line}, column {error.offset or 1}") from None
    except (ValueError, MemoryError, RecursionError):
        return


def printed_list(text: str) -> Any:
    """The list that a string spells out, or else the string."""
    try:
        values, _ = parse_values(text, "") if text.lstrip().startswith("[") else ([], [])
    except InputError:
        return text
    return values[0] if len(values) == 1 else text


def whole_value(text: str) -> Any:
    """The list or dict that is all of the text. None if there is none, or if a repeated key would lose a value."""
    try:
        return _STRICT_DECODER.decode(text)
    except json.JSONDecodeError:
        return _literal(text, 0, len(text), has_unique_keys=True)
    except (RecursionError, ValueError):
        return None


def _without_loss(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    value = dict(pairs)
    if len(value) < len(pairs) and any(value[key] != each for key, each in pairs):
        raise ValueError("a key has two values")
    return value


_STRICT_DECODER = json.JSONDecoder(object_pairs_hook=_without_loss)


def _value_at(text: str, start: int, line_end: int, may_be_whole: bool) -> tuple[Any, int]:
    """A Python literal fills its line, or the whole file."""
    try:  # on the line alone first, since a failure counts all the lines before it
        value, length = _DECODER.raw_decode(text[start:line_end])
        return value, start + length
    except json.JSONDecodeError:
        if (value := _literal(text, start, line_end)) is not None:
            return value, line_end
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError:
        if may_be_whole and (value := _literal(text, start, len(text))) is not None:
            return value, len(text)
        raise


class _WithoutNumPy(ast.NodeTransformer):
    """NumPy prints a pipeline's scores as np.float32(0.9)."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_scalar = len(node.args) == 1 and re.fullmatch(r"np\.(float\d+|u?int\d+|str_)", ast.unparse(node.func))
        return node.args[0] if is_scalar else node


def _literal(text: str, start: int, end: int, has_unique_keys: bool = False) -> Any:
    """A list or a dict with only what JSON could hold, or None."""
    if end - start > MAX_LITERAL:
        return None
    source = _ESCAPE.sub(lambda escape: escape[0] if escape[1] else f"\\{escape[0]}", text[start:end])
    outline = _STRING.sub("'", source)
    if _ARRAY_OF_STRINGS.search(outline) or _RUN_ON_NUMBER.search(outline):
        return None
    try:
        tree = ast.parse(source, mode="eval")
        value = ast.literal_eval(_WithoutNumPy().visit(tree) if "np." in source else tree)
        for node in ast.walk(tree) if has_unique_keys else ():
            if isinstance(node, ast.Dict) and len({ast.dump(key) for key in node.keys if key}) < len(node.keys):
                _without_loss([(key and ast.dump(key), ast.dump(each)) for key, each in zip(node.keys, node.values)])
        return json.loads(json.dumps(value)) if isinstance(value, list | dict) else None
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return None
