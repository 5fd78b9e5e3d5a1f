"""What people read: the report's passages and sections, and the score command's tables."""

import random
import re

import pytest
from support import ROOT

from ner_schemes import errors, report_page

FILES = [ROOT / "examples" / name for name in ("references.conll", "predictions.conll")]


def page_of(references, predictions, text, **options):
    return report_page(errors(references=[references], predictions=[predictions], texts=[text], **options), "")


def lines(page, side):
    return re.findall(rf"<dt>{side}</dt><dd>(.*?)</dd>", page, re.DOTALL)


def plain(html):
    return re.sub(r"<small>.*?</small>|<.*?>|…", "", html)


@pytest.mark.parametrize("seed", range(5))
def test_passages_hold_each_word_once_and_every_mistake_whole(seed):
    rng, words = random.Random(seed), [f"w{number:04}" for number in range(2000)]
    text = " ".join(words)

    def spans():
        starts = rng.sample(range(0, 1950, 50), 15)
        outer = [(6 * start, 6 * (start + rng.randint(3, 45)) - 1, "OUT") for start in starts]
        return outer + [(start + 7, start + 10, "IN") for start, _, _ in outer]

    references, predictions = spans(), spans()
    page = page_of(references, predictions, text)
    for side, own, other in (("Reference", references, predictions), ("Prediction", predictions, references)):
        shown = [plain(line) for line in lines(page, side)]
        seen = " ".join(shown).split()
        assert seen == sorted(set(seen) & set(words))
        assert all(any(text[start:end] in line for line in shown) for start, end, _ in set(own) - set(other))
        assert "".join(lines(page, side)).count("✗") == len(set(own) - set(other))


def test_a_passage_names_its_file_and_line(cli, write):
    path = write("long.txt", "a O O\n\n" + "w O O\n" * 999 + "Lima B-LOC O\n")
    assert f"<h3>Sentence 2, from token 980 · {path.name}, line 982</h3>" in cli("report", path)[0]
    text = "some words\n" * 300 + "Lima"
    assert "Item 1, from line 289 of its text" in page_of([(3300, 3304, "LOC")], [], text)


def test_entities_that_cross_or_have_gaps_are_listed_below():
    gapped = {"fragments": [(0, 2), (9, 11)], "label": "G"}
    (line,) = lines(page_of([(0, 5, "A"), (3, 8, "B"), gapped], [], "aa bb cc dd"), "Reference")
    assert [plain(part).split() for part in line.split("</p>")[:2]] == [
        ["aa", "bb", "cc", "dd"],
        ["aa", "dd", "bb", "cc"],
    ]


def test_by_token_a_run_has_one_label():
    page = page_of([(3, 16, "LOC")], [(3, 11, "LOC")], "in New York City", mode="token")
    assert re.findall(r"> ?([^<]+)<small>(.)", lines(page, "Reference")[0]) == [("New York", "✓"), ("City", "✗")]


def test_only_the_prediction_is_too_short():
    page = page_of([(0, 8, "LOC")], [(4, 8, "LOC")], "New York")
    assert "found in part" in lines(page, "Reference")[0]
    assert "too short" in lines(page, "Prediction")[0]
    assert "<h3>Item 1</h3>" in page


def test_tables_count_sentences_from_one_and_data_from_zero(cli, write):
    path = write("both.txt", "Lima B-LOC O\n")
    assert re.search(r"^ +1 +1  missed", cli("errors", path)[0], re.MULTILINE)
    assert cli("errors", path, "--format", "csv")[0].splitlines()[1].startswith("0,missed")


def test_the_reports_sections(cli):
    page = cli("report", *FILES)[0]
    assert all(part in page for part in (*(f"{path.name}, read as columns" for path in FILES), "By entity length"))
    assert "Left showing" not in page
    asked = cli("report", *FILES, "--coverage", "--train", FILES[0])[0]
    assert all(part in asked for part in ("<h2>Coverage", "<h2>Left showing", "<h2>By seen"))


def test_the_report_never_replaces_the_training_data(cli, write):
    train = write("train.conll", "Lima B-LOC\n")
    assert "also an input" in cli("report", *FILES, "--train", train, "-o", train, status=1)[1]


def test_score_gives_one_row_for_each_type_unless_asked_for_all(cli):
    short, full = cli("score", *FILES)[0], cli("score", *FILES, "--full")[0]
    row = cli("score", *FILES, "--format", "json")[0]["per_type"]["LOC"]
    (printed,) = [line.split() for line in short.splitlines() if line.startswith("LOC")]
    assert short.startswith("References: ")
    assert "tags in column 2." in short.splitlines()[0]
    assert printed[-4:] == [f"{row[scheme]['f1']:.4f}" for scheme in ("strict", "exact", "partial", "ent_type")]
    assert "Averages over types" not in short
    assert "Averages over types" in full
    assert full.count("\nLOC") == 4


@pytest.mark.parametrize("start", [3, 5000, 10**9])
def test_with_no_words_a_highlight_gives_its_offsets(start):
    page = report_page(errors(references=[[(start, start + 4, "X")]], predictions=[[]]), "")
    assert f"[{start}:{start + 4}]<small>✗ X · missed" in page
