"""Writes the errors for records whose annotations are under no clear key. A key is offered only once it was read."""

from collections.abc import Sequence

from ner_schemes.formats.advice import CONVERT_THE_FILE, MAX_TRIALS, Reader, Trials, try_values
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
        return self._try_keys(side, keys).advice("Name one with", most=len(keys))

    def explain_one_file(self, keys: Sequence[str]) -> InputError:
        """Return the error for a file that must hold both corpora, but whose keys do not say which is which."""
        trials = self._try_keys(REFERENCES, self._list_candidates(REFERENCES, keys))
        pair = trials.with_entities[:1]
        others = [key for key in self._list_candidates(PREDICTIONS, keys) if key not in pair]
        if pair:
            pair += self._try_keys(PREDICTIONS, others).with_entities[:1]
        if not pair and not trials.errors:
            return self.explain_no_annotations(REFERENCES, keys)
        return ask_for_two_keys(list(self._table.values.children), pair)

    def explain_no_annotations(self, side: str | None, keys: Sequence[str]) -> InputError:
        """Return the error for records in which none of `keys` clearly holds tags or spans."""
        children = self._table.values.children
        problem = f"none of the keys {quoted(list(children))} clearly holds tags or spans."
        trials = self._try_keys(side, self._list_candidates(side, keys))
        if trials.working:
            return InputError(problem, *trials._replace(errors={}).advice("Name the key to score with"))

        # A key is still worth naming if it has known spans with one bad value, or if a further option may help.
        errors = {key: error for key, error in trials.errors.items() if self._is_promising(key, error)}
        if errors:
            return InputError(problem, *trials._replace(errors=errors).advice("", most=1))
        found = f" The first record is {quoted(dict(self._table.records[0]))}."
        advice: list[Part] = []
        if sum(children[key].kinds == {float} for key in keys) > 1:  # perhaps a start and an end
            advice = [" If each record is one entity, name its start, end and type with ", Setting("span_keys"), "."]
        return InputError(problem, found, *advice, f" {CONVERT_THE_FILE}")

    def _is_promising(self, key: str, error: InputError) -> bool:
        has_known_form = self._detect_form(key) in (TAGS, SPANS)
        return has_known_form or any(setting.name == "span_keys" for setting in error.settings)

    def _try_keys(self, side: str | None, keys: Sequence[str]) -> Trials:
        return try_values(self._request._replace(wanted=[Wanted(side)]), "tag_column", keys, self._read)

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
        certain = [path for path, form in found.items() if form in (TAGS, SPANS)]
        likely, possible = [], []
        for path in dict.fromkeys([*found, *(key for key in keys if plain_name(key) not in OTHER_LAYER_NAMES)]):
            form, values = self._detect_form(path), table.lists(path)
            may_be_answers = path in found and side != REFERENCES and str in table.column(path).kinds
            # A list of plain strings, such as keywords, would be read as invalid tags.
            is_structured = form == UNCLEAR and (dict in values.kinds or bool(values.items.kinds & {list, dict}))
            if form in (TAGS, SPANS):
                (possible if values.items.kinds == {float} else likely).append(path)  # numbers need not be label ids
            elif found.get(path) or may_be_answers or is_structured:
                possible.append(path)
        return list(dict.fromkeys(certain + likely + possible))[:MAX_TRIALS]
