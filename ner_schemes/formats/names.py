"""Lists the documented names of columns and keys, which are recognised without any option.

A name must be on a list exactly, apart from letter case, spaces and hyphens. Nothing is matched by a pattern.
"""

from collections.abc import Sequence

from ner_schemes.messages import PREDICTIONS, REFERENCES


def plain_name(name: str) -> str:
    """Return a name as the lists spell it: in lower case, with underscores.

    Examples:
        >>> plain_name(" NE-Tag"), plain_name("Sentence #")
        ('ne_tag', 'sentence_#')
    """
    return "_".join(name.casefold().replace("-", " ").split())


def _split(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _combine(first: Sequence[str], second: Sequence[str]) -> tuple[str, ...]:
    """Return every name that has a word from `first` and then a word from `second`, such as "ner_tags"."""
    return tuple(f"{first_word}_{second_word}" for first_word in first for second_word in second)


def _add_annotation_names(words: Sequence[str]) -> tuple[str, ...]:
    """Return the words alone and joined to each annotation name: "gold" gives "gold", "gold_tags", "tags_gold", etc."""
    return (*words, *_combine(words, ANNOTATION_NAMES), *_combine(ANNOTATION_NAMES, words))


TOKEN_NAMES = _split("tokens token words word form forms")
TEXT_NAMES = _split("text sentence content document full_text source_text raw_text")
CUSTOM_ID = "custom_id"  # what the batch APIs of LLMs call the user's id, because "id" is the API's id
# `convert` and `filter` set this key to true in what they write from a table with a row for each entity. It says that
# the file leaves out the items that have no entities.
OMITS_EMPTY_ITEMS_KEY = "omits_empty_items"
ID_NAMES = (CUSTOM_ID, *_split("id uid uuid guid idx example_id sentence_id sent_id"))

_NUMBER_WORDS = _split("id idx index no nr num number #")
SENTENCE_NAMES = (*_split("sentence sent sentence# sentenceid sentid"), *_combine(("sentence", "sent"), _NUMBER_WORDS))
DOCUMENT_NAMES = (*_split("document doc documentid docid"), *_combine(("document", "doc"), _NUMBER_WORDS))

_TAG_WORDS = _split("tag tags label labels")
_TASK_WORDS = _split("ner ne bio iob iob2 entity")
ANNOTATION_NAMES = (
    *_TAG_WORDS,
    *_TASK_WORDS,
    *_combine(_TASK_WORDS, _TAG_WORDS),
    *_split("tag_id tag_ids label_id label_ids span spans entities ents annotation annotations mentions extractions"),
)

REFERENCE_WORDS = _split("gold golden reference references ref true truth ground_truth expected actual target targets")
PREDICTION_WORDS = _split("pred preds predict predicted prediction predictions system sys hyp hypothesis guess guessed")
REFERENCE_NAMES = (*_add_annotation_names(REFERENCE_WORDS), "y_true", "y_gold", "gold_standard")
PREDICTION_NAMES = (*_add_annotation_names(PREDICTION_WORDS), "y_pred", "y_hat")

# Columns that may look like tags or label ids, but never hold entities.
_LAYER_WORDS = _split("pos upos xpos chunk chunks lemma lemmas dep deps deprel head heads feats")
OTHER_LAYER_NAMES = (
    *_LAYER_WORDS,
    *_combine(_LAYER_WORDS, (*_TAG_WORDS, "ids")),
    *_split("input_ids attention_mask token_type_ids special_tokens_mask offset_mapping offsets word_ids"),
    *_split("token_id word_id relations bboxes boxes text_tokens intent_ranking response_selector"),
)

_CORPUS_BY_NAME = dict.fromkeys(REFERENCE_NAMES, REFERENCES) | dict.fromkeys(PREDICTION_NAMES, PREDICTIONS)


def corpus_named_by(name: str) -> str | None:
    """Return "references" or "predictions" if a heading or key is a documented name for that corpus, or else None.

    Examples:
        >>> corpus_named_by("Gold tags"), corpus_named_by("ner_pred"), corpus_named_by("predicate")
        ('references', 'predictions', None)
    """
    return _CORPUS_BY_NAME.get(plain_name(name))
