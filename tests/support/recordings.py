"""Recorded traffic, and what must hold of it after masking. Nothing here comes from a dialect's tables."""

import json
import re
from collections import defaultdict

from tests.support.play import control, policy

#: Fields that a client or a provider takes as a name, an enum or a token. They may hold a denied word.
_OPAQUE = re.compile(
    r"""(?x) type | role | object | status | models? | format | mode | phase | execution | outcome | language | severity
    | (.*_)?ids? | .*[a-z]Id | .*[sS]ignature | encrypted_.* | obfuscation | .*(finish|stop)_reason | .*Reason | code
    | (media|mime|tool|source)_?[tT]ype | file_?[uU]ri | file_data | service_tier | tool_choice | truncation
    | .*effort | .*_template_name
    | detail | include | required | property_ordering | allowed_tools | allowedFunctionNames | server_(label|name|url)
    | (tool_)?name | namespace | verbosity | search_context_size | search_content_types | return_token_budget | ranker
    | require_approval | category | threshold | responseM.* | prompt_cache_.* | param | display | \$ref | modality
    | probability | (in|ex)clude_domains | allowed_domains | traffic[tT]ype | payer"""
)
#: Inside these the keys are the model's or a tool's, and mean nothing to the API.
_FREE_FORM = {"args", "input", "arguments", "response", "metadata", "labels"}
_DELTAS = {"delta", "text", "content", "thinking", "partial_json", "arguments", "reasoning", "reasoning_content"}


def denying(words, *stages, action="redact"):
    return policy(control("denylist", list(stages), action, terms=list(words)))


def cut(data, random, pieces=12):
    ends = sorted({*random.sample(range(1, len(data)), min(pieces, len(data) - 1)), len(data)})
    return tuple(data[start:end] for start, end in zip([0, *ends], ends, strict=False))


def documents(body):
    """The JSON of a whole body, or of each of its events."""
    text = body.decode() if isinstance(body, bytes) else body
    if text.lstrip().startswith(("{", "[")):
        return [json.loads(text)]
    return [json.loads(line[5:]) for line in re.split("[\r\n]", text) if re.match(r"data: ?\{", line)]


def strings(node, path=(), free=False):
    """Yield each string's path, its value, and whether it is opaque."""
    if isinstance(node, dict):
        for key, value in node.items():
            own = key in _FREE_FORM and isinstance(value, dict) and not {"object", "mode", "results"} & value.keys()
            inner = free or (own and "moderation" not in path)
            is_blob = key == "data" and node.get("type") != "text"
            is_text = (key, node.get("type")) == ("name", None) and "file" in path
            if isinstance(value, str) and not free:
                is_code = key == "code" and "error" not in path
                opaque = is_blob or value.startswith("data:") or _OPAQUE.fullmatch(key)
                yield (*path, key), value, bool(opaque and not is_code and not is_text)
            else:
                yield from strings(value, (*path, key), inner)
    elif isinstance(node, list):
        for position, item in enumerate(node):
            yield from strings(item, (*path, position), free)
    elif isinstance(node, str):
        key = next(step for step in reversed(path) if isinstance(step, str))
        yield path, node, "category_applied_input_types" in path or (not free and bool(_OPAQUE.fullmatch(key)))


def joined_deltas(events):
    """The texts that a client gets by adding up a stream's pieces."""
    texts = defaultdict(str)
    for event in events:
        shape = event.get("type", "delta")
        place = tuple(event.get(key) for key in ("index", "output_index", "content_index", "summary_index"))
        for path, value, _ in strings(event) if shape.endswith("delta") else ():
            if path[-1] in _DELTAS and {"delta", "parts"} & {*path}:
                holder = event
                for step in path[:-1]:
                    holder = holder[step]
                texts[shape, place, path, holder.get("thought")] += value
    return texts


def _is_piece(path, events):
    event = events[path[0]]
    return len(events) > 1 and path[-1] in _DELTAS and {"delta", "parts"} & {*path} and "item" not in event


def survivors(words, body):
    """Where a denied word is still to be read."""
    word = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, words))})(?!\w)", re.IGNORECASE)
    events = documents(body)
    texts = {path: text for path, text, opaque in strings(events) if not opaque and not _is_piece(path, events)}
    if len(events) > 1:
        texts |= joined_deltas(events)
    return [(place, match[0]) for place, text in texts.items() if (match := word.search(_unescaped(text)))]


def _unescaped(text):
    try:
        return json.dumps(json.loads(text), ensure_ascii=False).replace("\\n", " ")
    except ValueError:
        return text


def opaque_fields(body):
    return [(path, text) for path, text, opaque in strings(documents(body)) if opaque]


def arguments(body):
    """Each tool call's arguments that are JSON in a string, whole or added up."""
    events = documents(body)
    texts = {p: t for p, t, _ in strings(events) if p[-1] == "arguments" and not _is_piece(p, events)}
    for key, text in joined_deltas(events).items() if len(events) > 1 else ():
        if key[2][-1] in ("arguments", "partial_json") or "arguments" in key[0]:
            texts[key] = text
    return texts


def cited(body):
    """The words that each citation points at."""
    events = documents(body)
    streamed = joined_deltas(events) if len(events) > 1 else {}
    found = []

    def visit(node, text):
        if isinstance(node, list):
            for item in node:
                visit(item, text)
        elif isinstance(node, dict):
            if "groundingMetadata" in node and not streamed:
                text = next((part["text"] for part in node["content"]["parts"] if "text" in part), "")
            elif "annotations" in node:
                text = node.get("text") or node.get("content") or text
            if "end_index" in node:
                found.append(text[node["start_index"] : node["end_index"]])
            elif "endIndex" in node:
                found.append(text.encode()[node.get("startIndex", 0) : node["endIndex"]].decode("utf-8", "ignore"))
            for value in node.values():
                visit(value, text)

    prose = [text for (shape, _, path, thought), text in streamed.items() if not thought and _is_prose(shape, path)]
    visit(events, "".join(prose))
    return found


def _is_prose(shape, path):
    return shape == "response.output_text.delta" or (shape == "delta" and path[-1] in ("text", "content"))
