"""Prints, as JSON, the names that the official SDKs give to items, events, tools and endings."""

import json
import re
import typing

from anthropic.types import beta
from google.genai import types as genai
from openai.types import responses
from openai.types.chat import chat_completion


def members(union: object) -> list[type]:
    origin, arguments = typing.get_origin(union), typing.get_args(union)
    if origin is typing.Annotated:
        return members(arguments[0])
    if origin is typing.Union:
        return [member for argument in arguments for member in members(argument)]
    return [union]


def type_names(*unions: object) -> list[str]:
    names = set()
    for member in (member for union in unions for member in members(union)):
        fields = getattr(member, "model_fields", None)
        annotation = fields["type"].annotation if fields else member.__annotations__.get("type", "")
        for literal in re.findall(r"Literal\[(.*?)\]", str(annotation)):
            names.update(re.findall(r"[\w.]+", literal))
    return sorted(names)


found = {
    "items": type_names(
        responses.ResponseOutputItem,
        responses.ResponseInputItemParam,
        responses.ResponseInputContent,
        beta.BetaContentBlock,
        beta.BetaContentBlockParam,
    ),
    "events": type_names(responses.ResponseStreamEvent, beta.BetaRawMessageStreamEvent),
    "deltas": type_names(beta.BetaRawContentBlockDelta),
    "tools": type_names(responses.Tool, beta.BetaToolUnionParam) + list(genai.Tool.model_fields),
    "parts": list(genai.Part.model_fields),
    "chat": typing.get_args(chat_completion.Choice.model_fields["finish_reason"].annotation),
    "anthropic": typing.get_args(beta.BetaStopReason),
    "gemini": [reason.value for reason in genai.FinishReason],
}
print(json.dumps(found))
