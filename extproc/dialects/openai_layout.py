"""What each field of Chat Completions holds, at OpenAI and at the providers that speak it."""

from extproc.dialects.layout import DATA, LINK, OPAQUE, TOKEN, WHOLE, Layout, Rule, each
from extproc.dialects.segments import ARGUMENTS, DOCUMENT, REASONING, RESULT, SIGNED

#: Fields that spell the answer out in tokens.
SPELLINGS = ("logprobs", "prompt_logprobs", "token_ids", "prompt_token_ids")
#: What Responses has in common with Chat.
SHARED_FIELDS = (
    each(
        TOKEN,
        """obfuscation file_data verbosity modalities models prompt_cache_key prompt_cache_retention status mode syntax
        deadline search_context_size allowed_domains first_id last_id preset transforms route error_type
        review_target""",
    )
    | each(OPAQUE, "usage input_audio cache_control tool_choice stream_options category_applied_input_types")
    | each(OPAQUE, " ".join(SPELLINGS))
    | each(LINK, "url image_url video_url audio_url document_url")
    | {
        "metadata": DATA,
        "error": Rule(fields=each(TOKEN, "code param")),
        "provider": Rule(token=True, fields=each(TOKEN, "only order ignore sort quantizations data_collection")),
    }
    | each(Rule(fields=each(TOKEN, "country timezone")), "user_location approximate")
)

_CALL = Rule(names_tool=True, fields={"name": TOKEN, "input": Rule(ARGUMENTS, data=True)})
LAYOUT = Layout(
    SHARED_FIELDS
    | each(
        TOKEN,
        """tool_call_id system_fingerprint native_finish_reason thought_signature reasoning_opaque encrypted_content
        reasoning_effort reasoning_format user_id voice channel include_domains exclude_domains encoding_format
        input_type b64_json png""",
    )
    | each(OPAQUE, "usage_breakdown content_filter_results prompt_filter_results content_filter_offsets")
    | each(Rule(REASONING), "reasoning reasoning_content reasoning_text reasoning_details thinking")
    | each(_CALL, "function function_call custom")
    | each(WHOLE, "images citations context")
    | each(Rule(DOCUMENT, whole=True), "annotations search_results")
    | {
        "thinking_blocks": Rule(SIGNED),
        "arguments": Rule(ARGUMENTS, data=True),
        "json_schema": Rule(fields={"name": TOKEN}),
        "audio": Rule(fields={"data": TOKEN}),
        "image_url": Rule(link=True, whole=True, fields={"detail": TOKEN}),
        "file": Rule(fields={"hash": TOKEN}),
        "documents": Rule(DOCUMENT),
        "executed_tools": Rule(RESULT, whole=True, fields={"name": TOKEN}),
        # Azure's "on your data" sends the credentials of the search service.
        "authentication": OPAQUE,
    },
    types={
        "reasoning.text": Rule(SIGNED),
        "reasoning.encrypted": OPAQUE,
        "redacted_thinking": OPAQUE,
        "document": Rule(DOCUMENT),
        "search_result": Rule(DOCUMENT),
        "base64": OPAQUE,
    },
)
