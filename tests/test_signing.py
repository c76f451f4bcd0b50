import base64

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from extproc.signing import signed_headers

KEY = b"a key made for this one test!"
ENCODED = "whsec_" + base64.b64encode(KEY).decode()


@pytest.mark.parametrize("secret", [ENCODED, ENCODED.rstrip("="), ENCODED + "\r\n", KEY.decode()])
def test_the_reference_library_verifies_the_signature(secret):
    body = '{"text": "é🙂"}'.encode()
    headers = signed_headers(secret, "msg_1", body)
    assert Webhook(ENCODED).verify(body, headers) == {"text": "é🙂"}
    with pytest.raises(WebhookVerificationError):
        Webhook(ENCODED).verify(body + b" ", headers)


@pytest.mark.parametrize("secret", ["", " \n", "whsec_", "whsec_canary!", "whsec_canaryé"])
def test_an_unusable_secret_is_refused_unquoted(secret):
    with pytest.raises(ValueError, match="the secret") as refusal:
        signed_headers(secret, "msg_1", b"{}")
    assert "canary" not in str(refusal.value)
