"""Defines the `predict` command, which runs a transformers model over a file."""

import errno
import gc
from argparse import Namespace
from pathlib import Path

from ner_schemes.jobs.command import Argument, Command, Outcome, input_file, output_path
from ner_schemes.jobs.convert import write_converted
from ner_schemes.jobs.progress import report_step
from ner_schemes.jobs.settings import ONE_FILE_SETTINGS, Settings, job_setting, number_setting
from ner_schemes.models.running import predict
from ner_schemes.options import READ_FILE_OPTIONS, only, reading_options
from ner_schemes.writing import check_outputs


def run(arguments: Namespace, settings: Settings) -> Outcome:
    """Run the model and write its predictions. The output path is checked first, because the model may run long."""
    gc.enable()  # The command line turns the collector off, but running a model leaves reference cycles behind.
    if (path := output_path(arguments)) is not None:
        check_outputs([path], _model_files(arguments.model, settings.get("tokenizer")))
        if not Path(path).parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, "No such folder", str(Path(path).parent))
    report_step("Loading and running the model")
    predictions = predict(arguments.model, arguments.file, **settings)
    spans = predictions.with_scored_spans(reading_options(only(READ_FILE_OPTIONS, settings)))
    return write_converted(spans, arguments, type_map=settings.get("type_map"))


def _model_files(*names: str | None) -> list[Path]:
    """List the files in the folder of a local model or tokenizer, except .jsonl files, which may be predictions."""
    folders = [Path(name) for name in names if name and Path(name).is_dir()]
    return [file for folder in folders for file in folder.iterdir() if file.suffix != ".jsonl" and file.is_file()]


COMMAND = Command(
    summary="Run a transformers model over a file.",
    details="It writes the predicted entities with their confidence scores, ready for the other commands.",
    examples=["predict dslim/bert-base-NER gold.conll -o pred.jsonl"],
    arguments=[
        Argument("model", help="The name of a model on the Hugging Face Hub, or a folder."),
        input_file(
            "file",
            "An annotated file, or plain text with one text on each line (a .txt file, or --input-format text).",
        ),
        Argument(
            "-o",
            "--output",
            metavar="FILE",
            role="output",
            help="The file to write: .jsonl for spans, or .conll for tags. Default: standard output.",
        ),
    ],
    settings={
        **ONE_FILE_SETTINGS,
        "tokenizer": job_setting("Tokenizer", "The name or folder of the tokenizer.", unset="the model's"),
        "batch_size": number_setting("Batch size", "The largest number of texts that the model is given at once."),
        "max_length": number_setting(
            "Window", "The largest number of sub-words in one window. A longer text is split into several windows."
        ),
        "split_words": job_setting(
            "Split words", "Encode each token separately, for a model trained with is_split_into_words=True.", False
        ),
    },
    run=run,
)
