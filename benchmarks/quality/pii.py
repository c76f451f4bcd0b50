"""Precision and recall of `pii` on held-out rows, and how often ordinary text is altered.

python -m benchmarks.quality.pii [--tuning]
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from extproc.checks.base import Check, Context, Finding
from extproc.checks.pii import Pii, PiiSettings
from extproc.checks.secrets import Secrets, SecretsSettings
from extproc.vocabulary import Stage
from training.data import held_out, rows

ENTITIES = ["EMAIL", "PHONE", "US_SSN", "CREDIT_CARD", "IBAN", "IPV4", "IPV6"]
LABELS = {"EMAIL_ADDRESS": "EMAIL", "PHONE_NUMBER": "PHONE", "IBAN_CODE": "IBAN", "IP_ADDRESS": "IPV4"}
SHORTEST_CARD = 13


def report(*, tuning: bool = False) -> None:
    chosen = [row for row in rows("pii.jsonl") if held_out(row["text"], one_in=3) != tuning]
    scores = score(chosen)
    print(f"pii: {len(chosen)} {'tuning' if tuning else 'held-out'} rows; a span counts only if it is exact")
    print(f"{'entity':<12}{'labelled':>9}{'found':>7}{'false':>7}{'recall':>8}{'precision':>11}")
    for entity, count in [*sorted(scores.items()), ("all", sum(scores.values(), Counter[str]()))]:
        labelled, found, false = count["labelled"], count["found"], count["false"]
        print(f"{entity:<12}{labelled:>9}{found:>7}{false:>7}", end="")
        print(f"{share(found, labelled):>8}{share(found, found + false):>11}")

    texts = [row["text"] for row in rows("benign.jsonl")]
    sets: dict[str, list[Check]] = {
        "the built-in set": [pii(["CREDIT_CARD", "US_SSN", "IBAN"]), Secrets(SecretsSettings(generic=False))],
        "pii, seven entities": [pii(ENTITIES)],
        "secrets, generic too": [Secrets(SecretsSettings())],
    }
    print(f"\nordinary texts altered, of {len(texts)}")
    for name, checks in sets.items():
        altered = sum(any(scan(check, text) for check in checks) for text in texts)
        print(f"{name:<22}{altered:>6}{altered / len(texts):>8.2%}")


def score(chosen: Iterable[dict[str, Any]]) -> dict[str, Counter[str]]:
    check = pii(ENTITIES)
    scores: dict[str, Counter[str]] = defaultdict(Counter)
    for row in chosen:
        labelled = set(labels(row))
        found = {(finding.category, finding.start, finding.end) for finding in scan(check, row["text"])}
        for kind, spans in (("labelled", labelled), ("found", found & labelled), ("false", found - labelled)):
            for entity, _, _ in spans:
                scores[entity][kind] += 1
    return scores


def labels(row: dict[str, Any]) -> Iterable[tuple[str, int | None, int | None]]:
    for span in row["spans"]:
        value = row["text"][span["start"] : span["end"]]
        entity = LABELS.get(span["type"], span["type"])
        if entity == "IPV4" and ":" in value:
            entity = "IPV6"
        if entity in ENTITIES and (entity != "CREDIT_CARD" or len(value) >= SHORTEST_CARD):
            yield entity, span["start"], span["end"]


def pii(entities: list[str]) -> Pii:
    return Pii(PiiSettings.model_validate({"entities": entities}))


def scan(check: Any, text: str) -> list[Finding]:
    return list(check.scan(text, Stage.INPUT, Context()))


def share(part: int, whole: int) -> str:
    return f"{part / whole:.3f}" if whole else "-"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="score the rows that tuning may read")
    report(tuning=parser.parse_args().tuning)
