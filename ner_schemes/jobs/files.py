"""Reads the files of the jobs that score, and names them for the output."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ner_schemes.align.files import read_joined
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.interface import LAYER_JOINER, Source, as_input_file
from ner_schemes.formats.read_file import number_repeated_names, read_corpus
from ner_schemes.jobs.progress import READING, SCORING, report_step
from ner_schemes.jobs.settings import Settings
from ner_schemes.messages import InputError, Setting
from ner_schemes.options import OPTIONS, READ_FILE_OPTIONS, only

# The corpora that a job has read, each as (role, corpus). A role is a heading such as "References" or "Annotator".
CorporaRead = Sequence[tuple[str, Corpus]]


def read_corpora_to_score(references: Source, predictions: Source | None, settings: Settings) -> dict[str, Any]:
    """Read and join two files, and return the corpora under the keywords "references" and "predictions"."""
    report_step(READING)
    joined = read_joined(references, predictions, only(READ_FILE_OPTIONS, settings))
    report_step(SCORING)
    return {role: corpus.without_records() for role, corpus in joined.sides.items()}


def with_roles(by_role: dict[str, Corpus]) -> CorporaRead:
    """Turn {"references": corpus, ...} into [("References", corpus), ...], for saying how each file was read."""
    return [(role.title(), corpus) for role, corpus in by_role.items()]


def short_names(sources: Iterable[Source]) -> list[str]:
    """Return the names of the files without their folders, or the whole paths if two names would be the same."""
    paths = [as_input_file(source).name for source in sources]
    names = [Path(path).name or path for path in paths]
    return names if len(set(names)) == len(names) else number_repeated_names(paths)


def read_annotators(sources: Sequence[Source], settings: Settings) -> dict[str, Corpus]:
    """Read each annotator's work, from one file for each or from the columns that `tag_column` lists."""
    report_step(READING)
    options = only(READ_FILE_OPTIONS, settings)
    files = list(map(as_input_file, sources))
    columns = options.pop("tag_column", [None])
    count = max(len(files), len(columns))
    do_counts_match = len(files) in (1, count) and len(columns) in (1, count)
    if count < 2 or not do_counts_match:
        example = Setting("tag_column", _annotators_in(files[0], options) or ("first", "second"))
        raise InputError(
            "At least two annotators are needed. Give one file for each annotator, or list the column or key of each "
            "annotator, as in ",
            example,
            ".",
        )
    for name, value in options.items():
        if OPTIONS[name].is_sided and len(value) > 1:
            raise InputError("All annotators' files are read in the same way. Give ", Setting(name), " only one value.")
    # A single file, or a single column, serves every annotator.
    annotators = list(zip(files * (count // len(files)), columns * (count // len(columns))))
    distinct_annotators = {(file.path.resolve() if file.path else file.name, column) for file, column in annotators}
    if len(distinct_annotators) < count:
        raise InputError(
            "One annotator is named twice. If one file holds several annotators, name it once and list them in ",
            Setting("tag_column"),
            ".",
        )
    names = number_repeated_names(list(map(str, columns))) if len(files) == 1 else short_names(files)
    corpora = {
        name: read_corpus(file, None, {**options, "tag_column": column})
        for name, (file, column) in zip(names, annotators)
    }
    report_step("Comparing the annotators")
    return corpora


def _annotators_in(file: Source, options: Settings) -> tuple[str, ...]:
    """Find the annotators in one file, to suggest them in an error. Return () if there are fewer than two.

    Some formats record the annotators' names. A table with several columns of tags raises an error instead, and the
    values that the error suggests for `tag_column` are then the annotators.
    """
    try:
        origin = read_corpus(file, None, options).origin
        names = origin.annotators if origin else ()
    except InputError as error:
        offered = (setting.value for setting in error.settings if setting.name == "tag_column" and setting.value)
        names = tuple(dict.fromkeys(str(value) for value in offered if isinstance(value, str | int)))
        # The reader also offers to merge the columns as layers, as in "Anna+Ben". That is not another annotator.
        if names and names[-1] == LAYER_JOINER.join(names[:-1]):
            names = names[:-1]
    return names if len(names) > 1 else ()
