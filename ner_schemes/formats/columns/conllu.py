"""CoNLL-U with tags inside its last field, as in SpaceAfter=No|NE=B-LOC. See universaldependencies.org/format.html."""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.formats.columns.cells import NO_TAG, Column, Kind, kind_of
from ner_schemes.formats.columns.grid import Grid, cut_blocks, text_blocks
from ner_schemes.formats.columns.header import TAG_HEADINGS
from ner_schemes.formats.columns.sentences import corpora_in
from ner_schemes.formats.columns.tokens import Tokens
from ner_schemes.formats.interface import Format, InputFile, Request
from ner_schemes.formats.names import plain_name
from ner_schemes.messages import InputError, Setting, quoted

FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_LAST = len(FIELDS) - 1
_TAG_KEYS = {"name", *TAG_HEADINGS} - {"entity"}  # Entity holds coreference
_FIRST_TOKEN = re.compile(r"^1(?:\t[^\t\n]+){5}\t(?:\d+|_)(?:\t[^\t\n]+){3}\t*$", re.MULTILINE)
_KEY_IN_LAST_FIELD = re.compile(r"^\d+(?:\t[^\t\n]+){8}\t[^\t\n=]+=", re.MULTILINE)
_OTHER_FIELDS = re.compile(r"^# global.columns =(?! ID FORM .* MISC\s*$)", re.MULTILINE)


def _claims(file: InputFile) -> bool:
    has_its_fields = _FIRST_TOKEN.search(file.start) and not _OTHER_FIELDS.search(file.start)
    return bool(has_its_fields) and any(map(_KEY_IN_LAST_FIELD.search, text_blocks(file)))


def _read(file: InputFile, request: Request) -> list[Corpus]:
    """Each key that holds tags becomes a column in the last field's place, and the rules for columns do the rest."""
    grid = Grid(cut_blocks(file, "\t"), "\t", file, request.options)
    tokens = Tokens(grid, headings=FIELDS)
    words, last = tokens.columns[1], tokens.columns[_LAST]
    tokens.columns[2 : _LAST + 1] = _fields_and_keys(tokens, request)
    grid.has_plain_names = request.options.has_no_prefixes
    corpora = corpora_in(tokens, request, CONLLU.name)
    is_joined = np.array([_items(field).get("SpaceAfter") == "No" for field in last.distinct])
    # The words of a multiword token need not spell it, so they cannot give back its text.
    if corpora[0].texts is not None or tokens.multiwords or not is_joined.any():
        return corpora
    spellings = (*words.distinct, *(word + " " for word in words.distinct))
    values = words.values + len(words.distinct) * ~is_joined[last.values]
    sentences = CodedRows(values, (corpora[0].tokens or corpora[0].annotations).lengths, spellings)
    texts = tuple("".join(each).removesuffix(" ") for each in sentences)
    return [corpus.replaced(texts=texts) for corpus in corpora]


def _fields_and_keys(tokens: Tokens, request: Request) -> list[Column]:
    """The columns after the words. A standard field is no candidate unless it has been filled with tags."""
    *fields, last = tokens.columns[2 : _LAST + 1]
    with_multiwords = last.on(np.append(last.rows, tokens.grid.rows[list(tokens.multiwords)]))
    items = list(map(_items, with_multiwords.distinct))
    keys = _keys_with_tags(with_multiwords, items, request.headings)
    are_filled = [field.has_named_types and field.is_mostly(Kind.TAG) for field in fields]
    if not keys and not any(are_filled) and not any(each.field for each in request.wanted):
        found = sorted({key for each in items for key in each})
        problem = f"no key in CoNLL-U's last field holds tags, as NE=B-PER or NE=O would. It has {quoted(found)}. "
        advice = "If one of them does, name it with "
        raise InputError(problem, advice, Setting("tag_column"), ".", place=tokens.grid.file.name)
    return [
        *(dataclasses.replace(field, heading="") if filled else field for field, filled in zip(fields, are_filled)),
        *(with_multiwords.rewritten(key, [each.get(key, OUTSIDE) for each in items]).on(last.rows) for key in keys),
    ]


def _items(field: str) -> dict[str, str]:
    """An item with no key goes under the field's own name. A key's second tag is kept, to be refused later."""
    values = defaultdict(list)
    for item in field.split("|") if field not in ("", NO_TAG) else ():
        key, has_key, value = item.partition("=")
        values[key if has_key else FIELDS[_LAST]].append(value if has_key else item)
    return {key: "|".join(own) for key, own in values.items()}


def _keys_with_tags(last: Column, items: list[dict[str, str]], named: Collection[str]) -> list[str]:
    """Those that are named or listed, and those most of whose values are tags."""
    balance: Counter[str] = Counter()
    for each, count in zip(items, last.frequencies.values()):
        for key, value in each.items():
            balance[key] += count if kind_of(value) == Kind.TAG else -count
    known = _TAG_KEYS | set(map(plain_name, named))
    return [key for key, more_tags in balance.items() if more_tags > 0 or plain_name(key) in known]


CONLLU: Format = Format("conllu", "CoNLL-U with tags inside the last field", _claims, _read)
