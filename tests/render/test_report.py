"""What people read: the report's passages and sections, and the score command's tables."""

import csv
import random
import re
import shutil
from html import unescape

import pytest
from support import ROOT, SIMULATED

from ner_schemes import agreement, breakdown, errors, format_report, read_answers, report_page, sweep
from ner_schemes.messages import Notice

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
    assert "predicted too short" in lines(page, "Reference")[0]
    assert "too short" in lines(page, "Prediction")[0]
    assert "<h3>Item 1</h3>" in page


def test_tables_count_sentences_from_one_and_data_from_zero(cli, write):
    path = write("both.txt", "Lima B-LOC O\n")
    assert all(part in cli("errors", path)[0] for part in ("\nSentence 1 ", "Items are numbered from 1,"))
    assert "\n1 & 1 & missed" in cli("errors", path, "--format", "latex")[0]
    assert cli("errors", path, "--format", "csv")[0].splitlines()[1].startswith("0,missed")


def test_the_reports_sections(cli):
    page = cli("report", *FILES)[0]
    assert all(part in page for part in (*(f"{path.name}, read as columns" for path in FILES), "By entity length"))
    assert "<h2>Leaks" not in page
    asked = cli("report", *FILES, "--coverage", "--train", FILES[0])[0]
    assert all(part in asked for part in ("<h2>Coverage", "<h2>Leaks", "<h2>By seen", "<h2>By entity length"))


def test_the_report_never_replaces_the_training_data(cli, write):
    train = write("train.conll", "Lima B-LOC\n")
    assert "also an input" in cli("report", *FILES, "--train", train, "-o", train, status=1)[1]


def test_score_gives_one_row_for_each_type_unless_asked_for_all(cli):
    short, full = cli("score", *FILES)[0], cli("score", *FILES, "--full")[0]
    row = cli("score", *FILES, "--format", "json")[0]["per_type"]["LOC"]
    (printed,) = [line.split() for line in short.splitlines() if line.startswith("LOC")]
    assert re.search(r"^References: .* tags in column 2\.$", short, re.MULTILINE)
    assert printed[-4:] == [f"{row[scheme]['f1']:.2%}" for scheme in ("strict", "exact", "partial", "ent_type")]
    assert "Averages over types" not in short
    assert "Averages over types" in full
    assert full.count("\nLOC") == 4


@pytest.mark.parametrize("start", [3, 5000, 10**9])
def test_with_no_words_a_highlight_gives_its_offsets(start):
    page = report_page(errors(references=[[(start, start + 4, "X")]], predictions=[[]]), "")
    assert f">{start}:{start + 4}<small>✗ X · missed" in page


def test_the_report_shows_notices_in_its_callers_terms(cli, write):
    with pytest.warns(Notice, match="MISC"):
        found = errors(references=[["B-LOC", "O"]], predictions=[["B-LOC", "B-MISC"]])
    assert "type_map={'MISC': 'O'}" in unescape(report_page(found, "").partition("<h2>")[0])
    page, said = cli("report", write("both.txt", "Lima B-LOC B-LOC\nInca O B-MISC\n"))
    assert "--type-map MISC=O" in page.partition("<h2>")[0]
    assert said.count("--type-map MISC=O") == 1


@pytest.mark.parametrize("is_home", [True, False])
def test_the_report_names_no_folder(cli, tmp_path, monkeypatch, is_home):
    folder = tmp_path / "o'private" / "data"
    folder.mkdir(parents=True)
    if is_home:
        monkeypatch.setenv("HOME", str(folder.parent))
    answers = shutil.copy(ROOT / "examples" / "answers.jsonl", folder)
    page = cli("report", answers, "--tag-column", "references,answer")[0]
    assert "private" not in page
    assert "answers.jsonl, line 3</td>" in page


def test_unread_answers_and_made_up_mentions_are_listed_and_marked():
    texts, references = ["Ada left Oslo", "Ada"], [[(0, 3, "PER"), (9, 13, "LOC")], []]
    answers = read_answers(['[["Ada", "PER"], ["left", "LOC"], ["Rome", "LOC"]]', "<PER>Ada"], texts)
    page = report_page(errors(references=references, predictions=answers, texts=texts), "")
    assert "1 answer could not be parsed" in page.partition("<h2>")[0]
    assert "&lt;PER&gt;Ada" in page.partition("<h2>Answers that could not be parsed")[2].partition("<h2>")[0]
    assert ">Rome<" in page.partition("<h2>Predictions that are not in the text")[2].partition("<h2>")[0]
    assert re.findall(r'made-up"[^>]*>(\w+)<small>[^<]*not in the text', page) == ["Rome"]
    assert "word offsets" not in page


def test_people_read_words_and_programs_read_keys(cli):
    for shown in (cli("errors", *FILES)[0], re.sub(r"<.*?>", "", cli("report", *FILES)[0].partition("<body")[2])):
        assert "wrong type and span" in shown
        assert not re.search(r"wrong_type|\bboth\b|reference_text", shown)
    assert ",both," in cli("errors", *FILES, "--format", "csv")[0]


def test_the_users_own_names_are_not_reworded():
    found = agreement({"actual": [["B-X", "O"]], "my_f1": [["B-X", "B-X"]]})
    assert re.search(r"^actual +my_f1 +66.67%$", format_report(found), re.MULTILINE)
    assert "The strict F1 between the two annotators is 66.67%." in format_report(found)


def test_leads_give_the_figures_of_their_results():
    predictions = [[{"start": at, "end": at + 1, "label": "X", "score": 1 - at / 4} for at in range(4)]]
    swept = sweep(references=[[(0, 1, "X")]], predictions=predictions)
    assert "The threshold 1.0 gives the best strict F1, 100.00%, and keeps 25.00% of the" in format_report(swept)
    sliced = breakdown(
        predictions=[["B-X", "O", "O", "O"]], references=[["B-X", "O", "B-X", "I-X"]], by="entity_length"
    )
    assert "By entity length, the strict F1 ranges from 0.00% for “2” to 100.00% for “1”." in format_report(sliced)


def test_each_row_of_a_comparisons_csv_stands_alone(cli):
    files = sorted(SIMULATED.glob("*.jsonl"))
    first, *_, last = csv.DictReader(cli("compare", *files, "--scheme", "exact", "--format", "csv")[0].splitlines())
    interval = cli("compare", *files, "--scheme", "exact", "--format", "json")[0]["systems"][first["b"]]["f1_ci"]
    assert [float(first[f"f1_b_ci_{end}"]) for end in ("low", "high")] == interval
    assert (first["scheme"], first["significant"], last["significant"]) == ("exact", "True", "False")
    assert "do not differ significantly" in last["verdict"]
    assert "mode:span" in first["signature"]


def test_a_sweep_and_a_benchmark_are_plotted(cli, tmp_path):
    pytest.importorskip("matplotlib")
    plot, sets = tmp_path / "plot.svg", SIMULATED / "sets"
    cli("sweep", SIMULATED / "references.jsonl", SIMULATED / "system_a.jsonl", "--coverage", "--plot", plot)
    assert all(label in plot.read_text() for label in ("strict F1", "coverage", "best F1"))
    odd = shutil.copytree(sets / "system_b", tmp_path / r"_$\\b$")  # mathematics to matplotlib, which cannot parse it
    cli("benchmark", sets / "references", sets / "system_a", odd, "--plot", plot)
    assert all(label in plot.read_text() for label in ("forum", "news", "system_a", odd.name))


def test_an_overlapping_vote_is_sent_to_json_lines(cli, write, tmp_path):
    voters = write("a.conll", "Lima B-LOC\n"), write("b.conll", "Lima B-ORG\n")
    said = cli("vote", *voters, "--min-votes", "1", "-o", tmp_path / "vote.conll", status=1)[1]
    assert "the vote, item 1 (counted from 1): " in said
    assert ".jsonl" in said
    cli("vote", *voters, "--min-votes", "1", "-o", tmp_path / "vote.jsonl")
