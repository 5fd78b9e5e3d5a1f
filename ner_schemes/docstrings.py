"""Completes the docstrings of public functions, so that the text of each shared argument and option is written once."""

import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ner_schemes.options import OPTIONS, describe

Function = TypeVar("Function", bound=Callable[..., Any])

SHARED_ARGUMENTS = {
    "predictions": (
        "What the system predicted, with one entry for each item (a sentence or a document). An entry is a list of "
        'tags such as `["B-LOC", "O"]`, of label ids, of spans such as `[(0, 4, "LOC")]`, or of text-only entities '
        'such as `[("Oslo", "LOC")]`. You can also pass the `Corpus` that `read_file` or `read_answers` returns.'
    ),
    "references": "The ground truth for the same items, in any of the forms that predictions may have.",
    "texts": "The text of each item. It is needed to compare tags with character spans, and to show entities.",
    "tokens": "The list of tokens of each item.",
    "documents": "The document that each item belongs to. Confidence intervals then treat each document as one unit.",
    "model": (
        "A transformers model in memory, its name or its folder; a token-classification pipeline; a spaCy pipeline; or "
        "a function that takes a text and returns character spans or text-only entities."
    ),
    "tokenizer": "A transformers model's tokenizer, or its name. By default, the one saved with the model is loaded.",
    "batch_size": "The largest number of texts that the model gets at once. By default it follows from their lengths.",
    "max_length": "The largest number of sub-words that the model reads at once. Longer texts go in overlapping parts.",
    "split_words": (
        "Tokenize each token separately, and not the running text. Pass True if the model was trained with "
        "`is_split_into_words=True`, because some tokenizers, such as ModernBERT's, then give other sub-words."
    ),
    "progress": "Whether to show a progress bar.",
    "n_trials": (
        "How many trials the randomisation test makes. The default is 10,000, or more if there are so many pairs that "
        "they need it."
    ),
    "average": 'Whether to test the "micro" or the "macro" average over the entity types.',
    "entity_type": "Test the F1 of only this type instead.",
    "against_first": (
        "Gate a release: compare each later system only with the first, which is the baseline. A system fails if it "
        "is significantly worse, or if its score falls by more than `max_drop`. It also fails if one type falls by "
        "more than `max_drop`, and that fall is significant or is a collapse. A collapse is a loss of over three "
        "quarters of the type's score and over 30 points, on at least 20 references."
    ),
    "max_drop": "The largest fall that the gate allows, from 0 to 1. The default is 0.05, which is 5 points.",
}

_SECTION_AFTER_ARGUMENTS = re.compile(r"^(?:Returns|Yields|Raises|Examples|See Also):$|\Z", re.MULTILINE)
_ARGUMENTS_SECTION = re.compile(r"^Args:\n((?: {4}.*\n)*)", re.MULTILINE)
_ENTRY_START = re.compile(r"^(?= {4}\*{0,2}\w+:)", re.MULTILINE)


def document_arguments(options: Iterable[str] = ()) -> Callable[[Function], Function]:
    """Make a decorator that adds the shared arguments and the named options to a Google-style docstring.

    A parameter that the docstring's `Args:` section leaves out is described from `SHARED_ARGUMENTS` or from the table
    of options. The options that the function takes as `**options` are listed in a `Keyword Args:` section.
    Their names are also kept in the function's `option_names`, which tells the metric's methods what to pass on.

    Args:
        options: The names of the options that the function takes as keywords, such as `SCORE_OPTIONS`.
    """
    option_names = tuple(options)

    def decorate(function: Function) -> Function:
        """Rebuild the function's `Args:` section, add `Keyword Args:`, and put both before `Returns:`."""
        vars(function)["option_names"] = option_names
        if function.__doc__ is None:  # Python was started with -OO
            return function
        docstring = inspect.cleandoc(function.__doc__) + "\n"
        written_section = _ARGUMENTS_SECTION.search(docstring)
        written_entries = _entries_by_name(written_section[1]) if written_section else {}
        parameters = inspect.signature(function).parameters
        arguments = "".join(written_entries.get(name) or shared_entry(name) for name in parameters if name != "options")
        keywords = "".join(shared_entry(name) for name in option_names if name not in parameters)
        sections = "".join(
            f"{title}:\n{entries}\n" for title, entries in (("Args", arguments), ("Keyword Args", keywords)) if entries
        )
        rest = _ARGUMENTS_SECTION.sub("", docstring)
        completed = _SECTION_AFTER_ARGUMENTS.sub(lambda heading: f"\n{sections}{heading[0]}", rest, count=1)
        function.__doc__ = re.sub(r"\n{3,}", "\n\n", completed).strip()
        return function

    return decorate


def shared_entry(name: str) -> str:
    """Write the docstring entry of a shared argument or an option. Any other name gives an empty string."""
    text = describe(OPTIONS[name]) if name in OPTIONS else SHARED_ARGUMENTS.get(name)
    return f"    {name}: {text}\n" if text else ""


def _entries_by_name(section: str) -> dict[str, str]:
    """Split the text of an `Args:` section into its entries, keyed by the name of the argument."""
    entries = filter(None, _ENTRY_START.split(section))
    return {entry.partition(":")[0].strip(" *"): entry for entry in entries}
