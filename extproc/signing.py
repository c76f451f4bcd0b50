"""Signatures in the Standard Webhooks form, for hooks and webhooks."""

import base64
import hmac
import time

_ENCODED_PREFIX = "whsec_"


def signing_key(secret: str) -> bytes:
    """Return the key that `secret` stands for: the base64 after `whsec_`, else the text's own bytes."""
    # A secret that was saved to a file usually ends in a newline.
    secret = secret.strip()
    key = secret.encode("utf-8", "surrogateescape")
    if secret.startswith(_ENCODED_PREFIX):
        encoded = secret.removeprefix(_ENCODED_PREFIX).rstrip("=")
        try:
            key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        except ValueError:
            raise ValueError(f"the secret begins with {_ENCODED_PREFIX}, but the rest is not base64") from None
    if not key:
        raise ValueError("the secret is empty")
    return key


def signed_headers(secret: str, message_id: str, body: bytes) -> dict[str, str]:
    """Return the headers that prove `body`. A retry keeps its `message_id` and is signed again."""
    timestamp = str(int(time.time()))
    digest = hmac.digest(signing_key(secret), f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
    }
