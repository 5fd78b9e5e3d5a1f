"""Recognises files that no format reads, such as PDFs and archives, so that the error can say what to do instead."""

import codecs
import re

_UTF16_AND_UTF32_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_EXPORT = "Export its entities as CoNLL or brat, or convert them to JSON Lines as docs/converting.md shows."
_UNPACK = "Unpack it, and name the file or folder inside."
_BINARY = "It is binary."
# How a file starts, what kind of file that is, and what to do.
_SIGNATURES = (
    (rb"\s*\"?#FORMAT=WebAnno|\s*# ?(de\.tudarmstadt|webanno\.custom)\.", "WebAnno TSV", "Export it as CoNLL 2002."),
    (rb"(?i)\s*(<!doctype html|<html[^>]*>\s*<)", "HTML", "If it came from a link, download the raw file."),
    (rb"\s*(<\?xml\s+version|<!DOCTYPE \w+ [A-Z\[])", "XML", _EXPORT),
    (rb"%PDF-\d\.\d\s*[\r\n]", "a PDF", _EXPORT),
    (rb"\{\\rtf\d", "RTF", "Save it as plain text."),
    (rb"\x80[\x02-\x05]|\([ld]p\d\r?\n", "a pickle", "Loading a pickle can run code, so save its data as JSON Lines."),
    (rb"\xd0\xcf\x11\xe0", "an old or encrypted Office file", "Save the table as .xlsx with no password."),
    (rb"(?s)PK\x03\x04.{26}mimetypeapplication/vnd\.oasis", "an OpenDocument file", "Save the table as .xlsx."),
    (rb"(?s)PK\x03\x04|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|.{257}ustar[ \0]+\0", "an archive", _UNPACK),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the file itself with git lfs pull."),
)


def describe_unsupported(data: bytes, encoding: str | None = None) -> str | None:
    """Say what kind of file this is and what to do, or return None if it may be in a supported text format.

    As in grep and git, a zero byte means that the file is binary, unless it may be in UTF-16 or UTF-32.
    """
    start = data[:4096].removeprefix(codecs.BOM_UTF8)
    for signature, kind, advice in _SIGNATURES:
        if re.match(signature, start):
            return f"It is {kind}. {advice}"
    starts_with_tag = re.match(rb"\s*<[\w!][^>]*>", start)
    if starts_with_tag and re.search(rb"(</[\w:.-]+|/)>\s*\Z", data[-200:]):  # and it ends with a closing tag
        return f"It is XML or other markup. {_EXPORT}"
    may_be_utf16_or_utf32 = encoding is not None or data.startswith(_UTF16_AND_UTF32_BOMS)
    return _BINARY if not may_be_utf16_or_utf32 and b"\0" in data else None


def describe_undecodable(data: bytes, encoding: str | None) -> str | None:
    """Describe a file that could not be decoded, or return None if it may be text in another encoding."""
    if description := describe_unsupported(data, encoding):
        return description
    has_control_bytes = re.search(rb"[\0-\x08\x0e-\x19]", data[:4096]) is not None
    return _BINARY if has_control_bytes and not data.startswith(_UTF16_AND_UTF32_BOMS) else None
