"""Shows how a file is read, counts what it holds, and lists its invalid tags."""

import dataclasses
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, overload

import numpy as np
from typing_extensions import Unpack

from ner_schemes.align.single_corpus import entities_of
from ner_schemes.corpus.corpus import Corpus, locate_errors
from ner_schemes.corpus.decoding import Decoded, decode_corpus, read_tag
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import OUTSIDE, TAG_RULES, UNANNOTATED, explain_invalid_tag
from ner_schemes.docstrings import document_arguments
from ner_schemes.formats.interface import Source
from ner_schemes.formats.read_file import read_unless_corpus
from ner_schemes.messages import PREDICTIONS, REFERENCES, warn
from ner_schemes.options import READ_FILE_OPTIONS, FileKeywords, Options, reading_options
from ner_schemes.result_types import ResultDict


class _InvalidTags(NamedTuple):
    """Holds a tag that cannot be read, or the tags of an entity that are invalid in a tag format."""

    sentence: int
    position: int
    tags: list[str]
    problem: str


class InvalidTagsRow(TypedDict):
    """Describes invalid tags in the result of `inspect`."""

    place: str
    tags: list[str]
    problem: str


class Inspection(ResultDict):
    """Holds what `inspect` returns: a dict that says how a file is read and what it holds.

    `inspect` describes the keys.
    """

    if TYPE_CHECKING:

        @overload  # type: ignore[override, no-overload-impl]
        def __getitem__(self) -> Any: ...
        @overload
        def __getitem__(self, key: Literal["file", "format", "field", "unit", "tag_format"]) -> str | None: ...
        @overload
        def __getitem__(self, key: Literal["form"]) -> str: ...
        @overload
        def __getitem__(self, key: Literal["sentences", "entities", "discontinuous"]) -> int: ...
        @overload
        def __getitem__(self, key: Literal["documents", "tokens", "overlapping", "unparsed"]) -> int | None: ...
        @overload
        def __getitem__(self, key: Literal["types"]) -> dict[str, int]: ...
        @overload
        def __getitem__(self, key: Literal["ill_formed"]) -> list[InvalidTagsRow]: ...


@document_arguments(READ_FILE_OPTIONS)
def inspect(
    source: Source | Corpus, tag_column: str | int | None = None, **options: Unpack[FileKeywords]
) -> Inspection:
    """Show how a file is read, count what it holds, and list its invalid tags.

    Tags that cannot be read are listed instead of causing an error. If you give no `tag_format`, the tags are checked
    against the format that fits them best.

    Args:
        source: A path to a file or a folder, a file's bytes, or a `Corpus`.

    Returns:
        A dict with these keys. A value is None if it does not apply or is not known.

        - `file`, `format`, `field`: The file's name, its format, and the column or key that was read.
        - `form`: "tags", "spans", "mentions" (text-only entities) or "answers" (an LLM's raw answers).
        - `unit`: What the offsets count.
        - `tag_format`: The format that the tags were checked against.
        - `documents`, `sentences`, `tokens`, `entities`: How many there are of each.
        - `types`: The number of entities of each type.
        - `overlapping`, `discontinuous`: The number of entities that overlap another, and that have gaps.
        - `unparsed`: The number of raw answers that could not be parsed.
        - `ill_formed`: The invalid tags, each with its `place`, its `tags` and the `problem`.

    Raises:
        InputError: If the file cannot be read, or an option is unknown.

    Examples:
        >>> found = inspect(Corpus([["B-PER", "I-PER", "O", "I-LOC"]]), tag_format="IOB2")
        >>> found["types"], found["ill_formed"][0]["tags"]
        ({'LOC': 1, 'PER': 1}, ['I-LOC'])

    See Also:
        `read_file` reads a file for scoring, and `convert` writes it in another format.
    """
    all_options = {**options, "tag_column": tag_column}
    corpus = read_unless_corpus(source, all_options)
    tag_format, invalid_tags, settings = _check_tags(corpus, reading_options(all_options))
    alignment, entities = entities_of(corpus, settings)
    rows = entities.rows_of(0)
    counts = np.bincount(entities.type[rows], minlength=len(entities.types)).tolist()
    per_token = corpus.tokens or corpus.tags
    return Inspection(
        describe_source(corpus, alignment.unit),
        tag_format=tag_format,
        documents=None if corpus.documents is None else len(set(corpus.documents)),
        sentences=len(corpus),
        tokens=None if per_token is None else len(per_token.values),
        entities=len(rows),
        types={name: count for name, count in zip(entities.types, counts) if count},
        overlapping=None if corpus.has_text_only_entities else int(entities.overlap_each_other(rows).sum()),
        discontinuous=0 if entities.shape_index is None else int(np.count_nonzero(entities.shape_index[rows])),
        unparsed=None if corpus.unparsed_answers is None else len(corpus.unparsed),
        ill_formed=invalid_tags,
    )


def describe_source(corpus: Corpus, unit: str | None) -> dict[str, Any]:
    """Return the keys of an inspection that say how a corpus was read."""
    origin = corpus.origin
    return {
        "file": None if origin is None else origin.name,
        "format": None if origin is None else origin.format,
        "field": origin.field if origin is not None and origin.field else None,
        "form": _form_of(corpus),
        "unit": unit,
    }


def _form_of(corpus: Corpus) -> str:
    """Say whether a corpus holds raw answers, text-only entities ("mentions"), spans or tags."""
    if corpus.unparsed_answers is not None:
        return "answers"
    if corpus.has_text_only_entities:
        return "mentions"
    return "spans" if corpus.tags is None else "tags"


def _check_tags(corpus: Corpus, options: Options) -> tuple[str | None, list[InvalidTagsRow], Options]:
    """Find the invalid tags in each column of tags. A file with nested entities may have several columns.

    Returns:
        The tag format that was checked, the invalid tags, and options under which those tags cause no error.
    """
    columns = [] if corpus.tags is None else [corpus.tags]
    if corpus.layers:
        columns = list(corpus.layers.tags)
        corpus = corpus.replaced(element_lines=corpus.layers.lines)  # so that messages can name a tag's line
    tag_format = options.tag_format if columns else None
    invalid: list[_InvalidTags] = []
    for column in columns:
        unreadable, options = _find_unreadable_tags(corpus, column, options)
        invalid += unreadable
        # Read the tags leniently from here on, so that an invalid entity is listed and does not raise an error.
        options = dataclasses.replace(options, tag_format="IO" if options.has_no_prefixes else None)
        if not options.has_no_prefixes:
            with locate_errors({REFERENCES: corpus}):
                tag_format, invalid_entities = _find_invalid_entities(column, tag_format, options)
            invalid += invalid_entities
    listed = [
        InvalidTagsRow(
            place=corpus.place(REFERENCES, each.sentence, each.position), tags=each.tags, problem=each.problem
        )
        for each in sorted(invalid)
    ]
    return tag_format, listed, options


def _find_unreadable_tags(corpus: Corpus, tags: CodedRows, options: Options) -> tuple[list[_InvalidTags], Options]:
    """Find the tags that cannot be read, such as "X-PER", and warn about the first one.

    Return those tags, and options under which they are read as O.
    """
    if tags.holds_ids or not tags.strings:
        return [], options
    names = tags.strings
    used = {names[code] for code in np.bincount(tags.values).nonzero()[0].tolist()}
    unreadable = {tag for tag in used if read_tag(tag, options) is None}
    if not options.has_no_prefixes:
        unreadable.discard(UNANNOTATED)
    if not unreadable:
        return [], options
    indexes = np.flatnonzero(np.array([name in unreadable for name in names])[tags.values])
    sentences = tags.item_bounds.searchsorted(indexes, "right") - 1
    positions = indexes - tags.item_bounds[sentences]
    found = [
        _InvalidTags(sentence, position, [names[code]], "cannot be read")
        for sentence, position, code in zip(sentences.tolist(), positions.tolist(), tags.values[indexes].tolist())
    ]
    first = found[0]
    advice = explain_invalid_tag(first.tags[0], used, options.suffix, options.has_no_prefixes)
    warn(f"{corpus.place(REFERENCES, first.sentence, first.position)}: ", *advice)
    return found, options.updated(type_map=options.new_names | dict.fromkeys(unreadable, OUTSIDE))


def _find_invalid_entities(tags: CodedRows, tag_format: str | None, options: Options) -> tuple[str, list[_InvalidTags]]:
    """Find the entities that are invalid in a tag format. Return the format's name and those entities.

    If no format is given, the one that discards the fewest entities is chosen.
    """
    _, lenient = decode_corpus(tags, REFERENCES, options)
    batch, entities = lenient.batch, lenient.entities
    scored_tags = CodedRows(lenient.codes[0], batch.lengths, tuple(tag or OUTSIDE for tag in lenient.tags))

    def decode_strictly(name: str) -> Decoded:
        # The tags are decoded as predictions, because invalid predictions are discarded instead of raising an error.
        _, decoded = decode_corpus(scored_tags, PREDICTIONS, dataclasses.replace(options, tag_format=name))
        return decoded

    if tag_format is None:
        # IOB2 is listed first so that it wins a tie.
        tag_format = min(("IOB2", *TAG_RULES), key=lambda name: len(decode_strictly(name).invalid_types[0]))
    # An entity is invalid if lenient decoding finds it and strict decoding does not.
    rows = np.flatnonzero(~np.isin(entities.start, decode_strictly(tag_format).entities.start))
    starts = entities.start[rows]
    positions = entities.bounds(rows)[0] if batch.positions is None else batch.positions[starts]
    invalid_entities = zip(
        entities.sentences(rows).tolist(), positions.tolist(), map(scored_tags.flat, starts, entities.end[rows])
    )
    return tag_format, [_InvalidTags(*entity, f"invalid in {tag_format}") for entity in invalid_entities]
