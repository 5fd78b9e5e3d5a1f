"""A tiny BERT with random weights, and a Trainer around it. Run by torchrun, it evaluates and saves the result."""

import json
import random
import re
import string
import sys
from pathlib import Path

import torch
import transformers

from ner_schemes_metric import NerSchemesMetric, preprocess_logits_for_metrics

LABELS = ["O", "B-X", "I-X", "B-Y", "I-Y"]


def save_tiny_model(folder, window=64):
    pieces = [*string.ascii_lowercase, *string.digits]
    vocabulary = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        "york",
        "the",
        *pieces,
        *(f"##{each}" for each in pieces),
    ]
    transformers.BertTokenizer(vocab={piece: number for number, piece in enumerate(vocabulary)}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16}
    config = transformers.BertConfig(
        vocab_size=len(vocabulary), max_position_embeddings=window, id2label=dict(enumerate(LABELS)), **sizes
    )
    torch.manual_seed(0)
    transformers.BertForTokenClassification(config).save_pretrained(folder)
    return folder


def examples(count=23):
    rng = random.Random(0)
    lengths = [rng.randint(3, 12) for _ in range(count)]
    return [
        {"input_ids": rng.choices(range(5, 60), k=n), "labels": [-100, *rng.choices([-100, 0, 1, 2, 3, 4], k=n - 1)]}
        for n in lengths
    ]


def make_trainer(model_folder, output, hook, preprocess=False, hidden_states=False, **arguments):
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        model_folder, output_hidden_states=hidden_states
    )
    return transformers.Trainer(
        model,
        transformers.TrainingArguments(
            output, per_device_eval_batch_size=4, use_cpu=True, disable_tqdm=True, **arguments
        ),
        transformers.DataCollatorForTokenClassification(transformers.AutoTokenizer.from_pretrained(model_folder)),
        train_dataset=examples(),
        eval_dataset=examples(),
        compute_metrics=hook,
        preprocess_logits_for_metrics=preprocess_logits_for_metrics if preprocess else None,
    )


def run_guide(model_folder, arguments, block_numbers):
    """Run some of the training guide's Python blocks from the project's root, and return their variables."""
    blocks = re.findall(r"```python\n(.*?)```", Path("docs/guides/training.md").read_text("utf-8"), re.DOTALL)
    names = {"name": model_folder, "args": arguments}
    torch.manual_seed(0)
    for number in block_numbers:
        exec(blocks[number], names)
    return names


if __name__ == "__main__":
    model_folder, output = sys.argv[1:]
    hook = NerSchemesMetric().for_trainer(LABELS, per_type=True)
    for batched in (False, True):
        trainer = make_trainer(
            model_folder, output, hook, preprocess=batched, batch_eval_metrics=batched, ddp_backend="gloo"
        )
        result = trainer.evaluate() | {"processes": trainer.args.world_size}
        Path(output, f"{batched}-{trainer.args.process_index}.json").write_text(json.dumps(result))
    outcomes = {"accelerate": run_guide(model_folder, trainer.args, (0, 1))["scores"]}
    for batched in (False, True):
        arguments = {"batch_eval_metrics": batched, "eval_use_gather_object": True, "ddp_backend": "gloo"}
        try:
            outcomes[f"objects {batched}"] = make_trainer(model_folder, output, hook, **arguments).evaluate(
                examples(23)
            )
        except ValueError as error:
            outcomes[f"objects {batched}"] = str(error)
    Path(output, f"outcomes{trainer.args.process_index}.json").write_text(json.dumps(outcomes))
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
