"""Decisions to metrics, rows and webhooks, all away from the path of traffic."""

from extproc.journal.journal import Journal

__all__ = ["Journal"]
