"""The responses of Gemini, Ollama, Bedrock, LangChain and transformers, built by those packages with no network."""

import json

import pytest

from ner_schemes import InputError, read_answers, read_files, score, score_each

TEXT = "Ada Lind met Oslo staff"
SPANS = [(0, 8, "PER"), (13, 17, "LOC")]
PARTS = [{"PER": ["Ada Lind"]}, {"entities": [{"text": "Oslo", "label": "LOC"}]}]
FOUND = {"PER": ["Ada Lind"], "LOC": ["Oslo"]}
SAID = json.dumps(FOUND)
DRAFT = '[["Rome", "LOC"]]'
PERFECT, UNPARSED, UNANSWERED = (2, 2, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1)


def outcomes(response):
    """The correct, predicted, unparsed and unanswered counts, for the object and for each way of saving it."""
    forms = [response]
    for style in ({}, {"exclude_none": True}, {"by_alias": True, "exclude_none": True}):
        saved = json.dumps(response, default=lambda each, style=style: each.model_dump(mode="json", **style))
        forms += [saved, json.loads(saved)]
    found = set()
    for form in forms:
        result = score(predictions=read_answers([form]), references=[SPANS], texts=[TEXT])
        found.add((result["strict"]["correct"], result["strict"]["actual"], result["unparsed"], result["unanswered"]))
        assert list(score_each(predictions=[form], references=[SPANS], texts=[TEXT])) == [result["overall_f1"]]
    return found


def test_gemini():
    types = pytest.importorskip("google.genai.types")

    def response(*parts, reason="STOP", candidates=1):
        candidate = types.Candidate(content=types.Content(role="model", parts=list(parts)), finish_reason=reason)
        return types.GenerateContentResponse(candidates=[candidate] * candidates, response_id="r")

    thought, said = types.Part(text=DRAFT, thought=True, thought_signature=b"\xff"), types.Part(text=SAID)
    calls = [types.Part.from_function_call(name="extract", args=part) for part in PARTS]
    code = types.Part.from_executable_code(code="print([1])", language="PYTHON")
    whole = response(thought, types.Part(text=SAID[:9]), types.Part(text=SAID[9:]))
    history = [types.UserContent("Names?"), whole.candidates[0].content]
    for each in (whole, whole.candidates[0], history, response(*calls), response(code, said)):
        assert outcomes(each) == {PERFECT}
    assert outcomes(types.InlinedResponse(response=whole)) == {PERFECT}
    for reason in set(types.FinishReason) - {types.FinishReason.STOP}:
        assert read_answers([response(said, reason=reason)]).unparsed
    blocked = types.GenerateContentResponse(prompt_feedback={"block_reason": "SAFETY"})
    for each in (blocked, response(said, reason="MAX_TOKENS"), response(said, candidates=2), response(thought)):
        assert outcomes(each) == {UNPARSED}
    for each in (types.InlinedResponse(error={"code": 8, "message": "Busy"}), [*history, history[0]]):
        assert outcomes(each) == {UNANSWERED}


def test_ollama():
    ollama = pytest.importorskip("ollama")

    def chat(done=True, done_reason="stop", **fields):
        message = ollama.Message(role="assistant", thinking=DRAFT, **fields)
        return ollama.ChatResponse(model="m", done=done, done_reason=done_reason, message=message)

    def generated(reason):
        return ollama.GenerateResponse(model="m", done=True, done_reason=reason, response=SAID, thinking=DRAFT)

    calls = [{"function": {"name": "extract", "arguments": part}} for part in PARTS]
    for each in (chat(content=SAID), chat(content=SAID).message, chat(content="", tool_calls=calls), generated("stop")):
        assert outcomes(each) == {PERFECT}
    for each in (chat(content=SAID, done_reason="length"), chat(False, None, content=SAID), generated("length")):
        assert outcomes(each) == {UNPARSED}


def test_bedrock():
    session = pytest.importorskip("botocore.session")
    from botocore.validate import validate_parameters

    shape = session.Session().get_service_model("bedrock-runtime").operation_model("Converse").output_shape

    def response(*blocks, reason="end_turn"):
        fields = {"output": {"message": {"role": "assistant", "content": list(blocks)}}, "stopReason": reason}
        fields |= {"usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}, "metrics": {"latencyMs": 1}}
        validate_parameters(fields, shape)
        return fields | {"ResponseMetadata": {"HTTPStatusCode": 200}}

    whole = response({"reasoningContent": {"reasoningText": {"text": DRAFT}}}, {"text": SAID})
    calls = [{"toolUse": {"toolUseId": "t", "name": "extract", "input": part}} for part in PARTS]
    cited = response({"citationsContent": {"content": [{"text": SAID}], "citations": []}})
    for each in (whole, whole["output"]["message"], response({"text": "Sure."}, *calls, reason="tool_use"), cited):
        assert outcomes(each) == {PERFECT}
    for reason in shape.members["stopReason"].enum:
        is_finished = reason in ("end_turn", "tool_use", "stop_sequence")
        assert outcomes(response({"text": SAID}, reason=reason)) == {PERFECT if is_finished else UNPARSED}


def test_langchain():
    messages = pytest.importorskip("langchain_core.messages")
    said = messages.AIMessage(SAID, name="extractor", response_metadata={"finish_reason": "stop"})
    calls = [{"name": "extract", "args": part, "id": f"t{number}"} for number, part in enumerate(PARTS)]
    # LangChain keeps Anthropic's blocks in the content, and lists the same calls again in tool_calls.
    blocks = [{"type": "tool_use", "id": call["id"], "name": "extract", "input": call["args"]} for call in calls]
    conversation = [messages.SystemMessage("[]"), messages.HumanMessage("?"), messages.AIMessage(DRAFT)]
    conversation += [messages.HumanMessage(TEXT), said]
    for each in (
        said,
        messages.AIMessage([{"type": "reasoning", "reasoning": DRAFT}, SAID[:9], {"type": "text", "text": SAID[9:]}]),
        messages.AIMessage("", tool_calls=calls),
        messages.AIMessage("", tool_calls=calls).tool_calls,
        messages.AIMessage(blocks, tool_calls=calls),
        messages.AIMessageChunk(SAID[:9]) + messages.AIMessageChunk(SAID[9:]),
        messages.message_to_dict(said),
        conversation,
        {"messages": conversation},
        {"raw": said, "parsed": FOUND, "parsing_error": None},
    ):
        assert outcomes(each) == {PERFECT}
    for fields in (
        *({"response_metadata": {key: "length"}} for key in ("finish_reason", "stop_reason", "done_reason")),
        {"additional_kwargs": {"refusal": "No."}},
        {"invalid_tool_calls": [{"name": "extract", "args": "{", "id": "t", "error": "not JSON"}]},
    ):
        assert outcomes(messages.AIMessage(SAID, **fields)) == {UNPARSED}
    assert outcomes(conversation[:-1]) == {UNANSWERED}


@pytest.mark.filterwarnings("ignore")
def test_the_text_generation_pipeline():
    transformers = pytest.importorskip("transformers")
    import tokenizers

    # One token is the whole answer, and the model may generate no other.
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({SAID: 0, "<unk>": 1, "<eos>": 2}, "<unk>"))
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, eos_token="<eos>", pad_token="<eos>", chat_template="{{ messages[0].content }}"
    )
    config = transformers.GPT2Config(vocab_size=3, n_embd=8, n_layer=1, n_head=1, bos_token_id=2, eos_token_id=2)
    generate = transformers.pipeline("text-generation", transformers.GPT2LMHeadModel(config), tokenizer=tokenizer)
    settings = {"max_new_tokens": 1, "suppress_tokens": [1, 2]}
    chat = [{"role": "user", "content": "Example"}, {"role": "assistant", "content": DRAFT}]
    chat += [{"role": "user", "content": TEXT}]
    for output in (generate(TEXT, return_full_text=False, **settings), generate(chat, **settings)):
        assert outcomes(output) == outcomes(output[0]) == {PERFECT}
    assert outcomes(generate(chat, do_sample=True, num_return_sequences=2, **settings)) == {UNPARSED}


MESSAGE = {"role": "assistant", "content": SAID}
WHOLE_RESPONSES = {
    None: lambda reason: {"done": True, "done_reason": reason, "message": MESSAGE},
    "response": lambda reason: {"done": True, "done_reason": reason, "response": SAID},
    "content": lambda reason: MESSAGE | {"content": [{"type": "text", "text": SAID}], "stop_reason": reason},
    "choices.0.message.content": lambda reason: {"choices": [{"finish_reason": reason, "message": MESSAGE}]},
}


@pytest.mark.parametrize("key", WHOLE_RESPONSES)
def test_a_stop_reason_counts_even_outside_the_key_of_the_answers(write, key):
    references = write("references.jsonl", [{"text": TEXT, "spans": SPANS}] * 2)
    responses = write("responses.jsonl", [WHOLE_RESPONSES[key](reason) for reason in ("stop", "length")])
    files = read_files(references, responses, (None, key))
    assert score(**files.sides)["strict"]["correct"] == 2
    assert files.predictions.unparsed == {1: f"{SAID}\n[unusable response: length]"}


def test_the_status_of_a_message_does_not_concern_the_answer_beside_it(write):
    record = {"role": "user", "content": TEXT, "status": "reviewed", "gold": SPANS, "pred": SAID}
    assert score(**read_files(write("chat.jsonl", [record] * 2)).sides)["overall_f1"] == 1


def test_objects_that_are_not_answers_are_an_error_unless_something_is_read():
    wrong = [{"completion": SAID, "latency": 0.5}, None]
    with pytest.raises(InputError, match=r"None of the answers can be read.*pass the string that the model wrote"):
        read_answers(wrong)
    with pytest.raises(InputError, match="also pass the texts"):
        read_answers([{"Oslo": "LOC"}])
    assert [list(read_answers([*wrong, other]).unparsed) for other in (FOUND, "?")] == [[0], [0, 2]]
    assert list(score_each(predictions=wrong, references=[[], []])) == [0, 0]


@pytest.mark.parametrize(
    "answer",
    [SAID, {"entities": [["Oslo", "LOC"]]}, MESSAGE, [MESSAGE], [{"generated_text": SAID}], {"messages": [MESSAGE]}],
)
def test_score_sends_raw_answers_to_read_answers(answer):
    with pytest.raises(InputError, match="read_answers"):
        score(predictions=[answer], references=[SPANS], texts=[TEXT])
