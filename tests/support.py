"""Random inputs, and a slow scorer written straight from the rule."""

import io
import socket
from collections import Counter
from pathlib import Path

import pytest

from ner_schemes import InputError

ROOT = Path(__file__).resolve().parent.parent
SIMULATED = ROOT / "examples" / "simulated"
SCHEMES = ("strict", "exact", "partial", "ent_type")
COUNTS = ("correct", "incorrect", "partial", "missed", "spurious")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def follow(function, choice=0, /, **given):
    """Expects a refusal, and calls again with one of the settings that it proposes."""
    with pytest.raises(InputError) as refusal:
        function(**given)
    name, value = [setting for setting in refusal.value.settings if setting.value is not None][choice]
    return function(**given | {name: value})


def workbook(sheets, hidden=()):
    """The bytes of an .xlsx file, from each sheet's rows."""
    pytest.importorskip("python_calamine")
    content, options = io.BytesIO(), {"strings_to_formulas": False, "default_date_format": "yyyy-mm-dd"}
    with pytest.importorskip("xlsxwriter").Workbook(content, options | {"in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, cells in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(number, 0, cells)
            if name in hidden:
                sheet.hide()
    return content.getvalue()


def tags(*sentences):
    return [sentence.split() for sentence in sentences]


def counts(row):
    return tuple(row[name] for name in COUNTS)


def random_tags(rng, prefixes="BI", sentences=6, longest=9, types="XYZ"):
    """Predictions and references; some sentences are equal, since those take a shorter way through the reader."""
    labels = ["O", "O", *(f"{prefix}-{name}" for prefix in prefixes for name in types)]
    references = [rng.choices(labels, k=rng.randint(1, longest)) for _ in range(sentences)]
    noise = [rng.choice([0, 0.3, 1]) for _ in references]
    return [
        [rng.choice(labels) if rng.random() < p else tag for tag in s] for s, p in zip(references, noise)
    ], references


def random_spans(rng, sentences=4, most=5):
    def sentence():
        starts = [rng.randrange(7) for _ in range(rng.randint(0, most))]
        return [(start, start + rng.randint(1, 4), rng.choice("XYZ")) for start in starts]

    return [sentence() for _ in range(sentences)], [sentence() for _ in range(sentences)]


def read_leniently(sentence):
    spans, before = [], "O"
    for position, tag in enumerate(sentence):
        if tag != "O":
            if tag[0] in "BSU" or before[0] in "OELSU" or before[2:] != tag[2:]:
                spans.append([position, position, tag[2:]])
            spans[-1][1] += 1
        before = tag
    return [tuple(span) for span in spans]


def measure(a, b):
    """The shared size and the union of two entities: spans, (positions, type) or (words, type)."""
    if len(a) == 3:
        a, b = ((frozenset(range(*each[:2])), each[2]) for each in (a, b))
    if isinstance(a[0], frozenset):
        return len(a[0] & b[0]), len(a[0] | b[0])
    shorter, longer = sorted((a[0], b[0]), key=len)
    is_inside = any(longer[at : at + len(shorter)] == shorter for at in range(len(longer)))
    return len(shorter) * is_inside, len(longer)


def all_pairings(references, predictions, min_overlap):
    if not references:
        yield []
        return
    first, rest = references[0], references[1:]
    yield from all_pairings(rest, predictions, min_overlap)
    for index, other in enumerate(predictions):
        shared, union = measure(first, other)
        if shared > 0 and shared / union >= min_overlap:
            for pairs in all_pairings(rest, predictions[:index] + predictions[index + 1 :], min_overlap):
                yield [(first, other), *pairs]


def verdict(scheme, reference, prediction):
    same_bounds, same_type = reference[:-1] == prediction[:-1], reference[-1] == prediction[-1]
    if {"strict": same_bounds and same_type, "ent_type": same_type}.get(scheme, same_bounds):
        return "correct"
    return "partial" if scheme == "partial" else "incorrect"


def best_tallies(scheme, predictions, references, min_overlap=0.0):
    """For one sentence: the (type, count name) tallies of every optimal pairing."""

    def merit(pairs):
        identical, same_bounds = sum(a == b for a, b in pairs), sum(a[:-1] == b[:-1] for a, b in pairs)
        same_type, shared = sum(a[-1] == b[-1] for a, b in pairs), sum(measure(a, b)[0] for a, b in pairs)
        if scheme == "ent_type":
            return identical, same_type, len(pairs), shared
        return identical, same_bounds, len(pairs), same_type, shared

    pairings = list(all_pairings(references, predictions, min_overlap))
    best = max(map(merit, pairings))
    for pairs in (pairs for pairs in pairings if merit(pairs) == best):
        tally = Counter((a[-1], verdict(scheme, a, b)) for a, b in pairs)
        tally.update((a[-1], "missed") for a in (Counter(references) - Counter(a for a, _ in pairs)).elements())
        tally.update((b[-1], "spurious") for b in (Counter(predictions) - Counter(b for _, b in pairs)).elements())
        yield tally


def assert_optimal(result, predicted, expected, min_overlap=0.0):
    for scheme in SCHEMES:
        rows = result["per_type"].items()
        tally = +Counter({(name, key): row[scheme][key] for name, row in rows for key in COUNTS})
        assert tally in list(best_tallies(scheme, predicted, expected, min_overlap)), (scheme, predicted, expected)
        assert counts(result[scheme]) == tuple(sum(row[scheme][key] for _, row in rows) for key in COUNTS)
