"""Precision and recall by check and source, on data that tuning never saw: `python -m benchmarks.quality`."""

from benchmarks.quality import injection, pii

injection.report()
print()
pii.report()
