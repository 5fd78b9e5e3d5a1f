"""The command that runs a model."""

import gc
from argparse import Namespace
from pathlib import Path

from ner_schemes.cli.options import options_of
from ner_schemes.cli.output import check_outputs, say, write
from ner_schemes.conversion import convert
from ner_schemes.models.running import predict_spans


def run_predict(arguments: Namespace) -> None:
    gc.enable()  # a model, unlike a reader, leaves cycles behind
    folders = [Path(name) for name in (arguments.model, arguments.tokenizer) if name and Path(name).is_dir()]
    loaded = [
        str(file) for folder in folders for file in folder.iterdir() if file.suffix != ".jsonl" and file.is_file()
    ]
    check_outputs(arguments, [arguments.output], [arguments.file, *loaded])
    path = None if arguments.output == "-" else arguments.output
    if path is not None and not Path(path).parent.is_dir():  # now, and not after the model has run
        raise FileNotFoundError(2, "No such folder", str(Path(path).parent))
    options = options_of(arguments)
    running = {name: getattr(arguments, name) for name in ("tokenizer", "batch_size", "max_length", "split_words")}
    spans = predict_spans(arguments.model, arguments.file, options, **running)
    text = convert(spans, path, type_map=options.get("type_map"))
    if path is None:
        write(text, None)
    else:
        say(f"Wrote {path}.")
