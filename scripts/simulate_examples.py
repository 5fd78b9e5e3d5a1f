"""Writes examples/simulated: template sentences, three simulated systems, and a sheet with simulated judgements."""

import json
import random
import re
from pathlib import Path
from typing import Any

import ner_schemes
from ner_schemes.review.sheets import write_sheet

FOLDER = Path(__file__).resolve().parent.parent / "examples" / "simulated"
NAMES = {
    "PER": ["Marie Curie", "Ada Lovelace", "Darwin", "Alan Turing", "Hypatia", "Galileo Galilei"],
    "LOC": ["Lisbon", "New Zealand", "Lake Victoria", "Kyoto", "Buenos Aires", "Ghana"],
    "ORG": ["UNESCO", "CERN", "Red Cross", "World Bank", "Royal Society", "Interpol"],
}
TEMPLATES = {
    "news": [
        "ORG opens an office in LOC today",
        "A show about PER comes to LOC soon",
        "Rain is expected all week",
        "ORG and ORG sign an agreement",
    ],
    "forum": ["just read a book on PER lol", "anyone been to LOC or LOC lately", "does ORG really quote PER there"],
}
ERROR_RATES = {"a": 0.12, "b": 0.28, "c": 0.31}


def make_reference(number: int, rng: random.Random) -> dict[str, Any]:
    """Fill a random template with random names, and return it as a record with a text and its spans."""
    group = "forum" if number % 4 == 0 else "news"
    text, spans = "", []
    for part in re.split("(PER|LOC|ORG)", rng.choice(TEMPLATES[group])):
        piece = rng.choice(NAMES[part]) if part in NAMES else part
        if part in NAMES:
            spans.append({"start": len(text), "end": len(text) + len(piece), "label": part})
        text += piece
    return {"id": f"n{number}", "group": group, "text": text, "spans": spans}


def predict(record: dict[str, Any], error_rate: float, rng: random.Random) -> dict[str, Any]:
    """Simulate a system's predictions for a record. Each entity may get a wrong type or end, or be missed.

    Wrong predictions get lower scores than correct ones, but still far too high, as with real models.
    """
    spans = []
    for span in record["spans"]:
        error = rng.choice(["type", "end", "missed"]) if rng.random() < error_rate else None
        changed = {
            "type": {"label": rng.choice([name for name in NAMES if name != span["label"]])},
            "end": {"end": (record["text"] + " ").index(" ", span["end"] + 1)},
        }.get(error or "", {})
        if error != "missed":
            spans.append(span | changed | {"score": round(rng.betavariate(9 if error else 30, 1.5), 3)})
    return record | {"spans": spans}


def write_records(path: Path, records: list[dict[str, Any]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")


def main() -> None:
    """Write the references, each system's predictions, and a sheet in which three raters judged system b."""
    rng = random.Random(0)
    references = [make_reference(number, rng) for number in range(160)]
    systems = {
        f"system_{name}": [predict(each, rate, rng) for each in references] for name, rate in ERROR_RATES.items()
    }
    for name, records in {"references": references, **systems}.items():
        write_records(FOLDER / f"{name}.jsonl", records)
        for group in TEMPLATES:
            write_records(
                FOLDER / "sets" / name / f"{group}.jsonl", [each for each in records if each["group"] == group]
            )

    columns = {key: [record[key] for record in references] for key in references[0]}
    predictions = [record["spans"] for record in systems["system_b"]]
    rows = ner_schemes.extractions(
        predictions=predictions, references=columns["spans"], texts=columns["text"], groups=columns["group"]
    )
    truth = {row["extraction_id"]: row.get("judgement") for row in rows}
    sheet = ner_schemes.sample(rows, per_group=25, raters=["simulated1", "simulated2", "simulated3"])
    for row in sheet:
        if row["extraction_id"]:
            is_rater_wrong = rng.random() < 0.06
            row["judgement"] = "good" if truth[row["extraction_id"]] != is_rater_wrong else "bad"
    (FOLDER / "judged.csv").unlink(missing_ok=True)
    write_sheet(sheet, FOLDER / "judged.csv")


if __name__ == "__main__":
    main()
