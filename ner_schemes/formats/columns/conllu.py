"""CoNLL-U with tags inside its last field, as in SpaceAfter=No|NE=B-LOC. See universaldependencies.org/format.html."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.formats.columns.cells import NO_TAG, Column, Kind, kind_of
from ner_schemes.formats.columns.grid import Grid
from ner_schemes.formats.columns.header import TAG_HEADINGS, Top
from ner_schemes.formats.columns.reading import corpora_in
from ner_schemes.formats.columns.separators import text_of
from ner_schemes.formats.columns.shape import Shape
from ner_schemes.formats.columns.table import Table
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
    start = file.start
    return bool(_FIRST_TOKEN.search(start) and not _OTHER_FIELDS.search(start) and _KEY_IN_LAST_FIELD.search(file.text))


def _read(file: InputFile, request: Request) -> list[Corpus]:
    """Each key that holds tags becomes a column in the last field's place, and the rules for columns do the rest."""
    text = text_of(file)
    grid = Grid(Shape(Table.of_lines(text, "\t"), request.options), file.name, top=Top(0, list(FIELDS)))
    last = grid.columns[_LAST]
    items = list(map(_items, last.distinct))
    keys = _keys_with_tags(last, items, request.headings)
    # A standard field is no candidate unless it has been filled with tags.
    filled = [n for n in range(2, _LAST) if grid.columns[n].has_named_types and grid.columns[n].is_mostly(Kind.TAG)]
    if not keys and not filled and not any(each.field for each in request.wanted):
        found = sorted({key for each in items for key in each})
        problem = f"no key in CoNLL-U's last field holds tags, as NE=B-PER or NE=O would. It has {quoted(found)}. "
        raise InputError(problem, "If one of them does, name it with ", Setting("tag_column"), ".", place=file.name)
    for index in filled:
        grid.headings[index] = ""
    grid.split_column(_LAST, {key: [each.get(key, OUTSIDE) for each in items] for key in keys})
    grid.shape.has_plain_names = request.options.has_no_prefixes
    corpora = corpora_in(grid, request, CONLLU.name)
    # The words of a multiword token need not spell it, so they cannot give back its text.
    if corpora[0].texts is None and "SpaceAfter=No" in text and not re.search(r"\n\d+-\d+\t", "\n" + text):
        gaps = np.array(["" if each.get("SpaceAfter") == "No" else " " for each in items], object).take(last.values)
        words = np.array(grid.columns[1].distinct, object).take(grid.columns[1].values) + gaps
        lengths = (corpora[0].tokens or corpora[0].annotations).lengths
        texts = tuple("".join(each).removesuffix(" ") for each in np.split(words, lengths.cumsum()[:-1]))
        return [corpus.replaced(texts=texts) for corpus in corpora]
    return corpora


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
    for each, count in zip(items, np.bincount(last.values).tolist()):
        for key, value in each.items():
            balance[key] += count if kind_of(value) == Kind.TAG else -count
    known = _TAG_KEYS | set(map(plain_name, named))
    return [key for key, more_tags in balance.items() if more_tags > 0 or plain_name(key) in known]


CONLLU: Format = Format("conllu", "CoNLL-U with tags inside the last field", _claims, _read)
