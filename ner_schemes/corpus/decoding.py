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
from ner_schemes.messages import REFERENCES, InputError, Setting, pluralize, quoted
from ner_schemes.options import Options

Names = tuple[str | None, ...]  # the tag of each code, or None for an id that `id2label` leaves out

# Values for `left_link` and `right_link` in `_TagTable`. They differ from each other and from every type's number, so
# a token with the left link _STARTS_ENTITY never continues an entity, and neither does the token after _ENDS_ENTITY.
_STARTS_ENTITY, _ENDS_ENTITY = -1, -2
_MAX_SHOWN_TAGS = 20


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


class _EntityTokens(NamedTuple):
    """Holds the tokens that are not O, through all corpora, and how they group into entities.

    The tags O B-X I-X O B-Y give the positions 1, 2, 4, `follows_labeled` F, T, F, and `is_boundary` T, F, T, T.
    """

    position: Array  # indexes into the flattened [corpus, token] codes
    code: Array
    follows_labeled: Array  # whether the token before it is in the same sentence and is not O
    is_boundary: Array  # whether an entity starts at this token; one more True marks the end of the last entity


def decode(batch: LabelBatch, options: Options, drops_references: bool = False) -> Decoded:
    """Find the entities of every corpus in a batch.

    A prediction that is invalid in `tag_format` is dropped. An invalid reference is an error, unless `drops_references`
    is set, which drops it too.
    """
    codes, tags = merge_tag_codes(batch, options)
    does_dash_mean_unannotated = not options.has_no_prefixes and UNANNOTATED not in options.new_names
    if UNANNOTATED in tags and does_dash_mean_unannotated:
        batch = _without_unannotated(batch, codes, tags)
        codes, tags = merge_tag_codes(batch, options)
    table = parse_tags(batch, codes, tags, options)
    offsets = offsets_of(batch.lengths)
    entity_tokens = _find_entity_tokens(codes, offsets, table)
    entities = _build_entities(entity_tokens, batch, offsets, table)
    corpus_count = len(batch.sides)
    decoded = Decoded(entities, batch, codes, tags, invalid_types=((),) * corpus_count)
    if options.tag_format not in TAG_RULES:
        return decoded

    is_valid = _are_valid_entities(TAG_RULES[options.tag_format], table, entity_tokens)
    must_be_valid = entities.sides[0] == REFERENCES and not drops_references
    if must_be_valid and not is_valid[: entities.reference_count].all():
        raise _invalid_reference_error(decoded, int(is_valid.argmin()), options.tag_format)
    dropped = entities.take((~is_valid).nonzero()[0])
    dropped_types = tuple(tuple(dropped.type_names(dropped.rows_of(corpus))) for corpus in range(corpus_count))
    return decoded._replace(entities=entities.take(is_valid.nonzero()[0]), invalid_types=dropped_types)


def _find_entity_tokens(codes: Array, item_bounds: Array, table: _TagTable) -> _EntityTokens:
    """Find the tokens that are not O, and mark those at which an entity starts, by the rule at the top of this file.

    `codes` has the shape [corpus, token]. `item_bounds` has the position at which each sentence starts.
    """
    corpus_count, token_count = codes.shape
    flat_codes = codes.ravel()
    is_previous_labeled = np.ones(codes.size + 1, bool)
    is_labeled = is_previous_labeled[1:]  # a view of the same memory, shifted by one token
    for outside in table.outside:
        is_labeled &= flat_codes != outside
    position = is_labeled.nonzero()[0]
    code = flat_codes.take(position).astype(np.intp)
    for corpus in range(corpus_count):  # nothing comes before the first token of a sentence
        is_previous_labeled[corpus * token_count :][item_bounds] = False
    follows_labeled = is_previous_labeled.take(position)

    if table.untyped_insides:
        code = _give_insides_a_type(table, code, follows_labeled)
    is_boundary = np.ones(len(position) + 1, bool)
    links_differ = table.left_link.take(code[1:]) != table.right_link.take(code[:-1])  # each token and the one before
    is_boundary[1:-1] = links_differ | ~follows_labeled[1:]
    return _EntityTokens(position, code, follows_labeled, is_boundary)


def _give_insides_a_type(table: _TagTable, code: Array, follows_labeled: Array) -> Array:
    """Turn the codes of B-X I I into those of B-X I-X I-X. After O or a closing tag, an I keeps its code."""
    follows_open_entity = follows_labeled & (table.right_link.take(np.roll(code, 1)) != _ENDS_ENTITY)
    takes_type = np.isin(code, table.untyped_insides) & follows_open_entity
    # For each token, the index of the nearest token at or before it that has a type already.
    source_of_type = np.maximum.accumulate(np.where(takes_type, 0, np.arange(len(code))))
    return np.where(takes_type, table.inside_code.take(code.take(source_of_type)), code)


def _build_entities(
    entity_tokens: _EntityTokens, batch: LabelBatch, item_bounds: Array, table: _TagTable
) -> EntityTable:
    """Make one entity of the tokens from each boundary up to the next."""
    boundaries = entity_tokens.is_boundary.nonzero()[0]
    first_tokens = boundaries[:-1]
    start = entity_tokens.position.take(first_tokens)
    splits = tuple([int(start.searchsorted(corpus * batch.size)) for corpus in range(1, len(batch.sides))])
    for split in splits:  # count each corpus's positions from its own first token
        start[split:] -= batch.size
    end = start + (boundaries[1:] - first_tokens)
    types = table.type.take(entity_tokens.code.take(first_tokens))
    names = tuple([labels.corpus_name for labels in batch.sides])
    return EntityTable(start, end, types, splits, table.types, item_bounds, sides=names)


def _are_valid_entities(tag_format: TagFormat, table: _TagTable, entity_tokens: _EntityTokens) -> Array:
    """Tell for each entity whether every one of its tokens has a prefix that the format allows at that place."""
    is_first, is_last = entity_tokens.is_boundary[:-1], entity_tokens.is_boundary[1:]
    # The index of a token's place in this tuple is 2 * is_first + is_last.
    prefixes_by_place = (tag_format.middle, tag_format.last, tag_format.first, tag_format.single)
    # [place, tag code]
    is_allowed = np.array([[prefix in prefixes for prefix in table.prefixes] for prefixes in prefixes_by_place], bool)
    fits = is_allowed[2 * is_first + is_last, entity_tokens.code]
    if tag_format.separator:  # B in IOB1 and E in IOE1 may stand only between two entities of one type
        types = table.type.take(entity_tokens.code)
        follows_same_type = np.zeros(len(entity_tokens.is_boundary), bool)
        follows_same_type[1:-1] = entity_tokens.follows_labeled[1:] & (types[1:] == types[:-1])
        may_separate = follows_same_type[:-1] if tag_format.separator in OPENERS else follows_same_type[1:]
        has_other_prefix = np.array([prefix != tag_format.separator for prefix in table.prefixes], bool)  # [tag code]
        fits &= may_separate | has_other_prefix[entity_tokens.code]
    is_valid: Array = np.logical_and.reduceat(fits, is_first.nonzero()[0])
    return is_valid


def _invalid_reference_error(decoded: Decoded, row: int, tag_format: str) -> InputError:
    """Return the error that shows the tags of the reference entity in the given row."""
    start, end = decoded.entities.start[row], decoded.entities.end[row]
    tags = [decoded.tags[code] for code in decoded.codes[0, start:end][:_MAX_SHOWN_TAGS]]  # Corpus 0 is the references.
    problem = f"the entity {quoted(tags)} is invalid in {tag_format}. Correct the reference, or leave out "
    return decoded.batch.error(int(start), REFERENCES, problem, Setting("tag_format"), " to read it leniently.")


def decode_corpus(
    tags: CodedRows,
    corpus_name: str,
    options: Options,
    may_ignore: Collection[str] = (REFERENCES,),
    references: CodedRows | None = None,
) -> tuple[SpanTable, Decoded]:
    """Turn one corpus's tags into spans with token offsets. The offsets do not count the ignored tokens.

    Args:
        tags: The tags or label ids.
        corpus_name: The name of the tags' corpus.
        options: The options that say how tags are read.
        may_ignore: The names of the corpora in which -100 or "-" means that a token is ignored.
        references: The references' tags, if they may say that some of these tokens are ignored.
    """
    columns = {corpus_name: tags} if references is None else {REFERENCES: references, corpus_name: tags}
    decoded = decode(label_batch(columns, may_ignore), options)
    entities = decoded.entities
    rows = entities.rows_of(-1)  # the last corpus, which is `tags`
    lengths = np.bincount(entities.sentences(rows), minlength=len(tags))
    return SpanTable(lengths, *entities.bounds(rows), entities.type[rows], entities.types), decoded


def merge_tag_codes(batch: LabelBatch, options: Options) -> tuple[Array, Names]:
    """Give each distinct tag the same code in all corpora. Return the codes, as [corpus, token], and the tags."""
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
        first = int(is_invalid.argmax())  # an index into the flattened [corpus, token] codes
        tags_in_use = {str(tags[code]) for code in np.unique(codes).tolist()}
        tags_in_use -= {tag for tag, new in options.new_names.items() if new == OUTSIDE}
        problem = explain_invalid_tag(
            str(tags[codes.flat[first]]), tags_in_use, options.suffix, options.has_no_prefixes
        )
        corpus, token = divmod(first, batch.size)
        raise batch.error(token, batch.sides[corpus].corpus_name, *problem)
    return table


def read_tag(tag: str | None, options: Options) -> Tag | None:
    """Parse a tag under the options, or return None if it is invalid. `type_map` may turn a whole tag into O."""
    if tag is None:
        return None
    parsed = parse_tag(tag, options.suffix, options.has_no_prefixes)
    # In the IO format, a tag is the name of a type. If that type is mapped to O, its entities are dropped later.
    is_type_name = parsed is not None and parsed.type == tag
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
        if labels.corpus_name not in batch.may_ignore:
            continue
        used = [tags[code] or "" for code in np.bincount(corpus_codes).nonzero()[0].tolist()]
        has_outside_or_bilou = any(tag in ("O", "o") or tag.startswith(("U-", "L-")) for tag in used)
        if UNANNOTATED in used and not has_outside_or_bilou:
            raise batch.error(
                int(is_dash[corpus_codes].argmax()),
                labels.corpus_name,
                f"the tag {UNANNOTATED!r} marks a token to ignore, but no token has the tag O. If it means O, use ",
                Setting("type_map", {UNANNOTATED: OUTSIDE}),
                ".",
            )
        is_kept &= ~is_dash[corpus_codes]
    return without_ignored(batch, is_kept)


def _name_ids(batch: LabelBatch, labels: Labels, options: Options) -> Names:
    """Return the tag of each label id, and raise an error if an id that occurs has none."""
    corpus_name, ids = labels.corpus_name, labels.values
    names: Names | None = options.id2label or batch.id2label
    if not len(ids):
        return names or ()
    if names is None:
        problem = f"found the label id {ids[0]}, but the ids have no names. Pass "
        first_token = 0
        raise batch.error(first_token, corpus_name, problem, Setting("id2label"), ".")
    if ids.max() >= len(names) or None in names:
        # With mode="clip", an id that is too high takes the extra False at the end.
        is_named = np.array([*(name is not None for name in names), False]).take(ids, mode="clip")
        if not is_named.all():
            token = int(is_named.argmin())
            raise batch.error(token, corpus_name, *describe_unnamed_id(ids[token]))
    if labels.logit_width and labels.logit_width != len(names):
        raise InputError(
            f"each token has {pluralize(labels.logit_width, 'logit')}, but ",
            Setting("id2label"),
            f" has {pluralize(len(names), 'label')}. Pass the model's config.id2label.",
            side=corpus_name,
            sentence=0,
        )
    return names


@lru_cache(maxsize=64)
def _tag_table(tags: Names, options: Options) -> _TagTable:
    """Parse each distinct tag, and put the results into arrays that are indexed by the tag's code.

    An invalid tag is entered as O, and is also listed in `invalid`.
    """
    parsed = [read_tag(tag, options) for tag in tags]
    entries = [tag or Tag(OUTSIDE, "") for tag in parsed]
    types = tuple(sorted({tag.type for tag in entries} - {""}))
    number_of_type = {name: number for number, name in enumerate(types)}
    untyped_insides = [code for code, tag in enumerate(tags) if tag in ("I", "i") and entries[code].type]
    if untyped_insides:  # A bare I takes the type of the token before it, so add a code for I-X for each type X.
        entries += [Tag("I", name) for name in types]
    link_of_type = number_of_type
    if options.has_no_prefixes:  # types that `type_map` gives the same name continue each other
        link_of_name = new_vocabulary()
        link_of_type = {name: link_of_name[new_name] for name, new_name in zip(types, options.renamed(types))}
    left_links = [
        _STARTS_ENTITY if not tag.type or tag.prefix in OPENERS else link_of_type[tag.type] for tag in entries
    ]
    right_links = [_ENDS_ENTITY if not tag.type or tag.prefix in CLOSERS else link_of_type[tag.type] for tag in entries]
    return _TagTable(
        types=types,
        prefixes=tuple(tag.prefix for tag in entries),
        outside=[code for code, tag in enumerate(parsed) if tag and not tag.type],
        invalid=[code for code, tag in enumerate(parsed) if tag is None],
        type=np.array([number_of_type.get(tag.type, -1) for tag in entries], np.int64),
        left_link=np.array(left_links, np.int32),
        right_link=np.array(right_links, np.int32),
        untyped_insides=untyped_insides,
        # The added codes for I-X follow the codes of `tags`. The tag O has no type, and its value is never used.
        inside_code=np.array([len(tags) + number_of_type.get(tag.type, 0) for tag in entries], np.intp),
    )
