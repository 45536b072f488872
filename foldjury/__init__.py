"""Foldjury: a fold-recognition metaserver."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foldjury.compare.report import compare_files
    from foldjury.errors import FoldjuryError, InputError
    from foldjury.pipeline import Predictor, predict
    from foldjury.pool.ranking import rank
    from foldjury.settings import Settings

__all__ = ["FoldjuryError", "InputError", "Predictor", "Settings", "compare_files", "predict", "rank"]

# Loaded on first use, so that ranking a pool does not wait for PyTorch.
_MODULES = {
    "FoldjuryError": "errors",
    "InputError": "errors",
    "Predictor": "pipeline",
    "Settings": "settings",
    "compare_files": "compare.report",
    "predict": "pipeline",
    "rank": "pool.ranking",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'foldjury' has no attribute {name!r}")
    return getattr(import_module(f"foldjury.{_MODULES[name]}"), name)
