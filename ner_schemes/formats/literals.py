"""Parses JSON, and lists and dicts as Python prints them. Nothing is executed."""

import ast
import json
import re
from typing import Any

from ner_schemes.messages import InputError, quoted

MAX_LITERAL = 5_000_000  # characters in one Python literal, whose syntax tree is hundreds of times as large

_SPACE = re.compile(r"\s*")
_PYTHON_SYNTAX = re.compile(r"['(]|True|False|None|np\.")  # what Python prints and JSON does not allow
_STRING = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\"""")
# NumPy prints an array with no commas, and Python would read ['B-PER' 'O'] as the one tag B-PERO.
_STRINGS_WITHOUT_COMMAS = re.compile(r"\['(?:\s+')+\]")
# Python's parser warns about a backslash that escapes nothing, and about a keyword directly after a number.
# These two patterns find such text before it is parsed. In _ESCAPE, the group matches only if the escape is valid.
_ESCAPE = re.compile(r"""\\(?:([\n\\'"abfnrtvxuUN0-3]|[4-7](?![0-7]{2}))|.)""")
_KEYWORD_AFTER_NUMBER = re.compile(r"\d\.?(?:and|else|for|i[fns]|not|or)")
_NUMPY_SCALAR = re.compile(r"np\.(float\d+|u?int\d+|str_)")


class _LiteralError(ValueError):
    """Says why a text is not a Python literal, and where. Lines and columns count from 1."""

    def __init__(self, problem: str, line: int = 1, column: int | None = None) -> None:
        super().__init__(problem)
        self.line = line
        self.column = column


def _dict_without_conflicts(entries: list[tuple[Any, Any]]) -> dict[Any, Any]:
    """Make a dict of (key, value) entries. Raise ValueError if a key has two values, because one would be lost."""
    result = dict(entries)
    if len(result) < len(entries) and any(result[key] != value for key, value in entries):
        raise ValueError("a key has two values")
    return result


_DECODER = json.JSONDecoder()
_STRICT_DECODER = json.JSONDecoder(object_pairs_hook=_dict_without_conflicts)


def parse_values(text: str, name: str) -> tuple[list[Any], list[int]]:
    """Parse a file of JSON values or Python literals. Return each top-level value, and the line on which it starts.

    Raises:
        InputError: If the text is invalid. The message gives `name` and the line.

    Examples:
        >>> parse_values('{"a": null}\\n\\n[(0, 4, "LOC")]', "file")
        ([{'a': None}, [[0, 4, 'LOC']]], [1, 3])
    """
    values: list[Any] = []
    lines = []
    line = 1
    start = end = 0  # the offsets of the previous value
    line_end = 0  # the offset after the line on which the previous value starts
    while (next_start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", start, next_start)
        start = next_start
        try:
            if start >= line_end:  # this is the first value on its line
                line_break = text.find("\n", start)
                line_end = len(text) if line_break == -1 else line_break + 1
                value, end = _parse_first_on_line(text, start, line_end, may_fill_file=not values)
            else:
                value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            # Only the first value may be a Python literal that fills the whole file.
            source = text[start : line_end if values else len(text)]
            raise _explain_syntax_error(error, source, line, name) from None
        except (RecursionError, ValueError) as error:
            fault = "is nested too deeply" if isinstance(error, RecursionError) else "holds a number that is too long"
            raise InputError(f"the JSON {fault}. Correct the record.", place=f"{name}, line {line}") from None
        values.append(value)
        lines.append(line)
    return values, lines


def parse_printed_list(text: str) -> Any:
    """Parse a string such as "['O', 'B-LOC']", as pandas saves a list in a cell. Return any other string as it is."""
    if not text.lstrip().startswith("["):
        return text
    try:
        values, _ = parse_values(text, name="")
    except InputError:
        return text
    return values[0] if len(values) == 1 else text


def parse_single_value(text: str) -> Any:
    """Parse a text that is exactly one JSON value or Python literal.

    Return None if the text is anything else, or if a repeated key would lose a value.
    """
    try:
        value, end = _STRICT_DECODER.raw_decode(text)
    except json.JSONDecodeError as error:
        if text[:1].isspace():  # `raw_decode` does not skip leading white space
            return parse_single_value(text.strip())
        is_cut_off = error.pos == len(text) or error.msg.startswith("Unterminated")
        return None if is_cut_off else _try_literal(text, require_unique_keys=True)
    except (RecursionError, ValueError):
        return None
    return value if end == len(text) or text[end:].isspace() else None


def _parse_first_on_line(text: str, start: int, line_end: int, may_fill_file: bool) -> tuple[Any, int]:
    """Parse the value that starts a line, and return it with the offset of its end.

    A JSON value may run over several lines. A Python literal must be the whole line or, if `may_fill_file` is true, the
    whole rest of the file.
    """
    # Try the line alone first. A JSONDecodeError on the whole text is slow, because it counts all the earlier lines.
    try:
        value, length = _DECODER.raw_decode(text[start:line_end])
        return value, start + length
    except json.JSONDecodeError:
        if (value := _try_literal(text[start:line_end])) is not None:
            return value, line_end
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError:
        if may_fill_file and (value := _try_literal(text[start:])) is not None:
            return value, len(text)
        raise


def _explain_syntax_error(json_error: json.JSONDecodeError, source: str, first_line: int, name: str) -> InputError:
    """Return the error for a value that is neither valid JSON nor a valid Python literal.

    If the JSON parser stopped at Python syntax, such as a single quote, the value is probably meant as Python. The
    error then reports what Python's parser found.
    """
    if _PYTHON_SYNTAX.match(json_error.doc, json_error.pos) and len(source) <= MAX_LITERAL:
        try:
            _parse_literal(source)
        except _LiteralError as error:
            problem = f"this is neither JSON nor a Python literal: {error}. Correct this line."
            place = f"{name}, line {first_line + error.line - 1}"
            return InputError(problem, place=place if error.column is None else f"{place}, column {error.column}")
    place = f"{name}, line {json_error.lineno}, column {json_error.colno}"
    return InputError(f"this is not valid JSON. {json_error.msg}.", place=place)


def _try_literal(source: str, require_unique_keys: bool = False) -> Any:
    """Parse a Python list or dict, or return None if it is invalid or too long."""
    try:
        return _parse_literal(source, require_unique_keys) if len(source) <= MAX_LITERAL else None
    except _LiteralError:
        return None


def _parse_literal(source: str, require_unique_keys: bool = False) -> Any:
    """Parse a Python list or dict into what JSON could hold, so that tuples become lists, or raise _LiteralError."""
    # Double each backslash that escapes nothing, so that Python's parser gives no warning.
    source = _ESCAPE.sub(lambda escape: escape[0] if escape[1] else f"\\{escape[0]}", source)
    outline = _STRING.sub("'", source)  # each string is reduced to one quote
    for pattern, problem in (
        (_STRINGS_WITHOUT_COMMAS, "the strings in a list have no commas between them"),
        (_KEYWORD_AFTER_NUMBER, "a number is directly followed by a word"),
    ):
        if found := pattern.search(outline):
            raise _LiteralError(problem, 1 + outline.count("\n", 0, found.start()))
    try:
        tree = ast.parse(source, mode="eval")
    except SyntaxError as error:
        problem = error.msg.partition(" (detected at")[0].rstrip(".?")
        raise _LiteralError(problem, error.lineno or 1, error.offset) from None
    except (ValueError, MemoryError, RecursionError):
        raise _LiteralError("it has a null character or is nested too deeply") from None
    try:
        value = ast.literal_eval(_WithoutNumPy().visit(tree) if "np." in source else tree)
        if require_unique_keys:
            _check_unique_keys(tree)
        if isinstance(value, list | dict):
            return json.loads(json.dumps(value))  # turns tuples into lists, and all keys into strings
    except (ValueError, TypeError, MemoryError, RecursionError):
        # The usual cause is a string without quotes, as in [Oslo], which Python parses as a variable.
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id != "np"]
        if first := min(names, key=lambda node: (node.lineno, node.col_offset), default=None):
            raise _LiteralError(
                f"{quoted(first.id)} is not inside quotes", first.lineno, first.col_offset + 1
            ) from None
    raise _LiteralError("it is not a list or a dict of strings and numbers")


def _check_unique_keys(tree: ast.AST) -> None:
    """Raise ValueError if a dict in a syntax tree gives one key two different values."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Dict):
            keys = [ast.dump(key) for key in node.keys if key]
            if len(set(keys)) < len(keys):
                _dict_without_conflicts(list(zip(keys, map(ast.dump, node.values))))  # called only for its error


class _WithoutNumPy(ast.NodeTransformer):
    """Replaces np.float32(0.9) by 0.9. NumPy prints the scores of a pipeline in that form."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Return the argument of a call such as np.float32(0.9). Leave any other call as it is."""
        is_scalar = len(node.args) == 1 and _NUMPY_SCALAR.fullmatch(ast.unparse(node.func))
        return node.args[0] if is_scalar else node
