"""What each field of OpenAI's Responses API holds."""

from extproc.dialects.layout import DATA, LINK, NAMED, OPAQUE, TOKEN, Layout, Rule, each
from extproc.dialects.openai_layout import SHARED_FIELDS
from extproc.dialects.segments import ARGUMENTS, DOCUMENT, ECHO, PERSON, REASONING, RESULT

_TOOL = Rule(
    fields=each(
        TOKEN,
        """name authorization server_url connector_id tunnel_id require_approval allowed_tools allowed_callers
        vector_store_ids container environment search_content_types return_token_budget action moderation
        input_fidelity""",
    )
    | {"headers": OPAQUE}
)
LAYOUT = Layout(
    SHARED_FIELDS
    | each(
        TOKEN,
        """item_id call_id caller_id approval_request_id container_id vector_store_id video_id skill_id file_ids
        previous_response_id comparison_response_id continuation_id created_by server_label tool_names phase execution
        encrypted_content fingerprint include truncation conversation memory_limit ranker partial_image_b64
        output_format quality size background completion_window complexity context_compression cyber
        moderation_stage personality routing_key""",
    )
    | each(OPAQUE, "billing content_filters domain_secrets")
    | each(LINK, "file_url thumbnail_url")
    | {"format": Rule(token=True, fields={"name": TOKEN})}
    | each(Rule(fields={"reason": TOKEN}), "incomplete_details prompt_cache_diagnostics")
    | {"skills": Rule(fields=each(TOKEN, "name version"))}
    | {
        "tools": _TOOL,
        "reasoning": Rule(fields=each(TOKEN, "summary generate_summary context")),
        "prompt": Rule(PERSON, fields={"version": TOKEN, "variables": NAMED}),
        "attributes": DATA,
        "env": DATA,
    },
    types=each(Rule(fields={"detail": TOKEN}), "input_image input_file computer_screenshot")
    | each(Rule(REASONING), "reasoning reasoning_text summary_text")
    | each(Rule(fields=each(TOKEN, "keys button")), "click double_click drag keypress move scroll")
    | each(Rule(DOCUMENT), "url_citation file_citation container_file_citation")
    | {
        "image_generation_call": Rule(fields={"result": TOKEN, "action": TOKEN}),
        "error": Rule(fields=each(TOKEN, "code param")),
        "base64": OPAQUE,
    },
)
ITEM = LAYOUT.but(
    **each(TOKEN, "name namespace"),
    **each(Rule(ARGUMENTS), "input code action actions operation queries"),
    **each(Rule(RESULT), "output outputs result"),
    error=Rule(RESULT, fields=LAYOUT.fields["error"].fields),
    arguments=Rule(ARGUMENTS, data=True),
    results=Rule(DOCUMENT),
)
#: The response object, around its items. Much of it quotes the request.
RESPONSE = LAYOUT.but(
    **each(Rule(ECHO), "instructions text user safety_identifier"),
    **each(OPAQUE, "output data"),
    metadata=Rule(ECHO, data=True),
    prompt=Rule(ECHO, fields=LAYOUT.fields["prompt"].fields),
    tools=Rule(ECHO, fields=LAYOUT.fields["tools"].fields),
)
