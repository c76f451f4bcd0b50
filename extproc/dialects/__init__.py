"""Where text lives in each API.

A dialect turns a body or a stream's event into segments, and words errors. It never sees a check.
"""
