"""Rebuilds the models that ship in the package. Nothing here is installed."""
