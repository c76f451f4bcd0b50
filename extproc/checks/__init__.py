"""Detectors over plain text, and the names that a check of your own needs."""

from extproc.checks.base import Check, CheckSettings, Context, Finding, NotEvaluated
from extproc.checks.registry import register
from extproc.vocabulary import Stage

__all__ = ["Check", "CheckSettings", "Context", "Finding", "NotEvaluated", "Stage", "register"]
