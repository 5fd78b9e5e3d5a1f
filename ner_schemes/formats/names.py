"""The documented names of columns and keys. A name is on a list or it is not; nothing is matched by pattern."""

from collections.abc import Sequence

from ner_schemes.messages import PREDICTIONS, REFERENCES


def plain_name(name: str) -> str:
    """A name as the lists spell it.

    >>> plain_name(" NE-Tag"), plain_name("Sentence #")
    ('ne_tag', 'sentence_#')
    """
    return "_".join(name.casefold().replace("-", " ").split())


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _joined(first: Sequence[str], second: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{one}_{other}" for one in first for other in second)


def _alone_or_with_annotations(side_words: Sequence[str]) -> tuple[str, ...]:
    return (*side_words, *_joined(side_words, ANNOTATION_NAMES), *_joined(ANNOTATION_NAMES, side_words))


TOKEN_NAMES = _words("tokens token words word form forms")
TEXT_NAMES = _words("text sentence content document full_text source_text raw_text")
CUSTOM_ID = "custom_id"  # what the batch APIs of LLMs call the user's id, beside an "id" of their own
# `convert` and `filter` set this key to true in what they write from a table with a row for each entity. It says that
# an item which the file does not list has no entities.
OMITS_EMPTY_ITEMS_KEY = "omits_empty_items"
ID_NAMES = (CUSTOM_ID, *_words("id uid uuid guid idx example_id sentence_id sent_id"))

_NUMBER_WORDS = _words("id idx index no nr num number #")
SENTENCE_NAMES = (*_words("sentence sent sentence# sentenceid sentid"), *_joined(("sentence", "sent"), _NUMBER_WORDS))
DOCUMENT_NAMES = (*_words("document doc documentid docid"), *_joined(("document", "doc"), _NUMBER_WORDS))

_TAG_WORDS = _words("tag tags label labels")
_TASK_WORDS = _words("ner ne bio iob iob2 entity")
ANNOTATION_NAMES = (
    *_TAG_WORDS,
    *_TASK_WORDS,
    *_joined(_TASK_WORDS, _TAG_WORDS),
    *_words("tag_id tag_ids label_id label_ids span spans entities ents annotation annotations mentions extractions"),
)

REFERENCE_WORDS = _words("gold golden reference references ref true truth ground_truth expected actual target targets")
PREDICTION_WORDS = _words("pred preds predict predicted prediction predictions system sys hyp hypothesis guess guessed")
REFERENCE_NAMES = (*_alone_or_with_annotations(REFERENCE_WORDS), "y_true", "y_gold", "gold_standard")
PREDICTION_NAMES = (*_alone_or_with_annotations(PREDICTION_WORDS), "y_pred", "y_hat")

_LAYER_WORDS = _words("pos upos xpos chunk chunks lemma lemmas dep deps deprel head heads feats")
OTHER_LAYER_NAMES = (
    *_LAYER_WORDS,
    *_joined(_LAYER_WORDS, (*_TAG_WORDS, "ids")),
    *_words("input_ids attention_mask token_type_ids special_tokens_mask offset_mapping offsets word_ids"),
    *_words("token_id word_id relations bboxes boxes"),
)

_SIDES = dict.fromkeys(REFERENCE_NAMES, REFERENCES) | dict.fromkeys(PREDICTION_NAMES, PREDICTIONS)


def side_named(name: str) -> str | None:
    """The side that a heading or key stands for, if it is on either list.

    >>> side_named("Gold tags"), side_named("ner_pred"), side_named("predicate")
    ('references', 'predictions', None)
    """
    return _SIDES.get(plain_name(name))
