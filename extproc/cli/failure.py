"""The error that a command raises for its user to read."""


class CommandError(Exception):
    """Printed as it is, with no traceback. The message must hold no scanned text and no key."""
