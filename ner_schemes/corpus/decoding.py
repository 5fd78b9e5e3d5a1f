"""Turns a batch of tags or ids into entities, with one lenient rule for every tag format."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ner_schemes.arrays import Array, merge_codes, offsets_of
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.labels import LabelBatch, Labels, label_batch, unnamed_id, without_ignored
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
    parse_tag,
    why_unreadable,
)
from ner_schemes.messages import REFERENCES, InputError, Setting, quoted
from ner_schemes.options import Options

Names = tuple[str | None, ...]  # None is a gap in id2label


class Decoded(NamedTuple):
    entities: EntityTable
    batch: LabelBatch  # without the ignored positions
    codes: Array  # [side, token]: indexes into `tags`
    tags: Names
    ill_formed: tuple[tuple[str, ...], ...]  # for each side, the type of each entity that `tag_format` dropped


class _TagTable(NamedTuple):
    """What each distinct tag means, in arrays indexed by the tag's code."""

    types: tuple[str, ...]
    prefixes: tuple[str, ...]
    outside: list[int]
    unreadable: list[int]
    type: Array
    left_link: Array  # a token continues the one before it when this equals that token's `right_link`
    right_link: Array
    bare_insides: list[int]  # the codes of I with no type
    as_inside: Array  # the code of I with each tag's type


def decode(batch: LabelBatch, options: Options, drops_references: bool = False) -> Decoded:
    """An ill-formed reference is an error, unless `drops_references` has it dropped as any other side's is."""
    codes, tags = coded_tags(batch, options)
    if UNANNOTATED in tags and not options.has_no_prefixes and UNANNOTATED not in options.new_names:
        batch = _without_unannotated(batch, codes, tags)
        codes, tags = coded_tags(batch, options)
    table = readable_table(batch, codes, tags, options)
    (sides, tokens), offsets = codes.shape, offsets_of(batch.lengths)

    is_labelled = np.ones(codes.shape, bool)
    for code in table.outside:
        is_labelled &= codes != code
    position = is_labelled.ravel().nonzero()[0]  # counted through all sides
    code_at = codes.take(position).astype(np.intp)

    follows = np.zeros((sides, tokens + 1), bool)  # whether a labelled token of the same sentence comes just before
    follows[:, 1:] = is_labelled
    follows[:, offsets] = False
    adjoins = follows[:, :-1].ravel().take(position)

    if table.bare_insides:
        code_at = _with_bare_insides_typed(table, code_at, adjoins)
    opens = np.ones(len(position) + 1, bool)
    opens[1:-1] = (table.left_link.take(code_at[1:]) != table.right_link.take(code_at[:-1])) | ~adjoins[1:]
    edges = opens.nonzero()[0]
    first = edges[:-1]
    start = position.take(first)
    splits = tuple([int(start.searchsorted(side * tokens)) for side in range(1, sides)])
    for split in splits:
        start[split:] -= tokens
    types, names = table.type.take(code_at.take(first)), tuple([each.side for each in batch.sides])
    entities = EntityTable(start, start + (edges[1:] - first), types, splits, table.types, offsets, sides=names)
    decoded = Decoded(entities, batch, codes, tags, ((),) * sides)
    if options.tag_format not in TAG_RULES:
        return decoded
    is_well_formed = _well_formed(TAG_RULES[options.tag_format], table, code_at, opens, adjoins)
    if names[0] == REFERENCES and not drops_references and not is_well_formed[: entities.references].all():
        raise _ill_formed_reference(decoded, int(is_well_formed.argmin()), options.tag_format)
    dropped = entities.take((~is_well_formed).nonzero()[0])
    ill_formed = tuple(tuple(dropped.type_names(dropped.rows_of(side))) for side in range(sides))
    return decoded._replace(entities=entities.take(is_well_formed.nonzero()[0]), ill_formed=ill_formed)


def _with_bare_insides_typed(table: _TagTable, code_at: Array, adjoins: Array) -> Array:
    """B-X I I becomes B-X I-X I-X. After O or a closing tag, a bare I stays as it is."""
    continues = np.isin(code_at, table.bare_insides) & adjoins & (table.right_link.take(np.roll(code_at, 1)) >= 0)
    leader = np.maximum.accumulate(np.where(continues, 0, np.arange(len(code_at))))
    return np.where(continues, table.as_inside.take(code_at.take(leader)), code_at)


def _ill_formed_reference(decoded: Decoded, row: int, tag_format: str) -> InputError:
    start, end = decoded.entities.start[row], decoded.entities.end[row]
    written = [decoded.tags[code] for code in decoded.codes[0, start:end][:20]]
    problem = f"the entity {quoted(written)} is ill-formed in {tag_format}. Correct the reference, or leave out "
    return decoded.batch.error(int(start), REFERENCES, problem, Setting("tag_format"), " to read it leniently.")


def decode_side(
    tags: CodedRows,
    side: str,
    options: Options,
    marking: Collection[str] = (REFERENCES,),
    references: CodedRows | None = None,
) -> tuple[SpanTable, Decoded]:
    """One side's entities in token offsets, which do not count the positions that it or the `references` ignore."""
    sides = {side: tags} if references is None else {REFERENCES: references, side: tags}
    decoded = decode(label_batch(sides, marking), options)
    entities, rows = decoded.entities, decoded.entities.rows_of(-1)
    lengths = np.bincount(entities.sentences(rows), minlength=len(tags))
    return SpanTable(lengths, *entities.bounds(rows), entities.type[rows], entities.types), decoded


def coded_tags(batch: LabelBatch, options: Options) -> tuple[Array, Names]:
    """[side, token]: indexes into one list of tags."""
    sides = [(own.values, _names_of_ids(batch, own, options) if own.tags is None else own.tags) for own in batch.sides]
    codes, tags = merge_codes(sides)
    return codes.reshape(len(sides), batch.size), tags


def readable_table(batch: LabelBatch, codes: Array, tags: Names, options: Options) -> _TagTable:
    """The table for these tags. One that cannot be read is an error only where it occurs: id2label may list PAD."""
    table = _tag_table(tags, options)
    if table.unreadable and (is_unreadable := np.isin(codes, table.unreadable)).any():
        first = int(is_unreadable.argmax())
        in_use = {str(tags[code]) for code in np.unique(codes).tolist()}
        in_use -= {tag for tag, new in options.new_names.items() if new == OUTSIDE}
        problem = why_unreadable(str(tags[codes.flat[first]]), in_use, options.suffix, options.has_no_prefixes)
        side, token = divmod(first, batch.size)
        raise batch.error(token, batch.sides[side].side, *problem)
    return table


def read_tag(tag: str | None, options: Options) -> Tag | None:
    """None where it cannot be read. `type_map` may turn a whole tag, such as [SEP], into O."""
    if tag is None:
        return None
    parsed = parse_tag(tag, options.suffix, options.has_no_prefixes)
    if options.new_names.get(tag) == OUTSIDE and (parsed is None or parsed.type != tag):
        return Tag(OUTSIDE, "")
    return parsed


def _without_unannotated(batch: LabelBatch, codes: Array, tags: Names) -> LabelBatch:
    """Some corpora write a dash for O. Ignoring those tokens would hide every spurious prediction."""
    is_dash, is_kept = np.array([tag == UNANNOTATED for tag in tags]), np.ones(batch.size, bool)
    for labels, own in zip(batch.sides, codes):
        if labels.side not in batch.marking:
            continue
        used = [tags[code] or "" for code in np.bincount(own).nonzero()[0].tolist()]
        if UNANNOTATED in used and not any(tag in ("O", "o") or tag.startswith(("U-", "L-")) for tag in used):
            problem = (
                f"the references have {UNANNOTATED!r}, which marks tokens to ignore, but no O. If it means O, use "
            )
            advice = Setting("type_map", {UNANNOTATED: OUTSIDE})
            raise batch.error(int(is_dash[own].argmax()), labels.side, problem, advice, ".")
        is_kept &= ~is_dash[own]
    return without_ignored(batch, is_kept)


def _names_of_ids(batch: LabelBatch, labels: Labels, options: Options) -> Names:
    side, ids = labels.side, labels.values
    names: Names | None = options.id2label or batch.id2label
    if not len(ids):
        return names or ()
    if names is None:
        raise batch.error(
            0, side, f"found the label id {ids[0]} with no names for the ids. Pass ", Setting("id2label"), "."
        )
    if ids.max() >= len(names) or None in names:
        is_named = np.array([*(name is not None for name in names), False]).take(ids, mode="clip")
        if not is_named.all():
            token = int(is_named.argmin())
            raise batch.error(token, side, *unnamed_id(ids[token]))
    if labels.logit_width not in (0, len(names)):
        problem = f"the logits score {labels.logit_width} labels but ", Setting("id2label"), f" names {len(names)}."
        raise InputError(*problem, " Give the model's own.", side=side, sentence=0)
    return names


@lru_cache(maxsize=64)
def _tag_table(tags: Names, options: Options) -> _TagTable:
    parsed = [read_tag(tag, options) for tag in tags]
    read = [tag or Tag(OUTSIDE, "") for tag in parsed]
    types = tuple(sorted({tag.type for tag in read} - {""}))
    numbers = {name: number for number, name in enumerate(types)}
    bare_insides = [code for code, tag in enumerate(tags) if tag in ("I", "i") and read[code].type]
    if bare_insides:  # each may turn out to have any of the types, so those tags get codes too
        read += [Tag("I", name) for name in types]
    links = numbers
    if options.has_no_prefixes:  # types that get one name continue each other
        first_of = dict(zip(reversed(options.renamed(types)), reversed(range(len(types)))))
        links = {name: first_of[new] for name, new in zip(types, options.renamed(types))}
    return _TagTable(
        types=types,
        prefixes=tuple(tag.prefix for tag in read),
        outside=[code for code, tag in enumerate(parsed) if tag and not tag.type],
        unreadable=[code for code, tag in enumerate(parsed) if tag is None],
        type=np.array([numbers.get(tag.type, -1) for tag in read], np.int64),
        left_link=np.array([-1 if tag.prefix in OPENERS else links.get(tag.type, -1) for tag in read], np.int32),
        right_link=np.array([-2 if tag.prefix in CLOSERS else links.get(tag.type, -2) for tag in read], np.int32),
        bare_insides=bare_insides,
        as_inside=np.array([len(tags) + numbers.get(tag.type, 0) for tag in read], np.intp),
    )


def _well_formed(tag_format: TagFormat, table: _TagTable, code_at: Array, opens: Array, adjoins: Array) -> Array:
    """For each leniently read entity, whether every one of its tokens has a prefix that the format allows there."""
    by_place = (tag_format.middle, tag_format.last, tag_format.first, tag_format.single)
    allowed = np.array([[prefix in prefixes for prefix in table.prefixes] for prefixes in by_place], bool)
    fits = allowed[2 * opens[:-1] + opens[1:], code_at]
    if tag_format.separator:
        type_at = table.type.take(code_at)
        touches_own_type = np.zeros(len(opens), bool)
        touches_own_type[1:-1] = adjoins[1:] & (type_at[1:] == type_at[:-1])
        is_needed = touches_own_type[:-1] if tag_format.separator in OPENERS else touches_own_type[1:]
        fits &= is_needed | np.array([prefix != tag_format.separator for prefix in table.prefixes], bool)[code_at]
    well_formed: Array = np.logical_and.reduceat(fits, opens[:-1].nonzero()[0])
    return well_formed
