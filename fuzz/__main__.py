"""Fuzz the parsers with atheris. It exits with 1 if a target fails, and says where the input is."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

_LONGEST_INPUT = 1024
_HANG_S = 20


def _fuzz(name: str, seconds: int, folder: Path) -> None:
    """libFuzzer ends the process, so each target gets its own."""
    import atheris

    with atheris.instrument_imports(include=["extproc"]):
        from fuzz.targets import TARGETS

    target, corpus, words = TARGETS[name], folder / "corpus", folder / "words"
    corpus.mkdir()
    for number, seed in enumerate(target.seeds):
        (corpus / str(number)).write_bytes(seed)
    words.write_text("".join('"{}"\n'.format("".join(f"\\x{byte:02x}" for byte in word)) for word in target.words))
    options = [f"-max_total_time={seconds}", f"-max_len={_LONGEST_INPUT}", f"-timeout={_HANG_S}"]
    options += [f"-exact_artifact_path={folder / 'input'}", "-print_final_stats=1"]
    options += [f"-dict={words}"] if target.words else []
    # The wrapper is a plain function, which atheris needs.
    atheris.Setup([name, str(corpus), *options], lambda data: target.check(data))
    atheris.Fuzz()


def _passes(name: str, seconds: int) -> bool:
    folder = Path(tempfile.mkdtemp(prefix=f"fuzz-{name}-"))
    command = [sys.executable, "-m", "fuzz", name, f"--seconds={seconds}", f"--inside={folder}"]
    run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    if run.returncode:
        print(*(line for line in run.stdout.splitlines() if not line.startswith(("#", "INFO", "stat::"))), sep="\n")
        print(f"{name}: FAILED. Run it again with: python -m fuzz {name} --replay {folder / 'input'}", flush=True)
        return False
    inputs = int(re.findall(r"number_of_executed_units: (\d+)", run.stdout)[-1])
    print(f"{name}: {inputs:,} inputs, no failure", flush=True)
    shutil.rmtree(folder)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="default: all")
    parser.add_argument("--seconds", type=int, default=30, help="for each target (default: 30)")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="run this one input, without atheris")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.seconds < 1:
        parser.error("--seconds must be at least 1")
    if options.inside:
        _fuzz(options.targets[0], options.seconds, options.inside)
    from fuzz.targets import TARGETS

    names = options.targets or list(TARGETS)
    if not TARGETS.keys() >= set(names):
        parser.error(f"the targets are {', '.join(TARGETS)}")
    if options.replay:
        for name in names:
            TARGETS[name].check(options.replay.read_bytes())
        return 0
    failed = [name for name in names if not _passes(name, options.seconds)]
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
