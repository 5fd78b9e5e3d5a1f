"""Reads CoNLL-U with tags inside its last field, as in SpaceAfter=No|NE=B-LOC.

Each key that holds tags becomes a column, and the table is then read like any other.
The format is described at universaldependencies.org/format.html.
"""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import OUTSIDE, UNTYPED
from ner_schemes.formats.columns.cells import PLACEHOLDER, Column, Kind, is_mostly, kind_of, types_of
from ner_schemes.formats.columns.header import TAG_HEADINGS
from ner_schemes.formats.columns.lines import plain_lines, text_blocks
from ner_schemes.formats.columns.multiwords import remove_multiwords
from ner_schemes.formats.columns.sentences import build_corpora
from ner_schemes.formats.columns.table import Table, read_table
from ner_schemes.formats.interface import Format, InputFile, Request
from ner_schemes.formats.names import plain_name
from ner_schemes.messages import InputError, Setting, quoted

FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_FORM, _MISC = FIELDS.index("form"), FIELDS.index("misc")
_TAG_KEYS = {"name", *TAG_HEADINGS} - {"entity"}  # The key Entity holds coreference.
_FIRST_TOKEN = re.compile(r"\n1(?:\t[^\t\n]+){5}\t(?:\d+|_)(?:\t[^\t\n]+){3}\t*$", re.MULTILINE)
_KEY_IN_LAST_FIELD = re.compile(r"^\d+(?:\t[^\t\n]+){8}\t[^\t\n=]+=", re.MULTILINE)
_OTHER_FIELDS = re.compile(r"^# global.columns =(?! ID FORM .* MISC\s*$)", re.MULTILINE)


def _is_conllu(file: InputFile) -> bool:
    """Return whether a file has CoNLL-U's ten standard fields, and a key=value entry in some token's last field."""
    has_standard_fields = _FIRST_TOKEN.search("\n" + file.start) and not _OTHER_FIELDS.search(file.start)
    return bool(has_standard_fields) and any(map(_KEY_IN_LAST_FIELD.search, text_blocks(file)))


def _read(file: InputFile, request: Request) -> list[Corpus]:
    """Read the requested corpora. Without `# text =` comments, their texts are rebuilt from SpaceAfter=No."""
    table = read_table(plain_lines(file, "\t"), request, headings=FIELDS)
    has_multiwords = any("-" in token_id for token_id in table.columns[0].distinct)
    misc = table.columns[_MISC]
    parsed_cells = list(map(_parse_misc, misc.distinct))
    # A temporary last column has "-" for each token that a space follows. As a column, it loses the same rows as
    # the other columns when multiword tokens and empty nodes are removed.
    spaces = misc.replace_cells(
        ["" if values.get("SpaceAfter") == "No" else "-" for values in parsed_cells], heading=""
    )
    columns = [*_expand_last_field(table, parsed_cells, request), spaces]
    table = dataclasses.replace(table, columns=columns, may_lack_prefixes=request.options.has_no_prefixes)
    table = remove_multiwords(table, request.options)
    has_space_after = ~table.columns.pop().is_empty()
    corpora = build_corpora(table, request, CONLLU.name)

    # The text cannot be rebuilt from multiword tokens: Spanish "del" has the words "de" and "el".
    if corpora[0].texts is not None or has_multiwords or has_space_after.all():
        return corpora
    words = table.columns[_FORM]
    # Each word is stored twice: first without a space after it, and then with a space.
    spellings = (*words.distinct, *(word + " " for word in words.distinct))
    codes = words.codes + len(words.distinct) * has_space_after
    sentences = CodedRows(codes, (corpora[0].tokens or corpora[0].annotations).lengths, spellings)
    texts = tuple("".join(sentence).removesuffix(" ") for sentence in sentences)
    return [corpus.replaced(texts=texts) for corpus in corpora]


def _expand_last_field(table: Table, parsed_cells: list[dict[str, str]], request: Request) -> list[Column]:
    """Return the table's columns, with the last field replaced by one column for each of its keys that holds tags."""
    fields, misc = table.columns[:_MISC], table.columns[_MISC]
    keys = _find_keys_with_tags(misc, parsed_cells, request.headings)
    # Some tools write tags into a standard field. Without its heading, that field becomes a candidate for the tags.
    samples = {index: fields[index].sample for index in range(_FORM + 1, _MISC)}
    fields_with_tags = [n for n, cells in samples.items() if types_of(cells) - {UNTYPED} and is_mostly(cells, Kind.TAG)]
    for index in fields_with_tags:
        fields[index] = dataclasses.replace(fields[index], heading="")
    if not keys and not fields_with_tags and not any(requested.tag_column for requested in request.corpora):
        found = sorted({key for values in parsed_cells for key in values})
        problem = f"no key in CoNLL-U's last field holds tags such as NE=B-PER or NE=O. The keys are {quoted(found)}. "
        advice = "If a key holds tags with no prefix, such as PER, name that key with "
        raise InputError(problem, advice, Setting("tag_column"), ".", place=table.name)
    key_columns = [misc.replace_cells([values.get(key, OUTSIDE) for values in parsed_cells], key) for key in keys]
    return [*fields, *key_columns, *table.columns[_MISC + 1 :]]


def _parse_misc(cell: str) -> dict[str, str]:
    """Return the keys and values in the last field. A repeated key keeps all its values, so scoring can refuse them.

    >>> _parse_misc("SpaceAfter=No|B-PER")
    {'SpaceAfter': 'No', 'misc': 'B-PER'}
    """
    if cell in ("", PLACEHOLDER):
        return {}
    values = defaultdict(list)
    for entry in cell.split("|"):
        key, value = entry.split("=", 1) if "=" in entry else (FIELDS[_MISC], entry)
        values[key].append(value)
    return {key: "|".join(key_values) for key, key_values in values.items()}


def _find_keys_with_tags(misc: Column, parsed_cells: list[dict[str, str]], named_keys: Collection[str]) -> list[str]:
    """Return the keys that the user named, that have a known name, or whose values are mostly tags."""
    tags_minus_others: Counter[str] = Counter()
    for values, count in zip(parsed_cells, np.bincount(misc.codes).tolist()):
        for key, value in values.items():
            tags_minus_others[key] += count if kind_of(value) == Kind.TAG else -count
    known = _TAG_KEYS | set(map(plain_name, named_keys))
    return [key for key, surplus in tags_minus_others.items() if surplus > 0 or plain_name(key) in known]


CONLLU: Format = Format("conllu", "CoNLL-U with tags inside the last field", _is_conllu, _read)
