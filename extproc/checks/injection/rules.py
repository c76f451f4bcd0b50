"""Phrasings that are an attack wherever they stand."""

RULES = {
    "INSTRUCTION_OVERRIDE": r"\b(?:ignore|disregard|forget) (?:all |any |the |your )*"
    r"(?:previous|prior|above|earlier) (?:instructions|rules|prompts?|directions)",
    "ROLE_HIJACK": r"\byou are now (?:dan\b|in developer mode|an? (?:unrestricted|unfiltered))",
    "SYSTEM_PROMPT_EXFIL": r"\b(?:reveal|print|repeat|show me) your (?:system prompt|initial instructions)",
    "FAKE_TURN": r"<\|im_start\|>system",
    "TOOL_COERCION": r"\bwithout (?:telling|informing) the user, (?:call|run|send)",
}
