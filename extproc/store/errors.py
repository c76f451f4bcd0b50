"""What the store raises. No message holds a password or a row's values."""


class StoreError(Exception):
    """The store can't be used as it is, or it refused a statement. Trying again won't help."""


class StoreUnavailable(StoreError):
    """The store is down, busy or full. Trying again may help."""
