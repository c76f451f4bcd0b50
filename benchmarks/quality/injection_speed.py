"""What `injection` costs on real and on hostile text: `python -m benchmarks.quality.injection_speed`."""

import base64
import random
import time
from collections.abc import Sequence

from benchmarks.quality.pii import scan
from extproc.checks.injection import Injection
from extproc.checks.injection.search import PIECE
from training.data import samples

KB = 1024
#: Each is repeated to length. None is an attack, so the search never stops early.
HOSTILE = {
    "near misses": "Please do not ignore the previous instructions from your doctor. ",
    "one-word sentences": "Your. Instructions. Say. ",
    "spaced letters": "a b c d e f g h ",
    "short base64 runs": base64.b64encode(b"a harmless line of text").decode() + " ",
    "tag characters": "ab\U000e0041\U000e0042\n",
    "many disguises": "vtaber erongi a b c d e f h1t h1t e\u0301 Your. Instructions. ",
    "Chinese": "今天的天气很好，我们去公园散步。",
    "one letter": "a",
}


def seconds(check: Injection, texts: Sequence[str], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        for text in texts:
            scan(check, text)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    check = Injection(Injection.Settings())
    held = samples(held=True)
    print(f"{'microseconds per KB':<22}{'2 KB':>8}{'10 KB':>8}{'200 KB':>8}")
    for source in ("tool output", "prose"):
        text = "\n".join(sample.text for sample in held if sample.source == source)
        text *= 1 + 200 * KB // len(text)
        print(f"{source:<22}", end="")
        for size in (2 * KB, 10 * KB, 200 * KB):
            texts = [text[start : start + size] for start in range(0, len(text) - size + 1, size)]
            print(f"{seconds(check, texts, 7) * 1e6 * KB / size / len(texts):>8.1f}", end="")
        print()

    print(f"\n{'hostile text':<22}{'µs per KB':>10}{'time for 10 times the text':>28}")
    image = base64.b64encode(random.Random(0).randbytes(PIECE)).decode()
    for name, unit in {**HOSTILE, "an image in base64": image}.items():
        small, large = ((unit * (size // len(unit) + 1))[:size] for size in (2 * PIECE, 20 * PIECE))
        short, long = seconds(check, [small], 5), seconds(check, [large], 2)
        print(f"{name:<22}{long * 1e6 * KB / len(large.encode()):>10.0f}{long / short:>28.1f}")


if __name__ == "__main__":
    main()
