"""Turns a batch of tags or label ids into entities, with one lenient rule for every tag format.

An entity starts at B, S or U; after O, E, L, S or U; at a change of type; and at the start of a sentence. With
`tag_format`, entities are first read by this rule, and those that are invalid in that format are then dropped.

A tag's code is its index in the batch's tuple of distinct tags. Each distinct tag is parsed only once.
"""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ner_schemes.arrays import Array, merge_codes, new_vocabulary, offsets_of
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.labels import LabelBatch, Labels, describe_unnamed_id, label_batch, without_ignored
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tags import (
    CLOSERS,
    OPENERS,
    OUTSIDE,
    TAG_RULES,
    UNANNOTATED,
    Tag,
    TagFormat,
    explain_invalid_tag,
    parse_tag,
)
from ner_schemes.messages import REFERENCES, InputError, Setting, quoted
from ner_schemes.options import Options

Names = tuple[str | None, ...]  # the tag of each code, or None for an id that `id2label` leaves out

# These two never equal each other or the number of a type, so a token that has one of them is not joined.
_STARTS_ENTITY, _ENDS_ENTITY = -1, -2


class Decoded(NamedTuple):
    """Holds the entities of a batch, with the tags that they were read from."""

    entities: EntityTable
    batch: LabelBatch  # without the ignored positions
    codes: Array  # [corpus, token]: indexes into `tags`
    tags: Names
    invalid_types: tuple[tuple[str, ...], ...]  # for each corpus, the type of each entity that `tag_format` dropped


class _TagTable(NamedTuple):
    """Holds what each distinct tag means. `prefixes` and the arrays are indexed by a tag's code."""

    types: tuple[str, ...]  # the entity types, sorted
    prefixes: tuple[str, ...]
    outside: list[int]  # the codes that mean O
    invalid: list[int]  # the codes of the tags that cannot be parsed
    type: Array  # indexes into `types`
    # A token continues the entity of the token before it if its `left_link` equals that token's `right_link`.
    left_link: Array
    right_link: Array
    untyped_insides: list[int]  # the codes of the tag I, without a type
    inside_code: Array  # for B-X or any other tag of the type X, a code for I-X


class _Runs(NamedTuple):
    """Holds the tokens that are not O, through all corpora, and how they group into entities.

    The tags O B-X I-X O B-Y give the positions 1, 2, 4, `follows_labeled` F, T, F, and `is_boundary` T, F, T, T.
    """

    position: Array  # indexes into the flattened [corpus, token] codes
    code: Array
    follows_labeled: Array  # whether the token before it is in the same sentence and is not O
    is_boundary: Array  # whether an entity starts at this token; one more True marks the end of the last entity


def decode(batch: LabelBatch, options: Options, drops_references: bool = False) -> Decoded:
    """Find the entities of every corpus in a batch.

    A reference that is invalid in `tag_format` is an error. With `drops_references`, it is dropped as a prediction is.
    """
    codes, tags = merge_tag_codes(batch, options)
    if UNANNOTATED in tags and not options.has_no_prefixes and UNANNOTATED not in options.new_names:
        batch = _without_unannotated(batch, codes, tags)
        codes, tags = merge_tag_codes(batch, options)
    table = parse_tags(batch, codes, tags, options)
    offsets = offsets_of(batch.lengths)
    runs = _find_runs(codes, offsets, table)
    entities = _entities_of_runs(runs, batch, offsets, table)
    corpus_count = len(batch.sides)
    decoded = Decoded(entities, batch, codes, tags, ((),) * corpus_count)
    if options.tag_format not in TAG_RULES:
        return decoded

    is_valid = _are_valid_entities(TAG_RULES[options.tag_format], table, runs)
    must_be_valid = entities.sides[0] == REFERENCES and not drops_references
    if must_be_valid and not is_valid[: entities.reference_count].all():
        raise _invalid_reference_error(decoded, int(is_valid.argmin()), options.tag_format)
    dropped = entities.take((~is_valid).nonzero()[0])
    dropped_types = tuple(tuple(dropped.type_names(dropped.rows_of(corpus))) for corpus in range(corpus_count))
    return decoded._replace(entities=entities.take(is_valid.nonzero()[0]), invalid_types=dropped_types)


def _find_runs(codes: Array, offsets: Array, table: _TagTable) -> _Runs:
    """Apply the lenient rule to codes of the shape [corpus, token]. `offsets` are where the sentences start."""
    corpus_count, token_count = codes.shape
    flat_codes = codes.ravel()
    is_previous_labeled = np.ones(codes.size + 1, bool)
    is_labeled = is_previous_labeled[1:]  # a view of the same memory, shifted by one token
    for outside in table.outside:
        is_labeled &= flat_codes != outside
    position = is_labeled.nonzero()[0]
    code = flat_codes.take(position).astype(np.intp)
    for corpus in range(corpus_count):  # nothing comes before the first token of a sentence
        is_previous_labeled[corpus * token_count :][offsets] = False
    follows_labeled = is_previous_labeled.take(position)

    if table.untyped_insides:
        code = _give_insides_a_type(table, code, follows_labeled)
    is_boundary = np.ones(len(position) + 1, bool)
    is_boundary[1:-1] = (table.left_link.take(code[1:]) != table.right_link.take(code[:-1])) | ~follows_labeled[1:]
    return _Runs(position, code, follows_labeled, is_boundary)


def _give_insides_a_type(table: _TagTable, code: Array, follows_labeled: Array) -> Array:
    """Turn the codes of B-X I I into those of B-X I-X I-X. After O or a closing tag, an I keeps its code."""
    follows_open_entity = follows_labeled & (table.right_link.take(np.roll(code, 1)) != _ENDS_ENTITY)
    takes_type = np.isin(code, table.untyped_insides) & follows_open_entity
    source_of_type = np.maximum.accumulate(np.where(takes_type, 0, np.arange(len(code))))
    return np.where(takes_type, table.inside_code.take(code.take(source_of_type)), code)


def _entities_of_runs(runs: _Runs, batch: LabelBatch, offsets: Array, table: _TagTable) -> EntityTable:
    """Make one entity of the tokens from each boundary up to the next."""
    boundaries = runs.is_boundary.nonzero()[0]
    first_tokens = boundaries[:-1]
    start = runs.position.take(first_tokens)
    splits = tuple([int(start.searchsorted(corpus * batch.size)) for corpus in range(1, len(batch.sides))])
    for split in splits:  # count each corpus's positions from its own first token
        start[split:] -= batch.size
    end = start + (boundaries[1:] - first_tokens)
    types = table.type.take(runs.code.take(first_tokens))
    names = tuple([labels.side for labels in batch.sides])
    return EntityTable(start, end, types, splits, table.types, offsets, sides=names)


def _are_valid_entities(tag_format: TagFormat, table: _TagTable, runs: _Runs) -> Array:
    """Tell for each entity whether every one of its tokens has a prefix that the format allows at that place."""
    is_first, is_last = runs.is_boundary[:-1], runs.is_boundary[1:]
    places = (tag_format.middle, tag_format.last, tag_format.first, tag_format.single)  # by 2 * is_first + is_last
    is_allowed = np.array([[prefix in prefixes for prefix in table.prefixes] for prefixes in places], bool)
    fits = is_allowed[2 * is_first + is_last, runs.code]
    if tag_format.separator:  # B in IOB1 and E in IOE1 may stand only between two entities of one type
        types = table.type.take(runs.code)
        follows_same_type = np.zeros(len(runs.is_boundary), bool)
        follows_same_type[1:-1] = runs.follows_labeled[1:] & (types[1:] == types[:-1])
        may_separate = follows_same_type[:-1] if tag_format.separator in OPENERS else follows_same_type[1:]
        fits &= may_separate | np.array([prefix != tag_format.separator for prefix in table.prefixes], bool)[runs.code]
    is_valid: Array = np.logical_and.reduceat(fits, is_first.nonzero()[0])
    return is_valid


def _invalid_reference_error(decoded: Decoded, row: int, tag_format: str) -> InputError:
    start, end = decoded.entities.start[row], decoded.entities.end[row]
    tags = [decoded.tags[code] for code in decoded.codes[0, start:end][:20]]
    problem = f"the entity {quoted(tags)} is invalid in {tag_format}. Correct the reference, or leave out "
    return decoded.batch.error(int(start), REFERENCES, problem, Setting("tag_format"), " to read it leniently.")


def decode_corpus(
    tags: CodedRows,
    side: str,
    options: Options,
    marking: Collection[str] = (REFERENCES,),
    references: CodedRows | None = None,
) -> tuple[SpanTable, Decoded]:
    """Turn one corpus's tags into spans with token offsets.

    The offsets do not count ignored positions, whether these tags or the given `references` mark them.
    """
    columns = {side: tags} if references is None else {REFERENCES: references, side: tags}
    decoded = decode(label_batch(columns, marking), options)
    entities = decoded.entities
    rows = entities.rows_of(-1)
    lengths = np.bincount(entities.sentences(rows), minlength=len(tags))
    return SpanTable(lengths, *entities.bounds(rows), entities.type[rows], entities.types), decoded


def merge_tag_codes(batch: LabelBatch, options: Options) -> tuple[Array, Names]:
    """Number the tags of all corpora in one way. Return codes of the shape [corpus, token], and the tag of each."""
    columns = [
        (labels.values, _name_ids(batch, labels, options) if labels.tags is None else labels.tags)
        for labels in batch.sides
    ]
    codes, tags = merge_codes(columns)
    return codes.reshape(len(columns), batch.size), tags


def parse_tags(batch: LabelBatch, codes: Array, tags: Names, options: Options) -> _TagTable:
    """Parse the distinct tags. An invalid tag is an error only if a token has it, since `id2label` may list [PAD]."""
    table = _tag_table(tags, options)
    if table.invalid and (is_invalid := np.isin(codes, table.invalid)).any():
        first = int(is_invalid.argmax())
        in_use = {str(tags[code]) for code in np.unique(codes).tolist()}
        in_use -= {tag for tag, new in options.new_names.items() if new == OUTSIDE}
        problem = explain_invalid_tag(str(tags[codes.flat[first]]), in_use, options.suffix, options.has_no_prefixes)
        corpus, token = divmod(first, batch.size)
        raise batch.error(token, batch.sides[corpus].side, *problem)
    return table


def read_tag(tag: str | None, options: Options) -> Tag | None:
    """Parse a tag under the options, or return None if it is invalid. `type_map` may turn a whole tag into O."""
    if tag is None:
        return None
    parsed = parse_tag(tag, options.suffix, options.has_no_prefixes)
    is_type_name = parsed is not None and parsed.type == tag  # in the IO format; such a type is dropped later
    if options.new_names.get(tag) == OUTSIDE and not is_type_name:
        return Tag(OUTSIDE, "")
    return parsed


def _without_unannotated(batch: LabelBatch, codes: Array, tags: Names) -> LabelBatch:
    """Remove the tokens whose reference is a dash, which spaCy writes for a token that nobody has annotated.

    Some corpora write a dash for O, and ignoring those tokens would hide every false positive. So the dash is an error
    unless the corpus also has O, or has spaCy's BILOU tags.
    """
    is_dash = np.array([tag == UNANNOTATED for tag in tags])
    is_kept = np.ones(batch.size, bool)
    for labels, corpus_codes in zip(batch.sides, codes):
        if labels.side not in batch.marking:
            continue
        used = [tags[code] or "" for code in np.bincount(corpus_codes).nonzero()[0].tolist()]
        has_outside_or_bilou = any(tag in ("O", "o") or tag.startswith(("U-", "L-")) for tag in used)
        if UNANNOTATED in used and not has_outside_or_bilou:
            raise batch.error(
                int(is_dash[corpus_codes].argmax()),
                labels.side,
                f"the tag {UNANNOTATED!r} marks a token to ignore, but no token has the tag O. If it means O, use ",
                Setting("type_map", {UNANNOTATED: OUTSIDE}),
                ".",
            )
        is_kept &= ~is_dash[corpus_codes]
    return without_ignored(batch, is_kept)


def _name_ids(batch: LabelBatch, labels: Labels, options: Options) -> Names:
    """Return the tag of each label id, and raise an error if an id that occurs has none."""
    side, ids = labels.side, labels.values
    names: Names | None = options.id2label or batch.id2label
    if not len(ids):
        return names or ()
    if names is None:
        problem = f"found the label id {ids[0]}, but the ids have no names. Pass "
        raise batch.error(0, side, problem, Setting("id2label"), ".")
    if ids.max() >= len(names) or None in names:
        is_named = np.array([*(name is not None for name in names), False]).take(ids, mode="clip")
        if not is_named.all():
            token = int(is_named.argmin())
            raise batch.error(token, side, *describe_unnamed_id(ids[token]))
    if labels.logit_width not in (0, len(names)):
        problem = f"the logits score {labels.logit_width} labels but "
        advice = f" names {len(names)}. Pass the model's config.id2label."
        raise InputError(problem, Setting("id2label"), advice, side=side, sentence=0)
    return names


@lru_cache(maxsize=64)
def _tag_table(tags: Names, options: Options) -> _TagTable:
    """Build the table for these distinct tags. An invalid tag gets the row of O."""
    parsed = [read_tag(tag, options) for tag in tags]
    rows = [tag or Tag(OUTSIDE, "") for tag in parsed]
    types = tuple(sorted({tag.type for tag in rows} - {""}))
    number_of_type = {name: number for number, name in enumerate(types)}
    untyped_insides = [code for code, tag in enumerate(tags) if tag in ("I", "i") and rows[code].type]
    if untyped_insides:  # such an I may take any type, so add a row for I with each type
        rows += [Tag("I", name) for name in types]
    link_of_type = number_of_type
    if options.has_no_prefixes:  # types that `type_map` gives the same name continue each other
        link_of_name = new_vocabulary()
        link_of_type = {name: link_of_name[new_name] for name, new_name in zip(types, options.renamed(types))}
    left_links = [_STARTS_ENTITY if not tag.type or tag.prefix in OPENERS else link_of_type[tag.type] for tag in rows]
    right_links = [_ENDS_ENTITY if not tag.type or tag.prefix in CLOSERS else link_of_type[tag.type] for tag in rows]
    return _TagTable(
        types=types,
        prefixes=tuple(tag.prefix for tag in rows),
        outside=[code for code, tag in enumerate(parsed) if tag and not tag.type],
        invalid=[code for code, tag in enumerate(parsed) if tag is None],
        type=np.array([number_of_type.get(tag.type, -1) for tag in rows], np.int64),
        left_link=np.array(left_links, np.int32),
        right_link=np.array(right_links, np.int32),
        untyped_insides=untyped_insides,
        inside_code=np.array([len(tags) + number_of_type.get(tag.type, 0) for tag in rows], np.intp),
    )
