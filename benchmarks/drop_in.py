"""Times `ner_schemes.seqeval` beside seqeval: python benchmarks/drop_in.py"""

from functools import partial
from typing import Any

import corpora
from seqeval import metrics
from seqeval.scheme import IOB2
from timing import against, header, milliseconds, row, seconds

from ner_schemes import seqeval as drop_in

TARGET = 15
MODES: dict[str, dict[str, Any]] = {"default": {}, "strict": {"mode": "strict", "scheme": IOB2}}
DECODING = ("f1_score", "precision_score", "recall_score", "classification_report")

if __name__ == "__main__":
    predictions, references = corpora.tagged()
    header("Function", "Mode", "Ours, ms", "seqeval, ms", "Times as fast")
    for name, mode in [*((name, mode) for mode in MODES for name in DECODING), ("accuracy_score", "default")]:
        calls = [partial(getattr(each, name), references, predictions, **MODES[mode]) for each in (drop_in, metrics)]
        if calls[0]() != calls[1]():
            raise SystemExit(f"{name} differs from seqeval's in {mode} mode.")
        ours, theirs = seconds(*calls, rounds=5, warms_up=False)
        row(f"`{name}`", mode, milliseconds(ours), milliseconds(theirs), against(theirs / ours, floor=TARGET))
