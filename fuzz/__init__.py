"""Fuzz targets. Each takes bytes, and raises if the product breaks a promise on them. Only `__main__` needs atheris."""
