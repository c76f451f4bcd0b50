"""The `injection` check: text that tries to give the model new orders."""

from extproc.checks.injection.check import Injection

__all__ = ["Injection"]
