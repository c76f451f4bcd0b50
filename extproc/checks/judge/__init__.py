"""The `policy` check: a language model judges text against a policy written in plain words."""

from extproc.checks.judge.check import Judge, JudgeSettings

__all__ = ["Judge", "JudgeSettings"]
