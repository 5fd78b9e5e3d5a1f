"""The objects of Azure's Text Analytics SDK, built by its own classes."""

import pytest

from ner_schemes import Corpus, InputError, score, score_each

azure = pytest.importorskip("azure.ai.textanalytics")

TEXTS = ["\U0001f600 in Oslo", "Nobody came"]
REFERENCES = [[(5, 9, "Location")], []]


@pytest.mark.parametrize("offset", [5, 6], ids=["code points", "UTF-16 units"])
@pytest.mark.parametrize(
    ("entity_class", "result_class"),
    [("CategorizedEntity", "RecognizeEntitiesResult"), ("PiiEntity", "RecognizePiiEntitiesResult")],
)
def test_entities_and_whole_results_are_read(entity_class, result_class, offset):
    entity = getattr(azure, entity_class)(
        text="Oslo", category="Location", offset=offset, length=4, confidence_score=0.75
    )
    lists = [[entity], []]
    results = [getattr(azure, result_class)(id=str(number), entities=each) for number, each in enumerate(lists)]
    given = {"references": REFERENCES, "texts": TEXTS}
    for predictions in (lists, results, Corpus(results)):
        assert [score(predictions=predictions, min_score=least, **given)["overall_f1"] for least in (0.7, 0.8)] == [
            1,
            0,
        ]
        assert list(score_each(predictions=predictions, **given)) == [1, 1]


def test_a_document_that_failed_is_an_error():
    failed = azure.DocumentError(id="1", error=azure.TextAnalyticsError(code="InvalidDocument", message="Empty"))
    with pytest.raises(InputError, match=r"sentence 1: Azure returned an error.*InvalidDocument"):
        score(predictions=[azure.RecognizeEntitiesResult(id="0", entities=[]), failed], references=REFERENCES)
