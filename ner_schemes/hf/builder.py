"""Builds a dataset from sentences and their tags or character spans."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import datasets

from ner_schemes.arrays import flatten, unflatten
from ner_schemes.corpus.batches import form_of, read_batch, sentence_count
from ner_schemes.corpus.containers import Column, unwrap
from ner_schemes.corpus.converters import check_tag_count, reading_options, reference_spans, token_bounds
from ner_schemes.corpus.decoding import coded_tags
from ner_schemes.corpus.labels import LabelBatch
from ner_schemes.corpus.spans import Triple, as_triples
from ner_schemes.corpus.tags import TAG_RULES
from ner_schemes.hf.dataset import DatasetWithEntities, as_entities, describe
from ner_schemes.messages import InputError, quoted
from ner_schemes.scoring.options import DEFAULTS, Options


def create_dataset(
    gt: Any,
    sentences: Iterable[Any],
    entities: Iterable[Any] | None = None,
    *,
    class_labels: bool = False,
    **options: Any,
) -> DatasetWithEntities:
    """A dataset with the columns `tokens`, `ner_tags`, `text` and `spans`, whose offsets count characters.

    Args:
        gt: for each sentence, its tags or its character spans.
        sentences: strings, which are split on white space, or lists of tokens, which are joined by spaces.
        entities: the types, as `Entity` objects, dicts or names. Left out, they are those that occur.
        class_labels: store `ner_tags` as `ClassLabel` ids instead of strings.
        options: `tag_format`, `suffix` and `id2label`, for reading `gt`.
    """
    settings = reading_options(options)
    texts, tokens = _texts_and_tokens(sentences)
    annotations = unwrap(gt, "gt")
    if sentence_count(annotations) != len(texts):
        raise ValueError(f"gt has {sentence_count(annotations)} items but there are {len(texts)} sentences.")
    try:
        if isinstance(annotations, Column) or form_of(annotations) == "labels":
            tags, found = _from_tags(annotations, tokens, settings)
            bounds = [token_bounds(texts[i], tokens[i], i) if triples else ((), ()) for i, triples in enumerate(found)]
        else:
            settings = DEFAULTS  # the options tell how to read tags, and those made here are IOB2
            tagged = [_from_spans(spans, texts[i], tokens[i], i) for i, spans in enumerate(annotations)]
            tokens, tags, bounds, found = ([row[part] for row in tagged] for part in range(4))
    except InputError as error:
        raise error.on("gt") from None

    declared = as_entities(sorted({name for _, _, name in flatten(found)}) if entities is None else entities)
    names = [entity.name for entity in declared]
    _check_declared(found, names)
    spans = [
        tuple((starts[first], ends[last - 1], name) for first, last, name in triples)
        for (starts, ends), triples in zip(bounds, found)
    ]
    tag_feature = datasets.Value("string")
    if class_labels:
        tag_feature = datasets.ClassLabel(names=_label_names(tags, names, settings))
        ids = {name: number for number, name in enumerate(tag_feature.names)}
        tags = [tuple(map(ids.get, sentence)) for sentence in tags]
    return _build({"tokens": tokens, "ner_tags": tags, "text": texts, "spans": spans}, tag_feature, describe(declared))


def _texts_and_tokens(sentences: Iterable[Any]) -> tuple[list[str], list[Sequence[str]]]:
    if isinstance(sentences, str):
        raise ValueError("sentences must be a list of strings or of token lists. Wrap a single sentence in a list.")
    texts: list[str] = []
    tokens: list[Sequence[str]] = []
    for index, sentence in enumerate(sentences):
        try:
            words = tuple(sentence.split() if isinstance(sentence, str) else sentence)
            texts.append(sentence if isinstance(sentence, str) else " ".join(words))
        except TypeError:
            raise InputError(f"{quoted(sentence)} is no string and no list of strings.", "sentences", index) from None
        tokens.append(words)
    return texts, tokens


def _from_tags(annotations: Any, tokens: list[Sequence[str]], options: Options) -> tuple[list[Any], list[Any]]:
    batch = read_batch(annotations, annotations)
    found = reference_spans(batch, options)
    for sentence, (length, words) in enumerate(zip(batch.lengths.tolist(), tokens)):
        check_tag_count(length, len(words), sentence)
    if not isinstance(batch, LabelBatch):
        return [[] for _ in tokens], found
    codes, names = coded_tags(batch, options)
    return unflatten(tuple(map(names.__getitem__, codes[: batch.size].tolist())), batch.lengths), found


def _from_spans(spans: Any, text: str, words: Sequence[str], sentence: int) -> tuple[Any, ...]:
    """A sentence's tokens, cut where a span ends inside one; its IOB2 tags; the tokens' bounds; and its token spans."""
    triples = sorted(as_triples(spans, "gt", sentence))
    if not triples:
        return words, ("O",) * len(words), ((), ()), ()
    starts, ends = map(list, token_bounds(text, words, sentence))
    for cut in sorted({offset for start, end, _ in triples for offset in (start, end)}, reverse=True):
        token = bisect_left(starts, cut) - 1
        if token >= 0 and cut < ends[token]:
            starts.insert(token + 1, cut)
            ends.insert(token, cut)
    found = [(bisect_left(starts, start), bisect_left(starts, end), name) for start, end, name in triples]
    for span, (first, last, _) in zip(triples, found):
        if span[1] > len(text) or first == last:
            problem = f"the span {quoted(span)} is not on words of the text, which has {len(text)} characters."
            raise InputError(f"{problem} Offsets count characters, and the end is exclusive.", "gt", sentence)
    for (span, before), (other, after) in pairwise(zip(triples, found)):
        if after[0] < before[1]:
            problem = f"the spans {quoted(span)} and {quoted(other)} overlap, which tags cannot express."
            raise InputError(f"{problem} Keep one, or score the spans directly with compute.", "gt", sentence)
    tags = ["O"] * len(starts)
    for first, last, name in found:
        tags[first:last] = [f"B-{name}"] + [f"I-{name}"] * (last - first - 1)
    pieces = words if len(starts) == len(words) else tuple(text[start:end] for start, end in zip(starts, ends))
    return pieces, tuple(tags), (tuple(starts), tuple(ends)), tuple(found)


def _check_declared(found: Sequence[Sequence[Triple]], names: list[str]) -> None:
    declared = set(names)
    for sentence, triples in enumerate(found):
        for first, _, name in triples:
            if name not in declared:
                raise InputError(
                    f"the type {quoted(name)} is not in entities {quoted(names)}. Add it.", "gt", sentence, first
                )


def _label_names(tags: list[Sequence[str]], names: list[str], options: Options) -> list[str]:
    """The same names for any two splits with the same entities and tag format, whichever tags each happens to use."""
    used = set(flatten(tags))
    if options.tag_format == "IO":
        usual = names
    else:
        prefixes = {tag[-1] if options.suffix else tag[0] for tag in used} - {"O"}
        formats = [TAG_RULES[options.tag_format]] if options.tag_format else TAG_RULES.values()
        alphabets = ([letter for letter in "BIMELSU" if letter in "".join(each)] for each in formats)
        letters = next((each for each in alphabets if prefixes.issubset(each)), [])
        usual = [f"{name}-{letter}" if options.suffix else f"{letter}-{name}" for name in names for letter in letters]
    return list(dict.fromkeys(["O", *usual, *sorted(used)]))


def _build(columns: dict[str, Any], tag_feature: Any, description: str) -> DatasetWithEntities:
    text, offset = datasets.Value("string"), datasets.Value("int64")
    features = datasets.Features(
        tokens=datasets.List(text),
        ner_tags=datasets.List(tag_feature),
        text=text,
        spans=datasets.List({"start": offset, "end": offset, "label": text}),
    )
    # Dataset.from_dict would check every value again in Python.
    table = datasets.table.InMemoryTable.from_pydict(columns, schema=features.arrow_schema)
    return DatasetWithEntities(table, info=datasets.DatasetInfo(description=description, features=features))
