"""Recognises files that hold something other than what a text format reads, so that a message can say what."""

import codecs
import re

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_EXPORT = "Export its entities as CoNLL, brat or JSON Lines."
_UNPACK = "Unpack it, and name the file or folder inside."
# How a file starts, what that makes it, and what to do.
_OPENINGS = (
    (rb"\s*\"?#FORMAT=WebAnno|\s*# ?(de\.tudarmstadt|webanno\.custom)\.", "WebAnno TSV", "Export it as CoNLL 2002."),
    (rb"(?i)\s*(<!doctype html|<html[^>]*>\s*<)", "HTML", "If it came from a link, download the raw file."),
    (rb"\s*(<\?xml\s+version|<!DOCTYPE \w+ [A-Z\[])", "XML", _EXPORT),
    (rb"%PDF-\d\.\d\s*[\r\n]", "a PDF", _EXPORT),
    (rb"\{\\rtf\d", "RTF", "Save it as plain text."),
    (rb"\x80[\x02-\x05]|\([ld]p\d\r?\n", "a pickle", "Loading one can run code, so save its data as JSON Lines."),
    (rb"\xd0\xcf\x11\xe0", "an old or encrypted Office file", "Save a table as .xlsx with no password."),
    (rb"(?s)PK\x03\x04.{26}mimetypeapplication/vnd\.oasis", "an OpenDocument file", "Save a table as .xlsx."),
    (rb"(?s)PK\x03\x04|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|.{257}ustar[ \0]+\0", "an archive", _UNPACK),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the file itself with git lfs pull."),
)


def foreign_kind(data: bytes, encoding: str | None = None) -> str | None:
    """What the file is and what to do, or None if it may be a text format.

    As for grep and git, a zero byte means binary content, except in the wide encodings.
    """
    start = data[:4096].removeprefix(codecs.BOM_UTF8)
    for opening, kind, advice in _OPENINGS:
        if re.match(opening, start):
            return f"It is {kind}. {advice}"
    if re.match(rb"\s*<[\w!][^>]*>", start) and re.search(rb"(</[\w:.-]+|/)>\s*\Z", data[-200:]):
        return f"It is XML or other markup. {_EXPORT}"
    return None if encoding or data.startswith(_WIDE_MARKS) or b"\0" not in data else "It is binary."


def is_binary(data: bytes) -> bool:
    """For bytes that could not be decoded: text in an 8-bit encoding has no control characters either."""
    return not data.startswith(_WIDE_MARKS) and bool(re.search(rb"[\0-\x08\x0e-\x19]", data[:4096]))
