"""Asks each official client, streamed and not, and prints what it makes of the reply."""

import json
from collections.abc import Iterable

import anthropic
import openai
from google import genai

QUESTION = [{"role": "user", "content": "Hi"}]


def report(name: str, text: str, calls: Iterable[tuple[str, object]]) -> None:
    parsed = [[tool, json.loads(args) if isinstance(args, str) else args] for tool, args in calls]
    print(name, json.dumps(text), json.dumps(parsed))


def chat(name: str, client: openai.OpenAI) -> None:
    with client.chat.completions.stream(model="m", messages=QUESTION) as stream:
        streamed = stream.get_final_completion()
    for reply in (client.chat.completions.create(model="m", messages=QUESTION), streamed):
        choice = reply.choices[0]
        calls = choice.message.tool_calls or []
        assert choice.finish_reason == ("tool_calls" if calls else "stop")
        report(name, choice.message.content, ((c.function.name, c.function.arguments) for c in calls))


def responses(client: openai.OpenAI) -> None:
    with client.responses.stream(model="m", input="Hi") as stream:
        events = list(stream)
        streamed = stream.get_final_response()
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert "".join(e.delta for e in events if e.type == "response.output_text.delta") == streamed.output_text
    done = [(e.output_index, e.item.id) for e in events if e.type == "response.output_item.done"]
    assert done == [(index, item.id) for index, item in enumerate(streamed.output)]
    for reply in (client.responses.create(model="m", input="Hi"), streamed):
        calls = [item for item in reply.output if item.type == "function_call"]
        report("responses", reply.output_text, ((c.name, c.arguments) for c in calls))


def messages(client: anthropic.Anthropic) -> None:
    with client.messages.stream(model="m", max_tokens=9, messages=QUESTION) as stream:
        streamed = stream.get_final_message()
    for reply in (client.messages.create(model="m", max_tokens=9, messages=QUESTION), streamed):
        calls = [block for block in reply.content if block.type == "tool_use"]
        assert reply.stop_reason == ("tool_use" if calls else "end_turn")
        text = "".join(block.text for block in reply.content if block.type == "text")
        report("anthropic", text, ((c.name, c.input) for c in calls))


def gemini(client: genai.Client) -> None:
    whole = [client.models.generate_content(model="m", contents="Hi")]
    for chunks in (whole, list(client.models.generate_content_stream(model="m", contents="Hi"))):
        parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
        text = "".join(part.text for part in parts if part.text and not part.thought)
        report("gemini", text, ((p.function_call.name, p.function_call.args) for p in parts if p.function_call))


# With this setting, OpenAI's client checks each reply against its own types.
chat("chat", openai.OpenAI(_strict_response_validation=True))
chat("azure", openai.AzureOpenAI(api_version="2024-10-21"))
responses(openai.OpenAI())
messages(anthropic.Anthropic(_strict_response_validation=True))
gemini(genai.Client())
