"""What the Score tab shows."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from ner_schemes.analysis.error_analysis import KINDS, ErrorAnalysis
from ner_schemes.analysis.slices import BUILT_IN
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.interface import InputFile
from ner_schemes.formats.read_file import read_against, read_side
from ner_schemes.jobs.scoring import REPORT_DEFAULTS, find_mistakes, slice_mistakes
from ner_schemes.jobs.settings import Settings
from ner_schemes.messages import REFERENCES, SIDES, InputError, defer_warnings, warn
from ner_schemes.options import READ_FILE_OPTIONS, SCORE_OPTIONS, only
from ner_schemes.render import pages, views
from ner_schemes.render.markup import element, fragment, note
from ner_schemes.render.passages import passages, passages_html
from ner_schemes.render.summaries import KIND_LABELS, how_read
from ner_schemes.result_types import View, view_of
from ner_schemes.web.inputs import Files, Pasted, as_answers, in_folders
from ner_schemes.web.results import (
    Choices,
    Section,
    Shown,
    as_control,
    as_files,
    choose,
    choose_type,
    hearing,
    message_html,
    paged,
    waiting_for,
)

_MAX_SHOWN_CALL = 20_000  # characters


def score(settings: Settings, references: Files, predictions: Files = (), train: Files = ()) -> Shown:
    files, given = in_folders([*references, *predictions], SIDES), {**REPORT_DEFAULTS, **settings}
    if predictions and isinstance(files[1], Pasted):
        files[1] = _as_records(files[0], files[1], only(READ_FILE_OPTIONS, settings))
    with defer_warnings() as notices, waiting_for("the predictions", not predictions):
        analysis, read = find_mistakes(files[0], files[1] if predictions else None, given)
    names = ["the pasted text" if isinstance(file, Pasted) else file.name for file in files]
    result, unit = analysis.result, analysis.evaluation.alignment.unit
    sources = [how_read(role, name, corpus, unit) for (role, corpus), name in zip(read, (names[0], names[-1]))]
    sources += [f"Training data: {file.name}." for file in train]

    def report() -> str:
        title = " against ".join(dict.fromkeys(reversed(names)))
        return pages.report_page(analysis, title, notices=[notice.worded(as_control) for notice in notices])

    sections: dict[str, Callable[[Choices], Section]] = {}
    if "coverage" in result:
        sections["Leaks"] = lambda _: Section(pages.coverage_html(analysis))
    sections["In the text"] = partial(_sentences, analysis)
    if analysis:
        sections["What to fix"] = lambda _: Section(pages.fixes_html(analysis))
    if result.get("not_in_text"):
        sections["Made-up names"] = lambda _: _listed("made-up", view_of(analysis.made_up))
    if result.get("unparsed"):
        sections["Unread answers"] = lambda _: _listed("unread", view_of(analysis.unparsed))
    sections["Types"] = lambda _: Section(
        fragment(pages.types_html(result, analysis.scheme), pages.confusion_html(analysis))
    )
    sections["Slices"] = partial(_slices, analysis, train, settings)
    sections["In Python"] = lambda _: _python_call(files, given)
    downloads = {"report.html": report, **as_files("scores", views.score_view(result))}
    return Shown(
        pages.lead_html(analysis), pages.scores_html(result), sources, downloads, sections, result["signature"]
    )


def _listed(name: str, view: View) -> Section:
    return Section(pages.view_html(view), as_files(name, view))


def _as_records(references: InputFile, predictions: InputFile, options: Settings) -> InputFile:
    """Pasted predictions may be a model's raw answers, which read as nothing, or as bare lists of tags."""
    with hearing():  # the files are read again for their scores
        with suppress(InputError):
            found = read_against(references, [predictions], options)[1]
            if found.tags is None or found.tags.are_ids or found.has_words:
                return predictions
        texts = read_side(references, REFERENCES, options).plain_texts
    if texts and (records := as_answers(predictions, texts)):
        warn("The pasted predictions were read as a language model's raw answers.")
        return records
    return predictions


def _sentences(analysis: ErrorAnalysis, choices: Choices) -> Section:
    entity_type, types = choose_type(choices, analysis.types)
    of_type = analysis.filter([entity_type] if entity_type else None)
    times = Counter(row.kind for row in of_type)
    labels = {kind: f"{KIND_LABELS[kind]} ({times[kind]:,})" for kind in KINDS}
    kind, kinds = choose(choices, "Mistake", {"": f"all ({len(of_type):,})", **labels})
    mistakes = of_type.filter(kinds=[kind] if kind else None)
    shown, turning = paged(choices, passages(analysis, mistakes, with_correct=not kind and not entity_type))
    return Section(fragment(kinds, types, passages_html(analysis, shown), turning))


def _slices(analysis: ErrorAnalysis, train: Files, settings: Settings, choices: Choices) -> Section:
    labels = {name: name.replace("_", " ") for name in BUILT_IN} | {"seen": "seen in training"}
    fields = [name for corpus in analysis.evaluation.alignment.corpora.values() for name in _fields(corpus)]
    by, slicing = choose(
        choices, "Slice by", labels | {name: f"the field {name}" for name in fields if name not in labels}
    )
    try:
        if by == "seen" and not train:
            raise InputError("Upload the training data, under “More options” of your own data.")
        with hearing() as notices:
            slices, read = slice_mistakes(analysis, train[0] if by == "seen" else None, {**settings, "by": by})
    except InputError as error:
        return Section(fragment(slicing, message_html(error)))
    assert slices is not None
    shown = Shown.of("slices", views.breakdown_view(slices, analysis.scheme), read)
    html = fragment(slicing, shown.lead, map(message_html, notices), shown.body, map(note, shown.sources))
    return Section(html, shown.downloads)


def _fields(corpus: Corpus) -> list[str]:
    """Those that can slice, which the first item must have too."""
    own = corpus.meta[0] if corpus.meta else {}
    inner = [own[holder] for holder in ("meta", "metadata") if isinstance(own.get(holder), dict)]
    names = [name for fields in (own, *inner) for name, value in fields.items() if isinstance(value, str | int | float)]
    return names if corpus.documents is None else [*names, "document"]


def _python_call(files: Sequence[InputFile], settings: Settings) -> Section:
    arguments = [repr(file.content if isinstance(file, Pasted) else file.name) for file in files]
    arguments += [f"{name}={value!r}" for name, value in only(READ_FILE_OPTIONS, settings).items()]
    keywords = "".join(f", {name}={value!r}" for name, value in only(SCORE_OPTIONS, settings).items())
    has_folders = any("/" in file.name or file.is_folder for file in files)
    advice = "# Put each side's files in the folder named here, or change the paths.\n" if has_folders else ""
    reading = f"files = ner_schemes.read_files({', '.join(arguments)})"
    call = f"import ner_schemes\n\n{advice}{reading}\nresult = ner_schemes.score(**files.sides{keywords})\n"
    shown = element("pre", call) if len(call) <= _MAX_SHOWN_CALL else note("The call holds all your text.")
    return Section(shown, {"scores.py": lambda: call})
