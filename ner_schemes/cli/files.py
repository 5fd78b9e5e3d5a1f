"""The commands that take one file: inspect and convert."""

from argparse import Namespace

from ner_schemes.analysis.inspection import inspect
from ner_schemes.cli.options import options_of
from ner_schemes.cli.output import check_outputs, say, show, write
from ner_schemes.conversion import convert
from ner_schemes.messages import InputError, Setting
from ner_schemes.render.views import inspection_view


def run_inspect(arguments: Namespace) -> None:
    show(inspection_view(inspect(arguments.file, **options_of(arguments))), arguments.format)


def run_convert(arguments: Namespace) -> None:
    check_outputs(arguments, [arguments.output], [arguments.file])
    path = None if arguments.output == "-" else arguments.output
    try:
        text = convert(arguments.file, path, arguments.to, **options_of(arguments))
    except InputError as error:
        if arguments.tag_format and not arguments.to and any(each.name == "tag_format" for each in error.settings):
            error.args += (" The tags that are written are chosen with ", Setting("to", arguments.tag_format), ".")
        raise
    if path is None:
        write(text, None)
    else:
        say(f"Wrote {path}.")
