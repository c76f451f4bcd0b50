"""Every target, by name."""

from fuzz import exchanges, framers, texts

TARGETS = framers.TARGETS | texts.TARGETS | exchanges.TARGETS
