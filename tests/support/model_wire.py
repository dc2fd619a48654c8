"""A scripted step in each provider's protocol. Each gives the whole reply, and its stream."""

import json
import re
import zlib

_CREATED = 1_800_000_000
_ERRORS = {
    400: ("invalid_request_error", "INVALID_ARGUMENT"),
    401: ("authentication_error", "UNAUTHENTICATED"),
    403: ("permission_error", "PERMISSION_DENIED"),
    404: ("not_found_error", "NOT_FOUND"),
    413: ("request_too_large", "INVALID_ARGUMENT"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED"),
}


def halves(request, say):
    """The body in two parts. The end of the reply and the final counts are in the second."""
    protocol = {"chat": chat, "responses": responses, "anthropic": anthropic, "gemini": gemini}
    whole, events = protocol[request.api](request, say, say.model or request.model)
    parts = [_event(event) for event in events] if request.stream else json.dumps(whole)
    middle = len(parts) // 2
    return "".join(parts[:middle]).encode(), "".join(parts[middle:]).encode()


def error(api, status, message):
    kind, state = _ERRORS.get(status, ("api_error", "INTERNAL"))
    if api == "anthropic":
        return {"type": "error", "error": {"type": kind, "message": message}}
    if api == "gemini":
        return {"error": {"code": status, "message": message, "status": state}}
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


def embeddings(request, say):
    """Counts of words: texts that share words point the same way."""
    texts = request.body["input"]
    data = []
    for index, text in enumerate([texts] if isinstance(texts, str) else texts):
        vector = [0.0] * 256
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32(word.encode()) % len(vector)] += 1
        data.append({"object": "embedding", "index": index, "embedding": vector})
    count = say.usage.input if say.usage else 100
    usage = {"prompt_tokens": count, "total_tokens": count}
    return {"object": "list", "data": data, "model": request.model, "usage": usage}


def chat(request, say, model):
    calls = [
        {
            "id": f"call_{request.number}_{index}",
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
        }
        for index, call in enumerate(say.calls)
    ]
    thinking = {"reasoning_content": say.thinking} if say.thinking else {}
    message = {"role": "assistant", "content": say.text or (None if calls else ""), **thinking}
    message |= {"tool_calls": calls} if calls else {}
    finish = "tool_calls" if calls else "stop"
    usage = _openai_usage(say.usage, "prompt", "completion")
    head = {"id": f"chatcmpl-{request.number}", "created": _CREATED, "model": model}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    whole = head | {"object": "chat.completion", "choices": [choice]} | usage

    def chunk(delta, finish=None):
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return head | {"object": "chat.completion.chunk", "choices": choices}

    events = [chunk({"role": "assistant", "content": "", **thinking})]
    events += [chunk({"content": piece}) for piece in _pieces(say.text)]
    events += [chunk({"tool_calls": [{"index": i, **call}]}) for i, call in enumerate(calls)]
    events.append(chunk({}, finish))
    if usage and request.body.get("stream_options", {}).get("include_usage"):
        events.append(chunk({}) | {"choices": []} | usage)
    return whole, [*events, "[DONE]"]


def responses(request, say, model):
    items = []
    if say.thinking:
        summary = [{"type": "summary_text", "text": say.thinking}]
        items.append({"type": "reasoning", "summary": summary})
    if say.text or not say.calls:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        items.append({"type": "message", "role": "assistant", "content": content})
    for index, call in enumerate(say.calls):
        item = {"call_id": f"call_{request.number}_{index}", "name": call.name}
        if isinstance(call.arguments, str):
            items.append(item | {"type": "custom_tool_call", "input": call.arguments})
        else:
            items.append(item | {"type": "function_call", "arguments": json.dumps(call.arguments)})
    for index, item in enumerate(items):
        item |= {"id": f"item_{request.number}_{index}", "status": "completed"}
    head = {"id": f"resp_{request.number}", "object": "response", "created_at": _CREATED}
    head |= {"model": model, "error": None, "status": "in_progress", "output": []}
    whole = head | {"status": "completed", "output": items}
    whole |= _openai_usage(say.usage, "input", "output")
    events = [{"type": "response.created", "response": head}]
    for index, item in enumerate(items):
        place = {"output_index": index, "item_id": item["id"]}
        events += [{"type": f"response.{kind}"} | place | rest for kind, rest in _item_events(item)]
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]


def _item_events(item):
    empty = {"content": [], "summary": [], "arguments": "", "input": "", "status": "in_progress"}
    yield "output_item.added", {"item": {key: empty.get(key, item[key]) for key in item}}
    if item["type"] == "message":
        part, first = item["content"][0], {"content_index": 0}
        yield "content_part.added", first | {"part": part | {"text": ""}}
        for piece in _pieces(part["text"]):
            yield "output_text.delta", first | {"delta": piece, "logprobs": []}
        yield "output_text.done", first | {"text": part["text"], "logprobs": []}
        yield "content_part.done", first | {"part": part}
    elif item["type"] == "function_call":
        yield "function_call_arguments.delta", {"delta": item["arguments"]}
        yield "function_call_arguments.done", {"arguments": item["arguments"]}
    yield "output_item.done", {"item": item}


def _openai_usage(tokens, prompt, completion):
    if not tokens:
        return {}
    cache = {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write}
    usage = {
        f"{prompt}_tokens": tokens.input,
        f"{completion}_tokens": tokens.output,
        "total_tokens": tokens.input + tokens.output,
        f"{prompt}_tokens_details": cache,
        f"{completion}_tokens_details": {"reasoning_tokens": tokens.reasoning},
    }
    return {"usage": usage}


def anthropic(request, say, model):
    blocks = list(_blocks(request, say))
    usage = {}
    if tokens := say.usage:
        usage = {
            "input_tokens": tokens.input - tokens.cache_read - tokens.cache_write,
            "cache_read_input_tokens": tokens.cache_read,
            "cache_creation_input_tokens": tokens.cache_write,
            "output_tokens": tokens.output,
        }
    stop = {"stop_reason": "tool_use" if say.calls else "end_turn", "stop_sequence": None}
    head = {"id": f"msg_{request.number}", "type": "message", "role": "assistant", "model": model}
    whole = head | stop | {"content": [block for block, _, _ in blocks], "usage": usage}
    so_far = usage and usage | {"output_tokens": 1}
    start = head | dict.fromkeys(stop) | {"content": [], "usage": so_far}
    events = [{"type": "message_start", "message": start}]
    for index, (block, empty, deltas) in enumerate(blocks):
        place = {"index": index}
        events.append({"type": "content_block_start", "content_block": block | empty} | place)
        events += [{"type": "content_block_delta", "delta": delta} | place for delta in deltas]
        events.append({"type": "content_block_stop"} | place)
    final = usage and {"output_tokens": tokens.output}
    events += [{"type": "message_delta", "delta": stop, "usage": final}, {"type": "message_stop"}]
    return whole, events


def _blocks(request, say):
    """Each content block, its fields when it opens, and the deltas that fill it."""
    if say.thinking:
        fields = {"thinking": say.thinking, "signature": "c2NyaXB0ZWQ="}
        deltas = [{"type": f"{name}_delta", name: value} for name, value in fields.items()]
        yield {"type": "thinking", **fields}, dict.fromkeys(fields, ""), deltas
    if say.text or not say.calls:
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(say.text)]
        yield {"type": "text", "text": say.text}, {"text": ""}, deltas
    for index, call in enumerate(say.calls):
        block = {"type": "tool_use", "id": f"toolu_{request.number}_{index}", "name": call.name}
        deltas = [{"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}]
        yield block | {"input": call.arguments}, {"input": {}}, deltas


def gemini(request, say, model):
    thoughts = [{"text": say.thinking, "thought": True}] if say.thinking else []
    calls = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in say.calls]

    def chunk(parts, last=False):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
        candidate |= {"finishReason": "STOP"} if last else {}
        reply = {"candidates": [candidate], "modelVersion": model}
        reply["responseId"] = f"reply-{request.number}"
        if last and (tokens := say.usage):
            reply["usageMetadata"] = {
                "promptTokenCount": tokens.input,
                "cachedContentTokenCount": tokens.cache_read,
                "candidatesTokenCount": tokens.output - tokens.reasoning,
                "thoughtsTokenCount": tokens.reasoning,
                "totalTokenCount": tokens.input + tokens.output,
            }
        return reply

    whole = chunk(thoughts + ([{"text": say.text}] if say.text or not calls else []) + calls, True)
    parts = thoughts + [{"text": piece} for piece in _pieces(say.text)] + calls
    return whole, [
        *(chunk([part]) for part in parts or [{"text": ""}]),
        chunk([{"text": ""}], True),
    ]


def _pieces(text):
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def _event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
