"""Importing what an optional extra installs."""

from importlib import import_module
from typing import Any

from dfg.errors import MissingExtraError


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module.partition('.')[0]}, from dfg's extra '{extra}'. "
            f'Run: pip install "dfg[{extra}]"'
        ) from error
