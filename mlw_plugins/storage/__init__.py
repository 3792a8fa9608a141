"""Detectors, results and landmarks in one versioned, checksummed file that holds data and no code."""

from mlw_plugins.storage.archive import StorageError
from mlw_plugins.storage.saving import Storable, load, load_as, save

__all__ = ["Storable", "StorageError", "load", "load_as", "save"]
