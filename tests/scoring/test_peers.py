"""Agreement with seqeval, seqscore and nervaluate wherever the scoring page claims it."""

import random

import pytest
from seqeval import scheme as seqeval_formats
from seqeval.metrics import accuracy_score, classification_report
from seqscore.scoring import score_label_sequences
from support import counts, random_tags, read_leniently

from ner_schemes import score

pytestmark = [pytest.mark.parametrize("seed", range(8)), pytest.mark.filterwarnings("ignore::UserWarning")]


def assert_equals_seqeval(result, report):
    names = {"precision": "precision", "recall": "recall", "f1": "f1-score"}
    for average, suffix in (("micro", ""), ("macro", "_macro"), ("weighted", "_weighted")):
        theirs = report.pop(f"{average} avg")
        assert [result["strict"][name + suffix] for name in names] == pytest.approx(
            [theirs[key] for key in names.values()]
        )
    assert result["per_type"].keys() == report.keys()
    for entity_type, theirs in report.items():
        ours = result["per_type"][entity_type]["strict"]
        assert [ours[name] for name in (*names, "possible")] == pytest.approx(
            [theirs[key] for key in (*names.values(), "support")]
        )


def rewritten(sentence, tag_format):
    """The same entities, well-formed in the format."""
    single, first, last = {"IOB2": "BBI", "IOE2": "EIE", "IOBES": "SBE", "BILOU": "UBL", "BMES": "SBE"}.get(
        tag_format, "III"
    )
    spans, written = read_leniently(sentence), ["O"] * len(sentence)
    for start, end, name in spans:
        prefixes = (
            [single] if end - start == 1 else [first, *("M" if tag_format == "BMES" else "I") * (end - start - 2), last]
        )
        if tag_format == "IOB1" and any(other[1:] == (start, name) for other in spans):
            prefixes[0] = "B"
        if tag_format == "IOE1" and any(other[::2] == (end, name) for other in spans):
            prefixes[-1] = "E"
        written[start:end] = [f"{prefix}-{name}" for prefix in prefixes]
    return written


@pytest.mark.parametrize("prefixes", ["BI", "IE", "BIES"])
def test_seqeval_lenient(seed, prefixes):
    predicted, expected = random_tags(random.Random(seed), prefixes, 60)
    result = score(predictions=predicted, references=expected)
    assert_equals_seqeval(result, classification_report(expected, predicted, output_dict=True))
    assert result["overall_accuracy"] == pytest.approx(accuracy_score(expected, predicted))


@pytest.mark.parametrize(
    ("tag_format", "prefixes"), [("IOB2", "BI"), ("IOE2", "IE"), ("IOBES", "BIES"), ("BILOU", "BILU")]
)
def test_seqeval_strict(seed, tag_format, prefixes):
    predicted, expected = random_tags(random.Random(seed), prefixes, 60)
    expected = [rewritten(sentence, tag_format) for sentence in expected]
    result = score(predictions=predicted, references=expected, tag_format=tag_format)
    assert result["discarded"] > 0
    scheme = getattr(seqeval_formats, tag_format)
    assert_equals_seqeval(
        result, classification_report(expected, predicted, output_dict=True, mode="strict", scheme=scheme)
    )


@pytest.mark.parametrize("tag_format", ["IOB1", "IOE1"])
def test_seqeval_on_the_formats_with_separators(seed, tag_format):
    sides = [[rewritten(s, tag_format) for s in side] for side in random_tags(random.Random(seed), "BI", 150)]
    result = score(predictions=sides[0], references=sides[1], tag_format=tag_format)
    assert result["discarded"] == 0
    assert_equals_seqeval(result, classification_report(sides[1], sides[0], output_dict=True))

    # seqeval's strict IOE1 loses a one-token entity tagged E, so sentences with one cannot be compared.
    def is_comparable(sentence):
        return not any(end - start == 1 and sentence[start][0] == "E" for start, end, _ in read_leniently(sentence))

    predicted, expected = map(list, zip(*(pair for pair in zip(*sides) if all(map(is_comparable, pair)))))
    report = classification_report(
        expected, predicted, output_dict=True, mode="strict", scheme=getattr(seqeval_formats, tag_format)
    )
    assert_equals_seqeval(score(predictions=predicted, references=expected, tag_format=tag_format), report)


@pytest.mark.parametrize(
    ("encoding", "repair", "tag_format"),
    [("BIO", "conlleval", None), ("BIO", "discard", "IOB2"), ("BMES", None, "BMES"), ("BILOU", None, "BILOU")],
)
def test_seqscore(seed, encoding, repair, tag_format):
    predicted, expected = random_tags(random.Random(seed), "BI", 60)
    expected = [rewritten(sentence, tag_format or "IOB2") for sentence in expected]
    if not repair:
        predicted = [rewritten(sentence, tag_format) for sentence in predicted]
    theirs, _ = score_label_sequences(predicted, expected, encoding, repair=repair)
    ours = score(predictions=predicted, references=expected, tag_format=tag_format)["strict"]
    assert (ours["correct"], ours["actual"], ours["possible"]) == (theirs.true_pos, theirs.total_pos, theirs.total_ref)


def test_nervaluate(seed):
    nervaluate = pytest.importorskip("nervaluate", reason="nervaluate needs Python 3.11")
    predicted, expected = random_tags(random.Random(seed), "BII", 200, types="XY")
    theirs = nervaluate.Evaluator(expected, predicted, ["X", "Y"], loader="list").evaluate()
    ours, only_x = (score(predictions=predicted, references=expected, entity_types=types) for types in (None, ["X"]))
    for scheme in ("strict", "exact", "partial"):
        assert counts(ours[scheme]) == counts(vars(theirs["overall"][scheme]))
        assert counts(only_x[scheme]) == counts(vars(theirs["entities"]["X"][scheme]))
    assert ours["ent_type"]["correct"] >= theirs["overall"]["ent_type"].correct
