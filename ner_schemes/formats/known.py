"""The formats, in the order in which they are asked whether a file is theirs."""

from ner_schemes.checks import one_of
from ner_schemes.formats.columns.conll2012 import CONLL_2012
from ner_schemes.formats.columns.conllu import CONLLU
from ner_schemes.formats.columns.reading import COLUMNS, TAG_LINES, XLSX
from ner_schemes.formats.interface import Format, InputFile, foreign_kind
from ner_schemes.formats.records.arrow_files import DATASETS, PARQUET
from ner_schemes.formats.records.json_files import JSON, JSON_LAYOUTS
from ner_schemes.formats.records.spacy_files import SPACY
from ner_schemes.formats.standoff import BRAT, PUBTATOR
from ner_schemes.messages import InputError, Setting

FORMATS = {
    each.name: each
    for each in (
        *(DATASETS, PARQUET, BRAT, SPACY, PUBTATOR, JSON, *JSON_LAYOUTS),
        *(XLSX, CONLLU, CONLL_2012, TAG_LINES, COLUMNS),
    )
}


def format_of(file: InputFile, named: str | None = None) -> Format:
    if named is not None:
        return FORMATS[one_of("input_format", named.lower() if isinstance(named, str) else named, FORMATS)]
    if found := next((each for each in FORMATS.values() if each.claims(file)), None):
        return found
    known = "; ".join(f"{each.name} ({each.summary})" for each in FORMATS.values())
    kind = None if file.is_folder else foreign_kind(file.data, file.encoding)
    problem = f"this is in no known format. {kind}" if kind else "this is in no known format."
    raise InputError(
        f"{problem} The formats are {known}. If it is in one of them, name it with ",
        Setting("input_format"),
        ".",
        place=file.name,
    )
