"""The names that `routes` and the `dialect` label use."""

DIALECT_NAMES = (
    "openai_chat",
    "openai_responses",
    "openai_completions",
    "openai_embeddings",
    "anthropic",
    "gemini",
    "bedrock_converse",
    "bedrock_invoke",
    "kiro",
    "mcp",
    "a2a",
    "messages",
    "generic",
    "none",
)
