"""Comparing systems, checked by simulation and against exact enumeration."""

import itertools
import math
import random

import numpy as np
import pytest
from scipy.stats import t, ttest_ind
from simulation import (
    as_tags,
    best_against_worst,
    difference_coverage,
    document_alarms,
    false_alarms,
    macro_coverage,
    runs_alarms,
)
from support import random_tags

from ner_schemes import Corpus, InputError, Notice, Runs, compare, score
from ner_schemes.cli.main import main
from ner_schemes.render.views import comparison_view

PREDICTED, EXPECTED = random_tags(random.Random(0), sentences=200)


def finding(found, size=40):
    return as_tags(np.arange(size) < found)


ALL = finding(40)


def test_the_test_keeps_its_size():
    assert 0.025 <= false_alarms(sentences=150, runs=600) <= 0.07


def test_whole_documents_are_swapped():
    assert document_alarms(150) <= 0.07 < 0.2 < document_alarms(60, resample="sentence")


def test_the_interval_of_a_difference_covers():
    assert 0.92 <= difference_coverage(200, runs=200) <= 0.98


@pytest.mark.parametrize(
    ("scheme", "options", "key"),
    [
        ("strict", {}, "f1"),
        ("partial", {}, "f1"),
        ("exact", {"average": "macro"}, "f1_macro"),
        ("exact", {"entity_type": "X"}, "f1"),
    ],
)
def test_p_value_matches_all_swaps(scheme, options, key):
    a, expected = random_tags(random.Random(3), sentences=8)
    b = [sentence if index % 4 else ["O"] * len(sentence) for index, sentence in enumerate(expected)]
    a, b, expected = [*a, ["B-X", "B-ODD"]], [*b, ["O", "O"]], [*expected, ["B-X", "O"]]

    def row(side, **more):
        result = score(predictions=side, references=expected, **more)
        return (result["per_type"]["X"] if "entity_type" in options else result)[scheme]

    def gap(swaps):
        first, second = zip(*((y, x) if swap else (x, y) for x, y, swap in zip(a, b, swaps)))
        return row(first)[key] - row(second)[key]

    gaps = np.array([gap(swaps) for swaps in itertools.product([False, True], repeat=9)])
    result = compare({"a": a, "b": b}, expected, scheme, 100_000, **options)
    assert result["systems"]["a"] == row(a, confidence_level=0.95)
    assert result["pairs"][0]["difference"] == pytest.approx(gaps[0])
    assert result["pairs"][0]["p_value"] == pytest.approx(np.mean(abs(gaps) >= abs(gaps[0]) - 1e-9), abs=0.006)


def test_compare_three_systems():
    result = compare({"a": PREDICTED, "twin": PREDICTED, "best": EXPECTED}, iter(EXPECTED), n_trials=999)
    same, worse, also_worse = result["pairs"]
    assert (same["p_value"], same["p_holm"], same["significant"], same["interval"]) == (1, 1, False, [0, 0])
    assert (worse["p_value"], worse["significant"]) == (0.001, True)
    assert worse["p_holm"] == also_worse["p_holm"] == 0.003
    assert worse["interval"][0] < worse["difference"] < worse["interval"][1] < 0
    with pytest.raises(ValueError, match="system 'short'"):
        compare({"a": PREDICTED, "short": PREDICTED[1:]}, EXPECTED)


def test_a_comparison_follows_the_seed_and_neither_the_order_nor_global_randomness():
    other = [own if index % 19 else right for index, (own, right) in enumerate(zip(PREDICTED, EXPECTED))]
    documents, before = [index // 3 for index in range(200)], np.random.get_state()[1].tolist()  # noqa: NPY002

    def compared(step, seed):
        systems = {"a": PREDICTED[::step], "b": Corpus(other[::step], documents=documents[::step])}
        return compare(systems, EXPECTED[::step], seed=seed)

    assert compared(1, 1) == compared(-1, 1)
    assert compared(1, 1)["resample"] == "document"
    assert compared(1, 1)["pairs"] != compared(1, 2)["pairs"]
    assert before == np.random.get_state()[1].tolist()  # noqa: NPY002


def test_holm_steps_down_and_decides_what_is_significant():
    pairs = compare({"a": ALL, "b": finding(34), "c": finding(28)}, ALL)["pairs"]
    least, middle, most = sorted(pairs, key=lambda pair: pair["p_value"])
    assert least["p_holm"] == pytest.approx(3 * least["p_value"])
    assert middle["p_holm"] == most["p_holm"] == pytest.approx(2 * middle["p_value"])
    assert most["p_value"] < 0.05
    assert [pair["significant"] for pair in (least, middle, most)] == [True, False, False]


def test_the_interval_is_paired():
    result = compare({"a": finding(210, 400), "b": finding(200, 400)}, finding(400, 400))
    (low, high), (own_low, own_high) = result["pairs"][0]["interval"], result["systems"]["a"]["f1_ci"]
    assert 0 < low < high < low + (own_high - own_low) / 2


def test_a_difference_in_few_sentences_is_in_doubt():
    pair = compare({"a": finding(400, 400), "b": finding(396, 400)}, finding(400, 400))["pairs"][0]
    assert pair["interval"][0] < -0.1 * pair["difference"] < 0


def test_a_few_sentences_that_all_agree_leave_doubt():
    assert 0.5 < compare({"a": ALL[:10], "b": finding(0, 10)}, ALL[:10])["pairs"][0]["interval"][0] < 0.8


@pytest.mark.parametrize("options", [{}, {"average": "macro"}, {"scheme": "partial"}, {"coverage": True}])
def test_the_order_and_names_of_the_systems_change_no_test(options):
    def mended(start):
        return [right if index % 11 == start else own for index, (own, right) in enumerate(zip(PREDICTED, EXPECTED))]

    def tests(*order):
        given = dict(zip("wxyz", (systems[number] for number in order)))
        numbers, found = dict(zip("wxyz", order)), {}
        for pair in compare(given, EXPECTED, n_trials=500, **options)["pairs"]:
            a, b, (low, high) = numbers[pair["a"]], numbers[pair["b"]], pair["interval"]
            found[a, b] = pair["difference"], low, high, pair["p_value"], pair["p_holm"]
            found[b, a] = -pair["difference"], -high, -low, pair["p_value"], pair["p_holm"]
        return found

    systems = [mended(0), mended(1), Runs(map(mended, (2, 3))), Runs(map(mended, (4, 5, 6)))]
    assert tests(0, 1, 2, 3) == tests(3, 2, 1, 0) == tests(1, 3, 0, 2)
    assert 0.01 < tests(0, 1, 2, 3)[0, 1][3] < 1


def test_the_view_ranks_the_best_first_and_only_its_csv_keeps_the_signs_of_the_result():
    result = compare({"weak": finding(10), "best": ALL, "fair": finding(25)}, ALL)
    view = comparison_view(result)
    assert [row[:2] for row in view.tables[0].rows] == [[1, "best"], [2, "fair"], [3, "weak"]]
    low, high = result["pairs"][0]["interval"]
    assert view.csv_table.rows[0][:4] == ["weak", "best", pytest.approx(-0.6), [low, high]]
    assert view.tables[1].rows[0][:4] == ["weak", "best", pytest.approx(0.6), [-high, -low]]
    assert view.opening_sentences[0].startswith("best has the highest")


@pytest.mark.parametrize(("types", "entities", "samples"), [(18, 300, 100), (66, 2000, 30)])
def test_the_interval_of_a_macro_difference_covers_with_rare_types(types, entities, samples):
    assert macro_coverage(types, entities, 1.5, "rare types", samples)[0] >= 0.9


def test_common_types_get_the_usual_interval():
    """Each type's F1 is 2r / (1 + r) here, whose variance the delta method gives."""
    references = ALL * 25 + as_tags([True] * 1000, "Y")
    weaker = finding(800, 1000) + as_tags(np.arange(1000) < 800, "Y")
    pair = compare({"a": references, "b": weaker}, references, average="macro")["pairs"][0]
    error = 2 / 1.8**2 * np.sqrt(0.8 * 0.2 / 2000)
    assert np.ptp(pair["interval"]) == pytest.approx(2 * 1.96 * error, rel=0.015)


def test_systems_that_agree_on_all_rare_types_leave_doubt():
    rare = [[f"B-T{number}"] for number in range(9)]
    references = finding(400, 400) + rare
    pair = compare({"a": references, "b": finding(390, 400) + rare}, references, average="macro")["pairs"][0]
    assert pair["interval"][1] > 0.05  # one mistake on a rare type would be worth 0.1


def test_coverage_recall_is_tested_whatever_the_types():
    references = [[(0, 4, "ID" if index % 4 else "PER")] for index in range(12)]
    hidden = [[(0, 2, "A"), (2, 4, "B")]] * 12
    leaky = [[(0, 3 if index < 7 else 4, own[0][2])] for index, own in enumerate(references)]
    systems, options = {"hidden": hidden, "leaky": leaky}, {"coverage": True, "type_map": {"A": "ID", "B": "ID"}}
    result = compare(systems, references, against_first=True, **options)
    expected = score(predictions=leaky, references=references, confidence_level=0.95, **options)
    assert result["systems"]["leaky"] == expected["coverage"] | {"recall_macro": pytest.approx((1 / 3 + 4 / 9) / 2)}
    assert result["pairs"][0]["difference"] == pytest.approx(7 / 12)
    assert result["pairs"][0]["p_value"] == pytest.approx(2 / 2**7, abs=0.004)
    assert result["worse"] == ["leaky"]
    assert "coverage recall fell by 58.33" in result["gate"][0]["reason"]
    assert compare(systems, references, entity_type="ID", **options)["pairs"][0]["difference"] == pytest.approx(5 / 9)
    macro = compare(systems | {"leaky": Runs([leaky] * 2)}, references, average="macro", **options)
    assert macro["pairs"][0]["difference"] == pytest.approx(1 - result["systems"]["leaky"]["recall_macro"])
    assert "recall_sd" in comparison_view(macro).tables[0].header
    with pytest.raises(InputError, match="Give only one"):
        compare(systems, references, "partial", **options)


def test_the_view_ranks_by_what_was_tested():
    references = ALL + as_tags([True] * 4, "Y")
    systems = {"micro": ALL + finding(0, 4), "macro": finding(30) + references[40:]}
    for options, best in [({}, "micro"), ({"average": "macro"}, "macro"), ({"entity_type": "Y"}, "macro")]:
        assert comparison_view(compare(systems, references, **options)).tables[0].rows[0][1] == best
    with pytest.raises(InputError, match="does not occur"):
        compare(systems, references, entity_type="y")
    with pytest.raises(InputError, match="Give only one"):
        compare(systems, references, entity_type="Y", average="macro")


def test_there_are_enough_trials_for_the_correction():
    assert best_against_worst(33)["significant"]
    with pytest.raises(InputError, match="1,099 or more"):
        best_against_worst(11, n_trials=1000)
    assert best_against_worst(11, n_trials=1099)["significant"]


def test_too_few_documents_never_pass_a_gate():
    systems, documents = {"old": finding(60, 60), "new": finding(0, 60)}, np.arange(60) % 5
    with pytest.warns(Notice, match="in 6 documents, but there are entities in only 5"):
        compare(systems, systems["old"], documents=documents)
    with pytest.raises(InputError, match="resample"):
        compare(systems | {"new": finding(59, 60)}, systems["old"], documents=documents, against_first=True)
    with pytest.warns(Notice, match="entities in only 5"):
        assert compare(systems, systems["old"], documents=documents, against_first=True)["worse"] == ["new"]
    for advice in ({"documents": documents, "resample": "sentence"}, {"documents": np.arange(60) % 6}):
        assert compare(systems, systems["old"], against_first=True, **advice)["worse"] == ["new"]
    rare = systems["old"] + as_tags([True] * 3, "Y")
    with pytest.raises(InputError, match="entities in only 3"):
        compare({"old": rare, "new": rare}, rare, entity_type="Y", against_first=True)


def test_a_gate_corrects_only_for_its_own_pairs():
    systems = {"old": finding(30), "worse": finding(23), "better": ALL, "same": finding(30)}
    gate = compare(systems, ALL, against_first=True)
    assert [(pair["a"], pair["significant"]) for pair in gate["pairs"]] == [
        ("old", True),
        ("old", True),
        ("old", False),
    ]
    assert gate["worse"] == ["worse"]
    assert gate["pairs"][0]["p_holm"] == pytest.approx(2 * gate["pairs"][0]["p_value"])


@pytest.mark.parametrize(("spread", "own", "sizes"), [(0, 0.02, (3, 3)), (0.08, 0.3, (3, 3)), (0.08, 0.3, (3, 1))])
def test_equal_recipes_seldom_differ(spread, own, sizes):
    assert runs_alarms(spread, 0, 200, own, sizes) <= 0.07


def test_a_better_recipe_is_found():
    assert runs_alarms(0.01, 0.1, 40) >= 0.85


def test_runs_that_vary_far_more_than_sentences_get_welchs_test():
    found = {"a": (3000, 4000, 5000), "b": (7000, 8000, 9500)}
    systems = {name: Runs(finding(each, 10_000) for each in runs) for name, runs in found.items()}
    result = compare(systems, finding(10_000, 10_000))
    a, b = ([2 * each / (each + 10_000) for each in runs] for runs in found.values())
    row, pair = result["systems"]["a"], result["pairs"][0]
    assert (row["f1"], row["sd"]["f1"]) == pytest.approx((np.mean(a), np.std(a, ddof=1)))
    assert [run["f1"] for run in row["runs"]] == pytest.approx(a)
    assert pair["difference"] == pytest.approx(np.mean(a) - np.mean(b))
    assert pair["p_value"] == pytest.approx(ttest_ind(a, b, equal_var=False).pvalue, rel=0.05)


def test_runs_are_no_surer_than_their_documents_allow():
    systems = {"a": Runs([finding(60, 60)] * 2), "b": Runs([finding(0, 60)] * 2)}
    assert compare(systems, finding(60, 60), documents=np.arange(60) % 10)["pairs"][0]["p_value"] == 2 / 2**10


def test_the_luck_of_runs_is_counted_once():
    """Runs that differ only as their luck on the sentences explains are as sure as runs that tie."""

    def width(extra):
        rng = np.random.default_rng(0)
        runs = [as_tags(rng.permutation(400) < 200 + each) for each in (-extra, 0, extra)]
        pair = compare({"a": Runs(runs), "b": Runs([finding(400, 400)] * 3)}, finding(400, 400))["pairs"][0]
        return np.ptp(pair["interval"])

    assert width(6) < 1.12 * width(0)


def test_a_lone_run_is_taken_to_vary_as_those_it_faces():
    runs, lone = Runs(finding(each, 4000) for each in (2800, 3000, 3200)), finding(3000, 4000)
    pairs = compare({"runs": runs, "lone": lone, "steady": Runs([lone] * 3)}, finding(4000, 4000))["pairs"]
    assert np.ptp(pairs[0]["interval"]) == pytest.approx(2 * np.ptp(pairs[1]["interval"]), rel=0.05)


def test_the_interval_on_few_documents_is_students():
    missed = np.array([1, 9, 2, 8, 0, 10])
    systems = {"a": finding(1200, 1200), "b": as_tags(np.arange(200) >= missed[:, None])}
    pair = compare(systems, systems["a"], documents=np.arange(6).repeat(200))["pairs"][0]
    leads = missed / (400 - missed)
    error = np.sqrt(leads.var(ddof=1) / 6 + 2 * (leads.mean() / 6) ** 2)
    assert np.ptp(pair["interval"]) == pytest.approx(2 * t.ppf(0.975, 5) * error, rel=0.03)


def test_runs_at_the_edges():
    runs = Runs([finding(20), finding(30)])
    pair = compare({"a": runs, "b": runs}, ALL)["pairs"][0]
    assert (pair["interval"], pair["p_value"]) == ([0, 0], 1)
    assert compare({"a": Runs([ALL]), "b": finding(30)}, ALL) == compare({"a": ALL, "b": finding(30)}, ALL)
    with pytest.raises(InputError, match="run 2 of system 'a'"):
        compare({"a": Runs([ALL, ALL[1:]]), "b": ALL}, ALL)
    for wrong in ([], "file.txt", Corpus(ALL)):
        with pytest.raises(InputError, match="each run's predictions"):
            Runs(wrong)


def test_the_command_gates_on_the_system_named_first(cli, write, capsys):
    right, good, fine, bad, poor = (
        str(write(f"{found}.txt", "".join(f"w {tag}\n\n" for (tag,) in finding(found)))) for found in (40, 38, 37, 9, 8)
    )
    strong, weak = ("--runs", "strong", good, fine), ("--runs", "weak", bad, poor)
    for systems, status in [
        ((good, bad), 3),
        ((bad, good), 0),
        ((good, fine), 0),
        ((*strong, *weak), 3),
        ((*weak, *strong), 0),
        ((good, *weak), 3),
        ((*weak, "--seed", "1", good), 0),
        (("--average", "macro", good, bad), 3),
    ]:
        assert main(["compare", right, *systems, "--fail-if-worse"]) == status
        assert ("which is significant" in capsys.readouterr().err) == bool(status)
    assert "F1 SD" in cli("compare", right, good, *weak)[0]
    assert "F1 of X" in cli("compare", right, good, bad, "--entity-type", "X")[0]
    assert "needs a name" in cli("compare", right, good, "--runs", fine, bad, poor, status=1)[1]
    assert "two or more" in cli("compare", right, status=1)[1]


@pytest.mark.parametrize(("wins", "losses"), [(16, 10), (17, 11), (35, 28), (128, 110), (129, 120), (300, 270)])
def test_many_sentences_that_differ_alike_give_the_sign_test(wins, losses):
    a, b = [["B-X"]] * wins + [["O"]] * losses, [["O"]] * wins + [["B-X"]] * losses
    (pair,) = compare({"a": a, "b": b}, [["B-X"]] * len(a), n_trials=200_000)["pairs"]
    exact = 2 * sum(math.comb(len(a), count) for count in range(losses + 1)) / 2 ** len(a)
    assert pair["p_value"] == pytest.approx(exact, abs=0.004)
