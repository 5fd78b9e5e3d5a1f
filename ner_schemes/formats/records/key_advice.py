"""Writes the errors for records whose annotations are under no clear key. A key is offered only once it was read."""

from collections.abc import Sequence

from ner_schemes.formats.advice import CONVERT_THE_FILE, MAX_TRIALS, Reader, Trials, suggest_values, try_values
from ner_schemes.formats.interface import Request, Wanted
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

    def advise_among(self, side: str | None, keys: list[str]) -> list[Part]:
        """Return the advice for a corpus that could be under any of several keys."""
        trials = self._try_keys(side, keys)
        return trials.suggest(most=len(keys)) + trials.explain_errors(trials.errors)

    def explain_one_file(self, keys: Sequence[str]) -> InputError:
        """Return the error for a file that must hold both corpora, but whose keys do not say which is which."""
        trials = self._try_keys(REFERENCES, self._list_candidates(REFERENCES, keys))
        pair = trials.with_entities[:1]
        if not pair and not trials.errors:
            return self.explain_no_annotations(REFERENCES, keys)
        others = [key for key in self._list_candidates(PREDICTIONS, keys) if key not in pair]
        pair += self._try_keys(PREDICTIONS, others).with_entities[:1]
        return ask_for_two_keys(list(self._table.values.children), pair)

    def explain_no_annotations(self, side: str | None, keys: Sequence[str]) -> InputError:
        """Return the error for records in which none of `keys` clearly holds tags or spans."""
        children = self._table.values.children
        problem = f"none of the keys {quoted(list(children))} clearly holds tags or spans."
        trials = self._try_keys(side, self._list_candidates(side, keys))
        if trials.working:
            return InputError(problem, *trials.suggest())

        # A key with known tags or spans fails only because of a bad value, which its error names.
        if faulty := [key for key in trials.errors if self._detect_form(key) in (TAGS, SPANS)]:
            return InputError(problem, *trials.explain_errors(faulty[:1]))
        advice: list[Part] = []
        if unknown_spans := [key for key, error in trials.errors.items() if self._needs_span_keys(key, error)]:
            advice = [f" If {quoted(unknown_spans[0])} holds spans, use ", *suggest_values(side, unknown_spans[:1])]
            advice += [", and name the keys of their start, end, type or text with ", Setting("span_keys"), "."]
        elif sum(children[key].kinds == {float} for key in keys) > 1:  # perhaps a start and an end
            advice = [" If each record is one entity, name its start, end and type with ", Setting("span_keys"), "."]
        found = f" The first record is {quoted(dict(self._table.records[0]))}."
        return InputError(
            problem,
            found,
            *advice,
            " No other option can read it. " if advice else " No option can read it. ",
            CONVERT_THE_FILE,
        )

    def _needs_span_keys(self, key: str, error: InputError) -> bool:
        """Return whether a key may hold spans under unknown keys. A dict with a single key cannot be a span."""
        asks_for_span_keys = any(setting.name == "span_keys" for setting in error.settings)
        return asks_for_span_keys and len(self._table.lists(key).items.keys) != 1

    def _try_keys(self, side: str | None, keys: Sequence[str]) -> Trials:
        return try_values(self._request._replace(wanted=[Wanted(side)]), "tag_column", filter(None, keys), self._read)

    def _detect_form(self, path: str) -> str | None:
        """Return the form that a key would have if the user named it."""
        return detect_form(self._table.lists(path), self._request.options, True)

    def _list_candidates(self, side: str | None, keys: Sequence[str]) -> list[str]:
        """List the keys and paths that are worth a trial, beginning with those that hold tags or spans."""
        table = self._table
        found = {
            path: form
            for key in keys
            for path, form in find_annotations(key, table.values.children[key], self._request.options)
        }
        # If a path such as model.entities was found, "model" itself is left out. It would be read as a list of
        # entities for each type, with the type "entities".
        parents = {path.partition(".")[0] for path in found if path not in keys}
        other_keys = [key for key in keys if key not in parents and plain_name(key) not in OTHER_LAYER_NAMES]
        certain = [path for path, form in found.items() if form in (TAGS, SPANS)]
        likely: list[str] = []
        possible: list[str] = []
        for path in dict.fromkeys([*found, *other_keys]):
            form, values = self._detect_form(path), table.lists(path)
            may_be_answers = path in found and side != REFERENCES and str in table.column(path).kinds
            # Other UNCLEAR values, such as lists of keywords, would be read as invalid tags.
            is_structured = form == UNCLEAR and (dict in values.kinds or bool(values.items.kinds & {list, dict}))
            if form in (TAGS, SPANS) and values.items.kinds != {float}:  # numbers may or may not be label ids
                likely.append(path)
            elif form in (TAGS, SPANS) or found.get(path) or may_be_answers or is_structured:
                possible.append(path)
        return list(dict.fromkeys(certain + likely + possible))[:MAX_TRIALS]
