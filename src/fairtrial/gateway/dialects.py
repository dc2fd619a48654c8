"""A question and its answer, in each of the four protocols."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from typing import Any, NamedTuple

from fairtrial.gateway.meter import dig
from fairtrial.model import Api, Message, Model, Provider

Json = dict[str, Any]

_OURS = ("temperature", "top_p", "max_tokens", "thinking_budget", "reasoning_effort", "json")
_NOT_FOR_THE_BODY = (*_OURS, "api_version", "retries")
_ROOM_TO_ANSWER = 8192
_IMAGE_TYPES = {b"\xff\xd8": "image/jpeg", b"GI": "image/gif", b"RI": "image/webp"}
_BLOCKED = (
    *("content_filter", "refusal", "sensitive"),
    *("SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII", "RECITATION", "IMAGE_SAFETY"),
)


class _Image(NamedTuple):
    kind: str
    data: str

    @property
    def url(self) -> str:
        return f"data:{self.kind};base64,{self.data}"


class _Question(NamedTuple):
    provider: Provider
    model: str
    system: str | None
    turns: list[Json]
    images: list[_Image]
    settings: Json


def request(
    provider: Provider, model: Model, messages: Sequence[Message], images: Sequence[bytes]
) -> tuple[str, Json]:
    """The path and the body."""
    system = "\n\n".join(message.text for message in messages if message.role == "system")
    # A tool's result needs the id of a call, which a plain conversation does not have.
    turns = [
        {"role": "assistant" if message.role == "assistant" else "user", "content": message.text}
        for message in messages
        if message.role != "system"
    ]
    if not turns:
        system, turns = "", [{"role": "user", "content": system}]
    pictures = [_Image(_IMAGE_TYPES.get(i[:2], "image/png"), b64encode(i).decode()) for i in images]
    settings = {name: model.settings.get(name) for name in _OURS}
    write = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}
    question = _Question(provider, model.name, system or None, turns, pictures, settings)
    path, body = write[provider.api](question)
    return path, _given(body) | _further(model)


def embedding_request(provider: Provider, model: Model, texts: Sequence[str]) -> tuple[str, Json]:
    if provider.api != "gemini":
        return "/embeddings", {"model": model.name, "input": list(texts)} | _further(model)
    name = f"models/{model.name.removeprefix('models/')}"
    requests = [{"model": name, "content": {"parts": [{"text": text}]}} for text in texts]
    return f"/{name}:batchEmbedContents", {"requests": requests}


def answer(api: Api, reply: Any) -> tuple[str, str | None]:
    """The text, and why the provider blocked it, if it did."""
    if api == "chat":
        parts = dig(reply, "choices", 0, "message", "content")
        end = dig(reply, "choices", 0, "finish_reason")
        end = "refusal" if dig(reply, "choices", 0, "message", "refusal") else end
    elif api == "responses":
        items = [item for item in dig(reply, "output") or () if dig(item, "type") == "message"]
        parts = [part for item in items for part in dig(item, "content") or ()]
        end = dig(reply, "incomplete_details", "reason") or dig(parts, 0, "type")
    elif api == "anthropic":
        parts, end = dig(reply, "content"), dig(reply, "stop_reason")
    else:
        parts = dig(reply, "candidates", 0, "content", "parts")
        end = dig(reply, "candidates", 0, "finishReason")
    if not isinstance(parts, str):
        parts = "".join(dig(part, "text") or "" for part in parts or () if not dig(part, "thought"))
    return parts, end if end in _BLOCKED else dig(reply, "promptFeedback", "blockReason")


def _chat(question: _Question) -> tuple[str, Json]:
    settings = question.settings
    images = [{"type": "image_url", "image_url": {"url": i.url}} for i in question.images]
    system = [{"role": "system", "content": question.system}] if question.system else []
    # OpenAI's reasoning models refuse the older name, and many other servers ignore the newer.
    at_openai = question.provider.name == "azure" or "api.openai.com" in question.provider.base_url
    return "/chat/completions", _shared(question) | {
        "messages": system + _with_images(question.turns, "text", images),
        "max_completion_tokens" if at_openai else "max_tokens": settings["max_tokens"],
        "reasoning_effort": settings["reasoning_effort"],
        "response_format": {"type": "json_object"} if settings["json"] else None,
    }


def _responses(question: _Question) -> tuple[str, Json]:
    settings = question.settings
    images = [{"type": "input_image", "image_url": image.url} for image in question.images]
    system = [{"role": "system", "content": question.system}] if question.system else []
    return "/responses", _shared(question) | {
        "input": system + _with_images(question.turns, "input_text", images),
        "max_output_tokens": settings["max_tokens"],
        "reasoning": _given({"effort": settings["reasoning_effort"]}) or None,
        "text": {"format": {"type": "json_object"}} if settings["json"] else None,
        "store": False,
    }


def _anthropic(question: _Question) -> tuple[str, Json]:
    settings, thinking = question.settings, question.settings["thinking_budget"]
    images = [
        {"type": "image", "source": {"type": "base64", "media_type": i.kind, "data": i.data}}
        for i in question.images
    ]
    return "/v1/messages", _shared(question) | {
        "system": question.system,
        "messages": _with_images(question.turns, "text", images),
        # Thinking counts against this limit, which the API requires.
        "max_tokens": (settings["max_tokens"] or _ROOM_TO_ANSWER) + (thinking or 0),
        "thinking": {"type": "enabled", "budget_tokens": thinking} if thinking else None,
        "output_config": _given({"effort": settings["reasoning_effort"]}) or None,
    }


def _gemini(question: _Question) -> tuple[str, Json]:
    settings = question.settings
    contents: list[Json] = [
        {
            "role": "user" if turn["role"] == "user" else "model",
            "parts": [{"text": turn["content"]}],
        }
        for turn in question.turns
    ]
    images = [{"inlineData": {"mimeType": i.kind, "data": i.data}} for i in question.images]
    contents[-1]["parts"] += images
    thinking = {
        "thinkingBudget": settings["thinking_budget"],
        "thinkingLevel": settings["reasoning_effort"],
    }
    generation = {
        "temperature": settings["temperature"],
        "topP": settings["top_p"],
        "maxOutputTokens": settings["max_tokens"],
        "responseMimeType": "application/json" if settings["json"] else None,
        "thinkingConfig": _given(thinking) or None,
    }
    return f"/models/{question.model.removeprefix('models/')}:generateContent", {
        "systemInstruction": question.system and {"parts": [{"text": question.system}]},
        "contents": contents,
        "generationConfig": _given(generation),
    }


def _shared(question: _Question) -> Json:
    sampling = {name: question.settings[name] for name in ("temperature", "top_p")}
    return {"model": question.model} | sampling


def _with_images(turns: list[Json], text_type: str, images: Sequence[object]) -> list[Json]:
    if not images:
        return turns
    *earlier, last = turns
    return [*earlier, last | {"content": [{"type": text_type, "text": last["content"]}, *images]}]


def _further(model: Model) -> Json:
    return {name: value for name, value in model.settings.items() if name not in _NOT_FOR_THE_BODY}


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
