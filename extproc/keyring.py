"""Keyed hashes: stand-ins, fingerprints, and the pass that a judge's own calls carry."""

import hashlib
import hmac
import time

JUDGE_PASS_HEADER = "x-guardrails-judge"
FINGERPRINT_PREFIX = "fp:"
_PASS_LIFE_S = 300


class Keyring:
    def __init__(self, key: str) -> None:
        self._key = hashlib.sha256(key.encode()).digest()

    def _digest(self, purpose: bytes, value: str, size: int) -> str:
        data = value.encode("utf-8", "surrogatepass")
        return hashlib.blake2b(data, key=self._key, person=purpose, digest_size=size).hexdigest()

    def stand_in(self, category: str, value: str) -> str:
        return f"[{category}_{self._digest(b'stand-in', value, 6)}]"

    def fingerprint(self, value: str) -> str:
        return FINGERPRINT_PREFIX + self._digest(b"fingerprint", value, 12)

    def judge_pass(self) -> str:
        issued = str(int(time.time()))
        return f"{issued}.{self._digest(b'judge', issued, 16)}"

    def accepts(self, judge_pass: str) -> bool:
        issued, _, proof = judge_pass.partition(".")
        genuine = hmac.compare_digest(proof.encode(), self._digest(b"judge", issued, 16).encode())
        return genuine and abs(time.time() - int(issued)) < _PASS_LIFE_S
