"""Entity predictions as rows with features, the form that sampling, audits and the estimator share."""

from typing import TYPE_CHECKING, Any

from ner_schemes.align.batches import read_batch
from ner_schemes.align.lining_up import LinedUp
from ner_schemes.align.one_side import entities_of
from ner_schemes.corpus.corpus import Corpus, as_corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.inputs import Annotations, Keys, Texts, Tokens
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting
from ner_schemes.options import DEFAULTS, Options, ScoringKeywords
from ner_schemes.review.entity_rows import EntityRows, Predicted
from ner_schemes.review.tables import Row
from ner_schemes.scoring.evaluation import evaluation_of, written_types
from ner_schemes.scoring.schemes import credit_of
from ner_schemes.scoring.selection import in_scoring_units, selected_entities
from ner_schemes.scoring.type_checks import check_named_types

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
    predicted = as_corpus(predictions, PREDICTIONS).with_scored_spans()
    # As the items' records, the ids and groups follow their sentences when joining puts those in another order.
    if ids is not None or groups is not None:
        labels = zip(_checked("ids", ids, len(predicted)), _checked("groups", groups, len(predicted)))
        predicted = predicted.replaced(records=tuple({"id": name, "group": group} for name, group in labels))
    if references is None:
        lined_up, entities, is_correct = *_by_themselves(predicted.with_words(texts, tokens), settings), None
    else:
        evaluation = evaluation_of(read_batch(predicted, references, texts, tokens), settings)
        lined_up, entities = evaluation.lined_up, evaluation.entities
        is_correct = credit_of(evaluation.states, scheme) == 1
    joined = lined_up.sides.predictions if lined_up.sides else predicted
    records, total = joined.records or (), len(entities.offsets) - 1
    ids = None if ids is None else _checked("ids", [record["id"] for record in records], total)
    groups = None if groups is None else _checked("groups", [record["group"] for record in records], total)
    return EntityRows.of(Predicted(lined_up, entities, ids, groups, is_correct))


def _by_themselves(predictions: Corpus, options: Options) -> tuple[LinedUp, EntityTable]:
    try:
        lined_up = entities_of(predictions, options).lined_up
    except InputError as error:
        raise error.moved(side=PREDICTIONS if error.side == REFERENCES else error.side) from None
    check_named_types(written_types(lined_up.entities, options), options)
    return lined_up, in_scoring_units(selected_entities(lined_up, options), options)


def _checked(name: str, values: Any, sentences: int) -> list[Any]:
    if values is None:
        return [None] * sentences
    if isinstance(values, str) or len(listed := list(values)) != sentences:
        raise InputError(f"{name} must be a list with one item for each of the {sentences} sentences.")
    return listed
