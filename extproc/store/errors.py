"""What the store raises. No message holds a password or a row's values."""


class StoreError(Exception):
    """The store can't be used as it is."""


class StoreUnavailable(StoreError):
    """The store is down, busy or full. Trying again may help."""


class ValueRefused(StoreError):
    """A value does not fit its column. Trying again won't help."""
