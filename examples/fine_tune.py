"""From raw sentences to a trained and scored model: python examples/fine_tune.py MODEL OUTPUT_FOLDER"""

import json
import sys
from pathlib import Path
from typing import Any

from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    DataCollatorForTokenClassification,
    Trainer,
    TrainingArguments,
)

from ner_schemes_metric import NerSchemesMetric, create_dataset, preprocess_logits_for_metrics

model_name, output = sys.argv[1:]
metric = NerSchemesMetric()

records = [json.loads(line) for line in (Path(__file__).parent / "simulated/references.jsonl").read_text().splitlines()]
dataset = create_dataset([each["spans"] for each in records], [each["text"] for each in records], class_labels=True)
splits = dataset.train_test_split(test_size=0.25, seed=0)
id2label = dict(enumerate(dataset.features["ner_tags"].feature.names))
tokenizer = AutoTokenizer.from_pretrained(model_name, add_prefix_space=True)


def encode(row: dict[str, Any]) -> Any:
    """Labels only each word's first sub-word. The loss and the metric both ignore -100."""
    encoded = tokenizer(row["tokens"], is_split_into_words=True)
    words = encoded.word_ids()
    encoded["labels"] = [
        -100 if word is None or word == before else row["ner_tags"][word] for before, word in zip([None, *words], words)
    ]
    return encoded


trainer = Trainer(
    model=AutoModelForTokenClassification.from_pretrained(model_name, id2label=id2label),
    args=TrainingArguments(
        output,
        num_train_epochs=4,
        learning_rate=1e-4,
        eval_strategy="epoch",
        save_strategy="epoch",
        save_total_limit=1,
        metric_for_best_model="strict_f1",
        load_best_model_at_end=True,
    ),
    train_dataset=splits["train"].map(encode),
    eval_dataset=splits["test"].map(encode),
    processing_class=tokenizer,
    data_collator=DataCollatorForTokenClassification(tokenizer),
    compute_metrics=metric.for_trainer(id2label),
    preprocess_logits_for_metrics=preprocess_logits_for_metrics,
)
trainer.train()
trainer.save_model()
print(metric.format_report(metric.evaluate_model(output, splits["test"])))
