"""Defines the two limits on the size of an input file, and the message for running out of memory.

Below the limits, the memory that a file needs is proportional to its data. Data that is already in memory, such as a
Dataset or a list, has no limit.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from ner_schemes.messages import InputError

MAX_TEXT_BYTES = 500_000_000  # for a text file or a folder of text files, after any gzip
MAX_UNPACKED_BYTES = 2_000_000_000  # for what Parquet, a saved dataset, a workbook or a .spacy file unpacks to

_SPLIT_THE_INPUT = "Split the input into smaller files, and add up their counts with ner_schemes.count."
OUT_OF_MEMORY = f"There is not enough memory for this input. {_SPLIT_THE_INPUT}"


class SizeLimit:
    """Adds up the bytes of one file or folder, and refuses it as soon as the total is over the limit.

    A few compressed bytes can stand for gigabytes, so a reader counts each part before it unpacks that part.

    Examples:
        >>> limit = SizeLimit("test.conll", 1_000_000)
        >>> limit.count(600_000)
        >>> limit.count(600_000)
        Traceback (most recent call last):
        ner_schemes.messages.InputError: test.conll is larger than the limit of 1 MB. Split the input ...
    """

    def __init__(self, name: str, max_bytes: int, is_packed: bool = False) -> None:
        self.name = name
        self.max_bytes = max_bytes
        self.is_packed = is_packed
        self.total = 0

    def count(self, size: int) -> None:
        """Add `size` bytes to the total, and raise an InputError if the total is now over the limit."""
        self.total += size
        if self.total > self.max_bytes:
            exceeds = "unpacks to more than" if self.is_packed else "is larger than"
            raise InputError(f"{self.name} {exceeds} the limit of {_format_size(self.max_bytes)}. {_SPLIT_THE_INPUT}")


def _format_size(size: int) -> str:
    return f"{size / 1e9:g} GB" if size >= 1e9 else f"{size / 1e6:g} MB"


@contextmanager
def explain_memory_errors() -> Iterator[None]:
    """Replace the message of a MemoryError with one that says what to do. It also works as a decorator."""
    try:
        yield
    except MemoryError:
        raise MemoryError(OUT_OF_MEMORY) from None
