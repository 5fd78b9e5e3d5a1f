"""Fine-tunes a model on a file of annotations, and scores it: python examples/fine_tune.py MODEL OUTPUT_FOLDER"""

import sys
from pathlib import Path

from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    DataCollatorForTokenClassification,
    Trainer,
    TrainingArguments,
)

from ner_schemes import NerSchemesMetric, align_labels, create_dataset, preprocess_logits_for_metrics, read_file

model_name, output = sys.argv[1:]
metric = NerSchemesMetric()
tokenizer = AutoTokenizer.from_pretrained(model_name)

dataset = create_dataset(read_file(Path(__file__).parent / "simulated/references.jsonl"))
splits = dataset.train_test_split(test_size=0.25, seed=0)
aligned = align_labels(splits, tokenizer)
id2label = dict(enumerate(aligned["train"].features["labels"].feature.names))
label2id = {label: number for number, label in id2label.items()}

trainer = Trainer(
    model=AutoModelForTokenClassification.from_pretrained(model_name, id2label=id2label, label2id=label2id),
    args=TrainingArguments(
        output,
        num_train_epochs=4,
        learning_rate=1e-4,
        eval_strategy="epoch",
        save_strategy="epoch",
        save_total_limit=1,
        metric_for_best_model="f1",
        load_best_model_at_end=True,
    ),
    train_dataset=aligned["train"],
    eval_dataset=aligned["test"],
    processing_class=tokenizer,
    data_collator=DataCollatorForTokenClassification(tokenizer),
    compute_metrics=metric.for_trainer(id2label, keys=["precision", "recall", "f1", "partial_f1"]),
    preprocess_logits_for_metrics=preprocess_logits_for_metrics,
)
trainer.train()
trainer.save_model()
print(metric.format_report(metric.evaluate_model(output, splits["test"])))
