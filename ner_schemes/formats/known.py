"""The formats, in the order in which they are asked whether a file is theirs."""

from ner_schemes.checks import one_of
from ner_schemes.formats.brat import BRAT
from ner_schemes.formats.columns import COLUMNS
from ner_schemes.formats.interface import Format, InputFile
from ner_schemes.formats.json_records import JSON
from ner_schemes.messages import InputError, Setting

FORMATS = {each.name: each for each in (BRAT, JSON, COLUMNS)}


def format_of(file: InputFile, named: str | None = None) -> Format:
    if named is not None:
        return FORMATS[one_of("input_format", named.lower() if isinstance(named, str) else named, FORMATS)]
    if found := next((each for each in FORMATS.values() if each.claims(file)), None):
        return found
    known = "; ".join(f"{each.name} ({each.summary})" for each in FORMATS.values())
    raise InputError(
        f"this is in no known format. The formats are {known}. If it is in one of them, name it with ",
        Setting("input_format"),
        ".",
        place=file.name,
    )
