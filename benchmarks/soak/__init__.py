"""Thousands of open streams, then mixed traffic with faults, through a real Envoy. Every call is checked."""
