"""Runs the code of docs/guides/training.md. test_trainer.py also runs its Accelerate loop in two processes."""

import doctest
import json
import string

import pytest
from support import ROOT

from ner_schemes import InputError, NerSchemesMetric, evaluate_model

GUIDE = ROOT / "docs/guides/training.md"


@pytest.fixture
def run_recipes(tiny_model, tmp_path, monkeypatch):
    import tiny
    import transformers

    monkeypatch.chdir(ROOT)
    arguments = transformers.TrainingArguments(tmp_path, use_cpu=True, disable_tqdm=True)
    return lambda *numbers: tiny.run_guide(tiny_model, arguments, numbers)


def test_the_sessions():
    sessions = [block.partition("```")[0] for block in GUIDE.read_text("utf-8").split("```pycon\n")[1:]]
    examples = doctest.DocTestParser().get_doctest("\n".join(sessions), {}, GUIDE.name, str(GUIDE), 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(examples)
    assert attempted
    assert not failed


def test_the_trainer_the_accelerate_loop_and_evaluate_model_agree(run_recipes):
    names = run_recipes(0, 1)
    scores, logged = names["scores"], names["trainer"].evaluate()
    assert scores["partial_f1"] > 0
    assert scores == {key: logged[f"eval_{key}"] for key in scores}
    run = {"tokenizer": names["tokenizer"], "progress": False}
    assert scores == evaluate_model(names["model"], names["splits"]["test"], keys=list(scores), **run)


def test_a_seq2seq_trainer_scores_what_it_generates_and_the_hook_points_to_the_recipe(run_recipes, tmp_path):
    import tokenizers
    import transformers

    names = run_recipes(0, 2)
    vocabulary = {piece: number for number, piece in enumerate(["<pad>", "</s>", *string.printable])}
    by_character = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    by_character.decoder = tokenizers.decoders.Fuse()
    names["tokenizer"] = tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=by_character, pad_token="<pad>", eos_token="</s>"
    )
    entities = [
        [[text[span["start"] : span["end"]], span["label"]] for span in spans]
        for text, spans in zip(names["texts"], names["references"])
    ]
    answers = [json.dumps(entities[0])[:-3], *map(json.dumps, entities[1:])]  # the first is cut off
    inputs = [tokenizer(text)["input_ids"] for text in names["texts"]]
    targets = {tuple(ids): tokenizer(answer + "</s>")["input_ids"] for ids, answer in zip(inputs, answers)}

    class Scripted(transformers.T5ForConditionalGeneration):
        """Generates as usual, but may only write the answer that was prepared for its one input."""

        def generate(self, input_ids, **keywords):
            target = targets[tuple(input_ids[0].tolist())]
            return super().generate(
                input_ids, prefix_allowed_tokens_fn=lambda _, so_far: [target[len(so_far) - 1]], **keywords
            )

    sizes = {"d_model": 8, "d_kv": 8, "d_ff": 8, "num_layers": 1, "num_heads": 1}
    model = Scripted(transformers.T5Config(vocab_size=len(vocabulary), decoder_start_token_id=0, **sizes))
    generation = {"predict_with_generate": True, "generation_max_length": 200, "per_device_eval_batch_size": 1}
    trainer = transformers.Seq2SeqTrainer(
        model,
        transformers.Seq2SeqTrainingArguments(tmp_path, use_cpu=True, disable_tqdm=True, **generation),
        transformers.DataCollatorForSeq2Seq(tokenizer, model),
        processing_class=tokenizer,
        compute_metrics=names["compute_metrics"],
    )
    rows = [{"input_ids": ids, "labels": targets[tuple(ids)]} for ids in inputs]
    result = trainer.evaluate(rows)
    found, expected = sum(map(len, entities[1:])), sum(map(len, entities))
    assert 0 < found < expected
    assert result["eval_f1"] == pytest.approx(2 * found / (found + expected))
    assert (result["eval_unparsed"], result["eval_not_in_text"]) == (1, 0)

    trainer.compute_metrics = NerSchemesMetric().for_trainer(names["id2label"])
    with pytest.raises(InputError, match=r"token ids.*docs/guides/training\.md"):
        trainer.evaluate(rows[:1])
