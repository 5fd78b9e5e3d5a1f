"""An audit's interval, where the extractions of one sentence may be wrong together."""

import pytest
from audit_simulation import DESIGNS, simulate
from scipy.stats import binomtest

from ner_schemes import audit


def items(*goods, size=20, **columns):
    return [
        {"extraction_id": f"{item}_{n}", "sentence_id": item, "judgement": n < good, **columns}
        for item, good in enumerate(goods)
        for n in range(size)
    ]


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(("precision", "correlation"), [(0.5, 0.2), (0.8, 0.5), (0.98, 1)])
def test_the_interval_covers_where_errors_cluster(design, precision, correlation):
    (coverage, _), (as_if_independent, _) = simulate(DESIGNS[design], precision, correlation, 200)
    assert coverage >= 0.9
    assert coverage > as_if_independent


@pytest.mark.parametrize("design", ["30 items of 20", "100 sentences of about 1.6"])
def test_it_grows_little_where_they_do_not(design):
    (_, width), (_, as_if_independent) = simulate(DESIGNS[design], 0.8, 0, 200)
    assert as_if_independent <= width < 1.15 * as_if_independent


def test_with_one_extraction_to_a_sentence_it_is_wilsons():
    result = audit(items(*[1] * 17, 0, 0, 0, size=1), confidence_level=0.9)
    assert result["overall"]["interval"] == pytest.approx(binomtest(17, 20).proportion_ci(0.9, "wilson"))


def test_the_unit_is_stated_and_t_ignores_sentences(cli, write):
    rows = items(20, 20, 0, 20)
    unnamed = [row | {"sentence_id": ""} for row in rows]
    assert audit(rows, "t")["overall"]["interval"] == audit(unnamed, "t")["overall"]["interval"]
    assert [each["unit"] for each in (audit(rows), audit(rows, "t"), audit(unnamed))] == [
        "sentence",
        *["extraction"] * 2,
    ]
    sheet = write("a.csv", "extraction_id,sentence_id,judgement\na,1,good\nb,1,bad\n")
    assert "95% Wilson intervals by sentence" in cli("audit", sheet)[0]
    assert "t intervals by extraction" in cli("audit", sheet, "--interval", "t")[0]


def test_a_gap_between_groups_that_were_drawn_apart_is_no_clustering():
    def width(**columns):
        rows = [
            row
            for group, good in (("a", 20), ("b", 10))
            for row in items(*[good] * 15, group=group, corpus=group, **columns)
        ]
        low, high = audit(rows)["overall"]["interval"]
        return high - low

    assert width(sampled="15 of 900") < 0.07 < 0.18 < width()


def test_sentences_of_two_corpora_are_not_one_for_sharing_an_id():
    rows = [row | {"extraction_id": f"{name}{row['extraction_id']}"} for name in "ab" for row in items(1, 0, size=1)]
    rows = [row | {"corpus": row["extraction_id"][0]} for row in rows]
    assert audit(rows)["overall"]["interval"] == pytest.approx(binomtest(2, 4).proportion_ci(method="wilson"))
