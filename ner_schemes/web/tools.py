"""Lists the app's tools. Each tool has boxes for its input, controls for its settings, examples, and a job."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ner_schemes.jobs.catalog import load_command
from ner_schemes.jobs.compare import COMPARISON_SETTINGS
from ner_schemes.messages import PREDICTIONS, REFERENCES
from ner_schemes.web import comparing, confidence, examples, scoring
from ner_schemes.web.column_picker import ANNOTATORS
from ner_schemes.web.examples import Example
from ner_schemes.web.llm_answers import ANSWER_CONTROLS
from ner_schemes.web.results import ToolResult


class Box(NamedTuple):
    """Describes a place for uploads, and perhaps for pasted text."""

    name: str
    label: str
    role: str | None = None  # whose columns the visitor may pick in its files: references, predictions or annotators
    holds_many: bool = False  # whether each file is a separate corpus; otherwise a new upload replaces the old one
    is_required: bool = True
    placeholder: str = ""  # a box that has a placeholder also takes pasted text
    controls: Sequence[str] = ()  # the controls that stand directly below the box


class Tool(NamedTuple):
    """Describes one tab of the app."""

    name: str
    action: str  # the label of its button
    description: str  # shown while the tool waits for its input
    job: Callable[..., ToolResult]  # takes the settings, and then the files of each box
    boxes: Sequence[Box]
    main_controls: Mapping[str, str]  # the controls below the boxes, each with its starting text
    settings: Sequence[str]  # the tool's other controls, which are in the folded panels
    examples: Mapping[str, Example]

    @property
    def control_names(self) -> set[str]:
        """The names of everything on the tab that a message may point to."""
        of_boxes = (name for box in self.boxes for name in (box.name, *box.controls))
        return {*self.main_controls, *self.settings, *of_boxes}


def _settings_of(command: str, without: str = "") -> list[str]:
    """Return the names of a command's settings, except the one named by `without`."""
    return [name for name in load_command(command).settings if name != without]


_REFERENCES = Box(REFERENCES, "References", REFERENCES)
_PREDICTIONS = Box(PREDICTIONS, "Predictions", PREDICTIONS)
_USUAL_CONTROLS = {"mode": "", "entity_types": ""}

SCORE = Tool(
    name="score",
    action="Score",
    description="The references are the ground truth, and the predictions are what your model found. Each may be "
    "CoNLL, JSON, a table, brat, spaCy or lists from a notebook. The predictions may also be an LLM's raw answers.",
    job=scoring.score,
    boxes=[
        _REFERENCES._replace(placeholder="The ground truth, such as\nAda B-PER\nwrote O"),
        _PREDICTIONS._replace(placeholder="What your model found", is_required=False, controls=tuple(ANSWER_CONTROLS)),
        Box("train", "Training data (optional)", is_required=False),
    ],
    main_controls=_USUAL_CONTROLS,
    settings=["scheme", *_settings_of("score"), "train_column"],
    examples=examples.SCORE,
)
COMPARE = Tool(
    name="compare",
    action="Compare",
    description="This tool ranks systems, tests whether their differences are significant, and shows what one system "
    "fixed and broke.",
    job=comparing.compare,
    boxes=[_REFERENCES, Box("systems", "Predictions, a file for each system", PREDICTIONS, holds_many=True)],
    main_controls=_USUAL_CONTROLS,
    settings=list(COMPARISON_SETTINGS),
    examples=examples.COMPARE,
)
AGREEMENT = Tool(
    name="agreement",
    action="Measure agreement",
    description="This tool measures inter-annotator agreement, shows the disagreements, and takes a majority vote. "
    "Upload a file for each annotator, or one table with a column for each.",
    job=comparing.agree,
    boxes=[Box(ANNOTATORS, "Annotations, a file for each annotator", ANNOTATORS, holds_many=True)],
    main_controls={**_USUAL_CONTROLS, "min_votes": ""},
    settings=_settings_of("agree"),
    examples=examples.AGREEMENT,
)
CONFIDENCE = {
    "Threshold for precision": Tool(
        name="precision",
        action="Find the threshold",
        description="This tool learns a confidence for each prediction, and keeps the most confident predictions, so "
        "that they have the precision you want.",
        job=confidence.threshold_for_precision,
        boxes=[
            Box(REFERENCES, "References, or judged sheets", REFERENCES, holds_many=True),
            _PREDICTIONS._replace(is_required=False),
            Box("unseen", "Other predictions to filter (optional)", is_required=False),
        ],
        main_controls={"precision": "90%"},
        settings=["scheme", *confidence.FILTER_OPTIONS],
        examples=examples.PRECISION,
    ),
    "Threshold for recall": Tool(
        name="recall",
        action="Find the threshold",
        description="This tool finds the highest threshold on the model's own scores that gives the recall you want. "
        "With coverage, as for PII redaction, recall is the share of references that are fully covered.",
        job=confidence.threshold_for_recall,
        boxes=[_REFERENCES, _PREDICTIONS],
        main_controls={"recall": "80%", "coverage": "yes"},
        settings=["scheme", *_settings_of("sweep", without="min_score")],
        examples=examples.RECALL,
    ),
    "Draw a review sheet": Tool(
        name="sample",
        action="Draw the sheet",
        description="If you have no references, this tool draws a random sample of predictions for people to judge.",
        job=confidence.draw_review_sheet,
        boxes=[_PREDICTIONS],
        main_controls={"sentences": "", "raters": ""},
        settings=["sheet_format", "per_group", "group_by", "seed", *confidence.FILTER_OPTIONS],
        examples=examples.REVIEW_SHEET,
    ),
    "Audit judged sheets": Tool(
        name="audit",
        action="Audit",
        description="This tool estimates precision from sheets that one or more raters have judged.",
        job=confidence.audit,
        boxes=[Box("sheets", "Judged sheets", holds_many=True)],
        main_controls={},
        settings=["interval", "confidence_level", "encoding"],
        examples=examples.AUDIT,
    ),
}
