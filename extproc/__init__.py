"""Guardrails for LLM and agent traffic, as a sidecar for Envoy's ext_proc filter."""
