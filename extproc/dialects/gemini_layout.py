"""What each field of Gemini's API holds, in both spellings of its keys."""

import re
from functools import cache
from typing import Any

from extproc.dialects.layout import DATA, LINK, OPAQUE, TOKEN, Layout, Rule, each
from extproc.dialects.segments import ARGUMENTS, DOCUMENT, OPERATOR, RESULT


@cache
def _snake(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)


def both(rule: Rule, names: str) -> dict[str, Rule]:
    """The API takes each key in camelCase and in snake_case, even mixed."""
    return each(rule, f"{names} {_snake(names)}")


def either(node: Any, name: str) -> Any:
    """Return a field under whichever spelling it has."""
    return node.get(name, node.get(_snake(name))) if type(node) is dict else None


LAYOUT = Layout(
    both(
        TOKEN,
        """thoughtSignature continuationToken mimeType fileUri finishReason blockReason modelVersion responseId traceId
        createTime updateTime expireTime serviceTier cachedContent toolType toolName jsonPath nullValue scheduling
        behavior responseMimeType responseModalities mediaResolution mediaProcessing contentLayers startOffset endOffset
        languageCode urlRetrievalStatus fileSearchStore fileSearchStoreNames documentName placeId reviewId chunkId
        fileId mediaId sourceId sdkBlob encodedPolyline googleMapsWidgetContextToken modelStage taskType
        kmsKeyName nextPageToken propertyOrdering excludeDomains blockingConfidence datastore dataStore engine ragCorpus
        ragCorpora ragFileIds apiSpec apiKey bytesBase64Encoded @type""",
    )
    | both(
        OPAQUE,
        """usageMetadata safetyRatings safetySettings logprobsResult functionCallingConfig thinkingConfig speechConfig
        imageConfig routingConfig modelSelectionConfig modelArmorConfig dynamicRetrievalConfig computerUse authConfig
        apiAuth streamableHttpTransport tokensInfo""",
    )
    | both(Rule(fields={"data": TOKEN}), "inlineData")
    | both(Rule(token=True, fields={"level": TOKEN}), "mediaResolution")
    | both(Rule(fields={"name": TOKEN}), "functionDeclarations mcpServers cachedContents")
    | both(Rule(ARGUMENTS, names_tool=True, whole=True, fields={"name": TOKEN, "args": DATA}), "functionCall toolCall")
    | both(Rule(ARGUMENTS, whole=True, fields={"language": TOKEN}), "executableCode")
    | both(
        Rule(RESULT, whole=True, names_tool=True, fields={"name": TOKEN, "response": DATA, "outcome": TOKEN}),
        "functionResponse toolResponse codeExecutionResult",
    )
    | both(Rule(DOCUMENT), "groundingChunks searchEntryPoint")
    | both(Rule(OPERATOR), "systemInstruction")
    | both(DATA, "partMetadata labels")
    | {"uri": LINK, "error": Rule(fields={"status": TOKEN})},
)
