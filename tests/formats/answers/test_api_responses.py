"""Raw answers as chat APIs return them, built by the libraries' own classes."""

import dataclasses
import enum
import json
import typing

import pytest

from ner_schemes import Estimator, InputError, read_answers, read_files, score, score_each
from ner_schemes.formats.records import json_files

openai = pytest.importorskip("openai")
anthropic = pytest.importorskip("anthropic")

TEXT = "Ada Lind met Oslo staff"
FOUND = {"entities": [{"text": "Ada Lind", "label": "PER"}, {"text": "Oslo", "label": "LOC"}]}
SAID = json.dumps(FOUND)


def completion(*messages):
    choices = [
        {"index": number, "finish_reason": "stop", "message": {"role": "assistant", **message}}
        for number, message in enumerate(messages)
    ]
    fields = {"id": "c1", "created": 0, "model": "m", "object": "chat.completion", "choices": choices}
    return openai.types.chat.ChatCompletion.model_validate(fields)


def call(arguments):
    return {"id": "t1", "type": "function", "function": {"name": "extract", "arguments": json.dumps(arguments)}}


def response(*output, **fields):
    fields |= {"id": "r1", "created_at": 0, "model": "m", "object": "response", "output": output}
    fields |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    return openai.types.responses.Response.model_validate(fields)


def output_text(text, **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": "m1", "role": "assistant", "status": "completed", "content": content} | fields


def message(*content, **fields):
    fields |= {"id": "m1", "model": "m", "role": "assistant", "type": "message", "content": content}
    return anthropic.types.Message.model_validate(fields | {"usage": {"input_tokens": 1, "output_tokens": 1}})


def anthropic_row(custom_id, **result):
    return anthropic.types.messages.MessageBatchIndividualResponse.model_validate(
        {"custom_id": custom_id, "result": result}
    )


def openai_row(custom_id, body, status=200):
    """The library has no class for these."""
    reply = {"status_code": status, "request_id": "q", "body": body}
    return {"id": f"batch_req_{custom_id}", "custom_id": custom_id, "response": reply, "error": None}


def text_block(text):
    return {"type": "text", "text": text}


def dumped(value):
    return json.loads(json.dumps(value, default=lambda each: each.model_dump(mode="json")))


THINKING = {"type": "thinking", "thinking": '[["Rome", "LOC"]]', "signature": "s"}
REASONING = {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": '[["Rome", "LOC"]]'}]}
TOOL_USE = {"type": "tool_use", "id": "t1", "name": "extract", "input": FOUND}
SEARCH = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "Ada"}}
FUNCTION_CALL = {"type": "function_call", "call_id": "c", "name": "extract", "arguments": SAID}
BROKEN_CALL = {"name": "extract", "arguments": SAID[:-5]}
WITH_CALL = completion({"content": None, "tool_calls": [call(FOUND)]})
PARALLEL = [{"entities": FOUND["entities"][:1]}, {"LOC": ["Oslo"]}]
PARSED = dumped(WITH_CALL)
PARSED["choices"][0]["message"]["tool_calls"][0]["function"]["parsed_arguments"] = FOUND
DRAFT = output_text('[["Rome", "LOC"]]', phase="commentary")
ENVELOPES = {
    "parsed completion": openai.types.chat.ParsedChatCompletion[dict].model_validate(PARSED),
    "parallel calls": completion({"content": None, "tool_calls": list(map(call, PARALLEL))}),
    "parallel tool use": message(*(TOOL_USE | {"input": each} for each in PARALLEL), stop_reason="tool_use"),
    "parallel function calls": response(*(FUNCTION_CALL | {"arguments": json.dumps(each)} for each in PARALLEL)),
    "draft and final answer": response(REASONING, DRAFT, output_text(SAID, phase="final_answer"), status="completed"),
    "draft and call": response(DRAFT, FUNCTION_CALL),
    "message with parsed output": {"role": "assistant", "content": FOUND["entities"]},
    "completion": completion({"content": SAID}),
    "choices": completion({"content": SAID}).choices,
    "choice": completion({"content": f"Here: {SAID}"}).choices[0],
    "its message": completion({"content": "<PER>Ada Lind</PER> met <LOC>Oslo</LOC> staff"}).choices[0].message,
    "completion with a call": WITH_CALL,
    "tool calls": WITH_CALL.choices[0].message.tool_calls,
    "tool call": WITH_CALL.choices[0].message.tool_calls[0],
    "a call for each entity": completion({"content": "Sure.", "tool_calls": list(map(call, FOUND["entities"]))}),
    "function_call": completion({"function_call": call(FOUND)["function"]}),
    "plain completion": openai.types.Completion.model_validate(
        {"id": "c", "created": 0, "model": "m", "object": "text_completion"}
        | {"choices": [{"index": 0, "finish_reason": "stop", "text": SAID}]}
    ),
    "response": response(REASONING, output_text(SAID)),
    "response with a call": response(REASONING, FUNCTION_CALL),
    "output": response(REASONING, output_text(SAID)).output,
    "row": openai_row("a", completion({"content": SAID})),
    "row of responses": openai_row("a", response(output_text(SAID))),
    "message": message(THINKING, text_block(SAID)),
    "message in parts": message(SEARCH, text_block(SAID[:20]), text_block(SAID[20:])),
    "blocks": message(THINKING, text_block("I will call the tool."), TOOL_USE).content,
    "text block": message(text_block(SAID)).content[0],
    "tool use": message(TOOL_USE).content[0],
    "result": anthropic_row("a", type="succeeded", message=message(TOOL_USE)),
    "conversation": [
        {"role": "system", "content": "Answer with []"},
        {"role": "assistant", "content": '[["Rome", "LOC"]]'},
        {"role": "user", "content": [text_block("Find the names: []")]},
        WITH_CALL.choices[0].message,
        {"role": "tool", "tool_call_id": "t1", "content": "done"},
    ],
}
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}
FAILURES = [
    None,
    openai_row("a", {"error": {"message": "Too many", "type": "rate_limit"}}, 429),
    {"id": "b", "custom_id": "a", "response": None, "error": {"code": "batch_expired", "message": "Expired"}},
    response(status="failed", error={"code": "server_error", "message": "Down"}),
    anthropic.types.ErrorResponse.model_validate(OVERLOADED),
    anthropic_row("a", type="errored", error=OVERLOADED),
    anthropic_row("a", type="expired"),
    anthropic_row("a", type="canceled"),
    [{"role": "user", "content": SAID}],
    [{"role": "user", "content": "Example"}, {"role": "assistant", "content": SAID}, {"role": "user", "content": TEXT}],
]


def outcome(answer):
    references = [[(0, 8, "PER"), (13, 17, "LOC")]]
    result = score(predictions=read_answers([answer], [TEXT]), references=references)
    return result["strict"]["correct"], result["strict"]["actual"], result["unparsed"], result.get("unanswered", 0)


def forms(envelope):
    plain = dumped(envelope)
    return [envelope, plain] if plain is None else [envelope, plain, json.dumps(plain), repr(plain)]


@pytest.mark.parametrize("name", ENVELOPES)
def test_the_answer_is_taken_out(name):
    assert [outcome(each) for each in forms(ENVELOPES[name])] == [(2, 2, 0, 0)] * 4


@pytest.mark.parametrize("failure", FAILURES)
def test_a_request_that_failed_is_unanswered(failure):
    with pytest.warns(UserWarning, match="1 item has no answer"):
        assert set(map(outcome, forms(failure))) == {(0, 0, 0, 1)}


@pytest.mark.parametrize(
    "envelope",
    [
        completion({"content": None, "refusal": "I cannot help."}),
        completion({"content": SAID[:-5]}),
        completion({"content": None}),
        completion({"content": SAID}, {"content": SAID}),
        message(THINKING),
        message(text_block('[["Ada", "PER"]]'), TOOL_USE),
        message(TOOL_USE | {"input": {"query": "Ada", "depth": "full"}}),
        response(REASONING, status="incomplete"),
        response(),
        response(DRAFT),
        response(output_text(SAID), status="incomplete", incomplete_details={"reason": "content_filter"}),
        response(output_text(SAID, status="incomplete")).output,
        completion({"content": "[]", "refusal": "I cannot help."}),
        completion({"content": None, "tool_calls": [call(FOUND), call(FOUND) | {"function": BROKEN_CALL}]}),
    ],
)
def test_an_envelope_is_never_an_entity(envelope):
    assert set(map(outcome, forms(envelope))) == {(0, 0, 1, 0)}


@pytest.mark.parametrize("block", [TOOL_USE | {"caller": "server"}, text_block(SAID)])
def test_a_block_under_an_unknown_key_is_never_an_entity(block):
    assert outcome(json.dumps({"saved": [block]})) == (0, 0, 1, 0)


def test_only_a_response_that_stopped_normally_is_read():
    stop_reasons = typing.get_args(anthropic.types.StopReason)
    finish_reasons = typing.get_args(openai.types.chat.chat_completion.Choice.model_fields["finish_reason"].annotation)
    responses = [message(TOOL_USE | {"input": {}}, stop_reason=reason) for reason in stop_reasons]
    for reason in finish_reasons:
        responses.append(completion({"content": "<think>Hm.</think>[]"}))
        responses[-1].choices[0].finish_reason = reason
    normal = ("end_turn", "stop_sequence", "tool_use", "stop", "tool_calls", "function_call")
    for each, reason in zip(responses, (*stop_reasons, *finish_reasons)):
        assert set(map(outcome, forms(each))) == {(0, 0, int(reason not in normal), 0)}, reason
        assert list(score_each(predictions=forms(each), references=[[]] * 4)) == [int(reason in normal)] * 4


def test_calls_that_the_model_spells_out_add_up():
    calls = (json.dumps({"name": "extract", "arguments": each}) for each in PARALLEL)
    assert outcome("".join(f"<tool_call>{each}</tool_call>" for each in calls)) == (2, 2, 0, 0)


def test_a_call_with_no_entities_predicts_nothing():
    for arguments in ({}, {"entities": []}):
        assert outcome(message(text_block("There are none."), TOOL_USE | {"input": arguments})) == (0, 0, 0, 0)


def test_a_call_that_the_model_spells_out():
    spelled = json.dumps({"name": "extract", "arguments": FOUND})
    assert {outcome(each) for each in (spelled, f"<tool_call>\n{spelled}\n</tool_call>", f"[{spelled}]")} == {
        (2, 2, 0, 0)
    }


def test_entities_may_have_the_names_of_blocks():
    named = [{"type": "function", "name": "main"}, {"type": "message", "text": "hi"}, {"name": "Bo", "type": "user"}]
    assert [each["label"] for each in read_answers([named])[0]] == ["function", "message", "user"]


@pytest.mark.parametrize("name", ["blocks", "tool use", "text block"])
def test_blocks_are_not_scored_as_mentions(name):
    blocks = dumped(ENVELOPES[name])
    with pytest.raises(InputError, match="read_answers" if name != "blocks" else None):
        score(predictions=[blocks if isinstance(blocks, list) else [blocks]], references=[[("Oslo", "LOC")]])


def test_parsed_output():
    import pydantic

    class Label(str, enum.Enum):
        PERSON, PLACE = "PER", "LOC"

    @dataclasses.dataclass
    class Found:
        text: str
        label: Label

    class Output(pydantic.BaseModel):
        entities: list[Found]

    assert outcome(Output(**FOUND)) == outcome(Output(**FOUND).entities) == (2, 2, 0, 0)
    parsed = [Output(**FOUND), Output(**FOUND).entities]
    assert list(score_each(predictions=parsed, references=[FOUND["entities"]] * 2)) == [1, 1]


@pytest.mark.parametrize("parser", ["json", "arrow"])
@pytest.mark.parametrize(
    ("row", "failed"),
    [
        (lambda key, said: openai_row(key, completion({"content": said})), FAILURES[1]),
        (lambda key, said: openai_row(key, response(REASONING, output_text(said))), FAILURES[2]),
        (lambda key, said: anthropic_row(key, type="succeeded", message=message(text_block(said))), FAILURES[5]),
    ],
    ids=["completions", "responses", "messages"],
)
def test_the_file_of_a_batch_needs_no_option(write, monkeypatch, parser, row, failed):
    monkeypatch.setattr(json_files, "ARROW_FROM_BYTES", 1 if parser == "arrow" else 10**9)
    references = [
        {"id": key, "text": text, "spans": [[0, 2, "PER"]]} for key, text in zip("abcd", ["Al", "Bo", "Cy", "Di"])
    ]
    rows = [row("d", "Di"), row("c", '{"Cy": "PER"}'), failed, row("b", "<PER>Bo</PER>")]
    files = read_files(write("references.jsonl", references), write("batch.jsonl", dumped(rows)))
    result = score(**files.sides)
    assert [result["strict"][key] for key in ("correct", "possible", "actual")] == [2, 4, 2]
    assert (result["unparsed"], result["unanswered"], files.predictions.unparsed) == (0, 1, {})


def test_a_batch_that_was_filtered_still_counts_its_failures(cli, write, tmp_path):
    Estimator(0, {"type": {"kind": "category", "weights": {"LOC": 1, "PER": -1}}}, threshold=0.5).save(tmp_path / "e")
    rows = [FAILURES[1], openai_row("b", completion({"content": SAID})), openai_row("c", completion({"content": "?"}))]
    cli("filter", tmp_path / "e", write("batch.jsonl", dumped(rows)), "-o", tmp_path / "kept.jsonl")
    references = write("references.jsonl", [{"id": key, "text": TEXT, "spans": [[13, 17, "LOC"]]} for key in "abc"])
    result = score(**read_files(references, tmp_path / "kept.jsonl", (None, "response")).sides)
    assert (result["overall_precision"], result["unanswered"], result["unparsed"]) == (1, 1, 1)


def test_a_response_that_failed_or_is_empty_does_not_pass_for_no_entities(write):
    records = dumped([ENVELOPES["response"], FAILURES[3], response(status="incomplete")])
    references = write("references.jsonl", [{"text": TEXT, "spans": [[0, 8, "PER"]]}] * 3)
    result = score(**read_files(references, write("answers.jsonl", records)).sides)
    assert (result["strict"]["correct"], result["unanswered"], result["unparsed"]) == (1, 1, 1)


@pytest.mark.parametrize("items", [1, 2])
@pytest.mark.parametrize("name", ["completion", "response", "message", "conversation"])
def test_a_file_of_whole_responses(write, name, items):
    references = write("references.jsonl", [{"text": TEXT, "spans": [[0, 8, "PER"], [13, 17, "LOC"]]}] * items)
    whole = dumped(ENVELOPES[name])
    records = [{"messages": whole} if isinstance(whole, list) else whole | {"id": f"r{n}"} for n in range(items)]
    for each, key in ((records, None), ([{"answer": whole}] * items, "answer"), ([{"pred": whole}] * items, None)):
        files = read_files(references, write("answers.jsonl", each), (None, key))
        assert score(**files.sides)["strict"]["correct"] == 2 * items
