"""Writes the errors for records in which it is unclear which key holds the annotations.

A key is suggested only after the records have been read with it successfully.
"""

from collections.abc import Sequence

from ner_schemes.formats.advice import (
    CONVERT_IF_THAT_FAILS,
    CONVERT_THE_FILE,
    MAX_TRIALS,
    Reader,
    Trials,
    suggest_values,
    try_values,
)
from ner_schemes.formats.interface import Request, RequestedCorpus
from ner_schemes.formats.names import OTHER_LAYER_NAMES, plain_name
from ner_schemes.formats.records.keys import SPANS, TAGS, UNCLEAR, ask_for_two_keys, detect_form, find_annotations
from ner_schemes.formats.records.table import RecordTable
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Part, Setting, quoted


class KeyAdvisor:
    """Finds out which values of `tag_column` would read a table of records."""

    def __init__(self, table: RecordTable, request: Request, read: Reader) -> None:
        self._table = table
        self._request = request
        self._read = read

    def advise_among(self, corpus_name: str | None, keys: list[str]) -> list[Part]:
        """Try each key as `tag_column`. Return advice that suggests the working keys and says why the others fail."""
        trials = self._try_keys(corpus_name, keys)
        return trials.suggest(limit=len(keys)) + trials.explain_errors(trials.errors)

    def explain_one_file(self, keys: Sequence[str]) -> InputError:
        """Return the error for a single file in which the keys of the references and the predictions are unclear."""
        candidates = self._list_candidates(keys)
        # Suggest the first key that works as references, and then the first other key that works as predictions.
        suggested_keys = self._try_keys(REFERENCES, candidates).with_entities[:1]
        if not suggested_keys:
            return self.explain_no_annotations(REFERENCES, keys)
        suggested_keys += self._try_keys(
            PREDICTIONS, [key for key in candidates if key not in suggested_keys]
        ).with_entities[:1]
        return ask_for_two_keys(list(self._table.values.children), suggested_keys)

    def explain_no_annotations(self, corpus_name: str | None, keys: Sequence[str]) -> InputError:
        """Return the error for records in which none of `keys` clearly holds tags or spans."""
        children = self._table.values.children
        problem = f"none of the keys {quoted(list(children))} clearly holds tags or spans."
        trials = self._try_keys(corpus_name, self._list_candidates(keys))
        if trials.working:
            return InputError(problem, *trials.suggest())

        # If a key does hold tags or spans, its trial failed because of a bad value. Report the first such error.
        if invalid_keys := [key for key in trials.errors if self._detect_form(key) in (TAGS, SPANS)]:
            return InputError(problem, *trials.explain_errors(invalid_keys[:1]))
        advice: list[Part] = []
        if span_candidates := [key for key, error in trials.errors.items() if self._needs_span_keys(key, error)]:
            key = span_candidates[0]
            advice = [f" If {quoted(key)} holds spans, use ", *suggest_values(corpus_name, [key])]
            advice += [", and name the keys of their start, end, type or text with ", Setting("span_keys"), "."]
        elif sum(children[key].kinds == {float} for key in keys) > 1:  # two numbers may be a start and an end
            advice = [" If each record is one entity, name its start, end and type with ", Setting("span_keys"), "."]
        found = f" The first record is {quoted(dict(self._table.records[0]))}."
        if advice:
            return InputError(problem, found, *advice, f" {CONVERT_IF_THAT_FAILS}")
        return InputError(problem, found, f" No option can read these records. {CONVERT_THE_FILE}")

    def _needs_span_keys(self, key: str, error: InputError) -> bool:
        """Return whether the option `span_keys` could fix the error that reading this key gave.

        It cannot if the dicts in the key's lists have only one key, because a span needs at least two.
        """
        asks_for_span_keys = any(setting.name == "span_keys" for setting in error.settings)
        return asks_for_span_keys and len(self._table.lists(key).elements.keys) != 1

    def _try_keys(self, corpus_name: str | None, keys: Sequence[str]) -> Trials:
        """Read the records once with each key as `tag_column`. A key that is an empty string is skipped."""
        return try_values(
            self._request._replace(corpora=[RequestedCorpus(corpus_name)]), "tag_column", filter(None, keys), self._read
        )

    def _detect_form(self, path: str) -> str | None:
        """Return what a key holds (TAGS, SPANS, EMPTY, UNCLEAR or None), judged as if the user had named it."""
        return detect_form(self._table.lists(path), self._request.options, is_expected=True)

    def _list_candidates(self, keys: Sequence[str]) -> list[str]:
        """List the keys and paths that are worth a trial, beginning with those that hold tags or spans."""
        children, options = self._table.values.children, self._request.options
        found = [path for key in keys for path, _ in find_annotations(key, children[key], options)]
        # If a path such as model.entities was found, "model" itself is left out. It would be read as a list of
        # entities for each type, with the type "entities".
        skipped = {path.partition(".")[0] for path in found}
        others = [key for key in keys if key not in skipped and plain_name(key) not in OTHER_LAYER_NAMES]
        candidates = dict.fromkeys([*found, *filter(self._may_hold_annotations, others)])
        return sorted(candidates, key=self._holds_tags_or_spans, reverse=True)[:MAX_TRIALS]

    def _may_hold_annotations(self, key: str) -> bool:
        """Tell whether a key holds tags, spans or nested values. A flat list of keywords, for example, does not."""
        form, values = self._detect_form(key), self._table.lists(key)
        is_nested = dict in values.kinds or bool(values.elements.kinds & {list, dict})
        return form in (TAGS, SPANS) or (form == UNCLEAR and is_nested)

    def _holds_tags_or_spans(self, path: str) -> bool:
        """Tell whether a key clearly holds annotations. Numbers do not count, since they need not be label ids."""
        return self._detect_form(path) in (TAGS, SPANS) and self._table.lists(path).elements.kinds != {float}
