"""Entity predictions as rows with features, the form that sampling, audits and the estimator share."""

from typing import TYPE_CHECKING, Any

from ner_schemes.align.batches import read_batch
from ner_schemes.corpus.corpus import as_corpus
from ner_schemes.corpus.tagging import facing_nothing
from ner_schemes.inputs import Annotations, Keys, Texts, Tokens
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting
from ner_schemes.review.entity_rows import EntityRows, Predicted
from ner_schemes.review.tables import Row
from ner_schemes.scoring.evaluation import evaluation_of
from ner_schemes.scoring.options import DEFAULTS, ScoringKeywords
from ner_schemes.scoring.schemes import credit_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


def extractions(
    *,
    predictions: Annotations,
    references: Annotations | None = None,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    ids: Keys | None = None,
    groups: Keys | None = None,
    scheme: str = "strict",
    **options: "Unpack[ScoringKeywords]",
) -> list[Row]:
    """A row for each predicted entity, and one with a blank `extraction_id` for each sentence that has none.

    Args:
        predictions, texts, tokens, options: as for `score`.
        references: with them, each row's `judgement` says whether `scheme` counts it as correct.
        ids, groups: a value for each sentence.

    Returns:
        Rows for `sample`, `calibrate` and `Estimator.filter`. A span's other keys, such as `score`, become columns.

    Raises:
        InputError: as `score` does.
    """
    return extraction_table(predictions, references, texts, tokens, ids, groups, scheme, **options).rows()


def extraction_table(
    predictions: Annotations,
    references: Annotations | None = None,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    ids: Keys | None = None,
    groups: Keys | None = None,
    scheme: str = "strict",
    **options: "Unpack[ScoringKeywords]",
) -> EntityRows:
    """What `extractions` returns, before any row is made."""
    settings = DEFAULTS.updated(**options).nested()
    if settings.mode != "span":
        raise InputError("Extractions are whole entities. Leave out ", Setting("mode", "token"), ".")
    predicted = as_corpus(predictions, PREDICTIONS)
    given_order = range(len(predicted)) if predicted.origin or predicted.ids else None
    predicted = predicted.replaced(
        meta=given_order, as_spans=predicted.as_spans and predicted.as_spans.replaced(meta=given_order)
    )
    try:
        if references is None:
            settings = settings.updated(unit=settings.unit_of(PREDICTIONS))
            predicted = predicted.with_words(texts, tokens)
            evaluation = evaluation_of(facing_nothing(predicted.as_spans or predicted), settings)
        else:
            evaluation = evaluation_of(read_batch(predicted, references, texts, tokens), settings, needs_spans=True)
    except InputError as error:
        raise error.moved(side=PREDICTIONS if references is None and error.side == REFERENCES else error.side) from None
    lined_up, total = evaluation.lined_up, evaluation.counts.sentences
    # Joining may have put the predictions in another order, which their ids and groups must follow.
    joined_order = lined_up.sides and len(lined_up.sides.predictions) == total and lined_up.sides.predictions.meta
    order, size = (joined_order[:], len(predicted)) if joined_order else (range(total), total)
    ids, groups = (_in_order(name, given, size, order) for name, given in (("ids", ids), ("groups", groups)))
    is_correct = credit_of(evaluation.states, scheme) == 1
    return EntityRows.of(Predicted(evaluation, ids, groups, None if references is None else is_correct))


def _in_order(name: str, values: Any, sentences: int, order: Any) -> list[Any] | None:
    if values is None:
        return None
    if isinstance(values, str) or len(listed := list(values)) != sentences:
        raise InputError(f"{name} must be a list with one item for each of the {sentences} sentences.")
    return list(map(listed.__getitem__, order))
