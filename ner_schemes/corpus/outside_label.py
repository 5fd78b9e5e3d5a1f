"""Refuses a table of references whose tags have no prefix and never say O.

With `tag_format="IO"`, any word is a valid tag. A file that writes OTHER outside its entities would then be scored
with OTHER as its most common entity type.
"""

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.tags import OUTSIDE, may_mean_outside
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.options import Options


def check_outside_label(references: Corpus, options: Options) -> None:
    """Raise an error unless the references have an O, `type_map` gives them one, or `entity_types` lists the types."""
    has_line_for_each_token = references.origin is not None and references.element_lines is not None
    is_any_label_a_type = options.has_no_prefixes and not options.entity_types
    if not (is_any_label_a_type and has_line_for_each_token):
        return
    layers = references.layers.tags if references.layers else [references.tags]
    labels_by_layer = [tags.strings or options.id2label or () for tags in layers if tags is not None]
    labels = [label for layer_labels in labels_by_layer for label in layer_labels if label]
    if not labels or any(name in (OUTSIDE, "o") for name in options.renamed(labels)):
        return
    likely_outside = [label for label in labels if may_mean_outside(label)]
    raise InputError(
        f"the references have the labels {quoted(labels)} but no O, so every token would be part of an entity. "
        "Name the label that means O with ",
        Setting("type_map", {likely_outside[0]: OUTSIDE} if len(likely_outside) == 1 else None),
        ", or list the entity types with ",
        Setting("entity_types"),
        ". If each row of the table is an entity and not a token, name its columns with ",
        Setting("span_keys"),
        ".",
        place=references.place(""),
    )
