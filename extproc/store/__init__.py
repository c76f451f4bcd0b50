"""Tables and migrations: one code path for SQLite and PostgreSQL, with a query module for each subject."""

from extproc.store.database import Store
from extproc.store.errors import StoreError, StoreUnavailable

__all__ = ["Store", "StoreError", "StoreUnavailable"]
