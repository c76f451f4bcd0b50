"""Rebuild the shipped weights from the tuning side of the data."""

import gzip
import json

from extproc.checks.injection.scorer import WEIGHTS
from training.data import background, samples
from training.injection import fit

model = fit([*samples(held=False), *background()])
WEIGHTS.write_bytes(gzip.compress(json.dumps(model, separators=(",", ":")).encode(), mtime=0))
print(f"{WEIGHTS.name}: {len(model['weights'])} weights, {WEIGHTS.stat().st_size // 1024} KB")
