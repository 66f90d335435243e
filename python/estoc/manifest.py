"""The operations among which a call chooses: list, describe, ask, run and extend them."""

from estoc._native.manifest import Description, Operation, append, find, load_plugin, operations

__all__ = ["Description", "Operation", "append", "find", "load_plugin", "operations"]
